jobs:
  mps-ops:
    pool: mps
    paths: [paddle/phi/kernels/mps/, paddle/phi/backends/mps/]
    setup:
      - cmake -S . -B build -DWITH_MPS=ON && cmake --build build --parallel
      - python3 -m venv .venv && .venv/bin/pip install build/python/dist/*.whl
    conform:
      backend: paddle:mps
      python: .venv/bin/python
      expectations: ci/kernelgate/mps-expectations.yml
    timeout_minutes: 240
