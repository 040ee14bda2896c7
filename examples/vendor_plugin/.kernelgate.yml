pipefail: true

jobs:
  build:
    pool: example
    run: make plugin
    artifacts: [build/*.so]
  ops:
    pool: example
    needs: [build]
    env: {CUSTOM_DEVICE_ROOT: build}
    conform:
      backend: "paddle:example"
      ops: [abs, add, multiply, remainder, subtract]
      dtypes: [float32, float64, int32, int64]
      kinds: [forward, gradient]
  exports:
    pool: example
    needs: [build]
    run: make exports
