pipefail: true
push_branches: [develop]

x-mps: &mps
  pool: mps
  paths_ignore: ["*.md"]
  labels: {system: ">=14"}      # The version of macOS.

x-test: &test
  <<: *mps
  needs: [build]
  setup:                        # NumPy and the CPU backend are the references, so no PyTorch.
    - python3.10 -m venv .venv && source .venv/bin/activate
    - pip install build/python/dist/*.whl pytest

jobs:
  build:
    <<: *mps
    run:
      - cmake -S . -B build -DWITH_MPS=ON -DWITH_ARM=ON -DPY_VERSION=3.10
      - cmake --build build --parallel "$KERNELGATE_CPUS"
    artifacts: [build/python/dist/*.whl]
    caches: [{key: ccache, paths: ~/Library/Caches/ccache}]
    timeout_minutes: 240

  unit:
    <<: *test
    run: pytest test/mps --junitxml=unit.xml
    junit: [unit.xml]

  ops:                          # An op that runs on the GPU and then falls back is a new failure.
    <<: *test
    conform:
      backend: paddle:mps
      python: .venv/bin/python
      kinds: [forward, gradient]
      expectations: ci/expectations.yml
    select:
      "paddle/phi/kernels/mps/{op}_kernel.mm": ["{op}"]
      test/: []

  registry:                     # Lists the kernels that are registered, beside the CPU's.
    <<: *test
    run: kernelgate coverage --backend paddle:mps --python .venv/bin/python --depth quick

conventions:
  labels:
    MPS: {title: "[MPS]", paths: [paddle/phi/kernels/mps/, paddle/phi/backends/mps/]}
  templates:
    - sections:
        Description: {also: Describe}
        Precision change: {also: 是否引起精度变化, values: ["yes", "no", 是, 否]}
  approvals:
    Known failures: {paths: ci/expectations.yml}
