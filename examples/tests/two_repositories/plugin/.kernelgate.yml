push_tags: ["v*"]

inputs:
  framework: {repository: example/framework, job: wheel}

schedules:
  nightly: {cron: "0 5 * * *"}

jobs:
  build:
    pool: cpu
    inputs: [framework]
    setup: python3 -m zipfile -e upstream/framework/dist/*.whl site
    run:
      - make
      - cd build && python3 ../make_wheel.py example_plugin 1.0 *.so
    trees: [build]
    artifacts: [build/dist/*.whl]

  ops:
    pool: example
    needs: [build]
    env: {CUSTOM_DEVICE_ROOT: build}
    conform: {backend: "paddle:example", ops: remainder, dtypes: int32, kinds: forward}

  publish:
    pool: cpu
    needs: [ops]
    events: [tag]
    publish: {files: build/dist/*.whl, to: [wheels, mirror], prefix: $KERNELGATE_TAG}
