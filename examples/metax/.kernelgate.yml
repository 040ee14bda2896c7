pipefail: true
push_branches: [develop, "release/*"]
push_tags: ["v*"]

schedules:
  nightly: {cron: "0 5 * * *", timezone: Asia/Shanghai}   # After the framework's.

parameters:
  BUILD_TYPE: {choices: [Release, RelWithDebInfo]}

inputs:
  paddle: {repository: PaddlePaddle/Paddle, ref: develop, job: wheel, files: "*.whl"}
  released: {package: paddlepaddle, index: releases, version: ">=3.3,<3.4"}
  private-tests: {repository: example/metax-private-tests}

x-metax: &metax
  pool: metax
  group: metax
  paths: [backends/metax_gpu/, cmake/]
  labels: {driver: ">=3.0"}
  timeout_minutes: 180

x-environment: &environment |
  source /opt/maca/env.sh
  python3 -m venv .venv
  source .venv/bin/activate

x-build: &build |
  cmake -S backends/metax_gpu -B build -DCMAKE_BUILD_TYPE="$BUILD_TYPE" -DWITH_TESTING=ON
  cmake --build build --parallel "$KERNELGATE_CPUS"

x-test: &test
  <<: *metax
  needs: [build]
  setup: [*environment, pip install upstream/paddle/build/python/dist/*.whl build/dist/*.whl]

jobs:
  build:
    <<: *metax
    inputs: [paddle]
    events: [pull_request, push, schedule, manual]
    setup: [*environment, pip install upstream/paddle/build/python/dist/*.whl]
    run: *build
    trees: [build]
    artifacts: [build/dist/*.whl]

  unit:                         # Each CTest test is a Python file; its cases are tracked singly.
    <<: *test
    ctest: {parallel: 4}

  ops:
    <<: *test
    conform:
      backend: paddle:metax_gpu
      python: .venv/bin/python
      kinds: [forward, gradient]
      expectations: ci/expectations.yml

  private:                      # Only Metax sees its log, tests and input.
    <<: *test
    private: true
    required: false             # An outsider's pull request cannot run it.
    inputs: [private-tests]
    secrets: [MODEL_STORE_TOKEN]
    run: [pip install pytest, python3 -m pytest upstream/private-tests --junitxml=private.xml]
    junit: [private.xml]

  publish-nightly:
    pool: metax-publish
    needs: [unit, ops]
    events: [schedule, manual]
    branches: [develop]
    publish: {files: build/dist/*.whl, to: [public, mirror], prefix: nightly, overwrite: true}

  release:                      # A tag is built against the released framework, and tested there.
    <<: *metax
    events: [tag]
    inputs: [released]
    setup:
      - *environment
      - pip install --index-url "$KERNELGATE_INPUT_RELEASED_INDEX" paddlepaddle
      - *build
      - pip install build/dist/*.whl
    ctest: {parallel: 4}
    artifacts: [build/dist/*.whl]

  publish-release:
    pool: metax-publish
    needs: [release]
    publish: {files: build/dist/*.whl, to: [public, mirror], prefix: "${KERNELGATE_TAG}"}

conventions:
  labels:
    Metax: {title: "[Metax]", paths: [backends/metax_gpu/]}
