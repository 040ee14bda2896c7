x-xpu: &xpu
  group: xpu
  paths_ignore: ["*.md", "doc/"]
  # Every op must pass with kernel primitives on and off.
  matrix: {primitives: ["ON", "OFF"]}

jobs:
  xpu-build:
    <<: *xpu
    pool: xpu-build
    run:
      - cmake -S . -B build -DWITH_XPU=ON -DWITH_XPU_KP=${{ matrix.primitives }} -DWITH_TESTING=ON
      - cmake --build build --parallel
    artifacts: [build/]
    timeout_minutes: 240

  xpu-unit:
    <<: *xpu
    pool: xpu
    needs: [xpu-build]
    run: ctest --test-dir build -R xpu --output-junit unit.xml
    junit: [build/unit.xml]
    timeout_minutes: 120

  xpu-ops:
    <<: *xpu
    pool: xpu
    needs: [xpu-build]
    setup: python3 -m venv .venv && .venv/bin/pip install build/python/dist/*.whl
    conform:
      backend: paddle:xpu
      python: .venv/bin/python
      expectations: ci/kernelgate/xpu-expectations.yml
