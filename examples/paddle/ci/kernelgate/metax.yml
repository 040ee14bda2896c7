# A downstream plugin, built from its own repository against this change's wheel.
inputs:
  plugins: {repository: PaddlePaddle/PaddleCustomDevice, ref: develop}

jobs:
  metax-ops:
    pool: metax
    needs: [wheel]
    inputs: [plugins]
    paths: [paddle/phi/]
    required: false             # So a broken plugin does not keep the wheel from being green.
    setup:
      - source /opt/maca/env.sh
      - python3 -m venv .venv && source .venv/bin/activate && pip install build/python/dist/*.whl
      - cmake -S upstream/plugins/backends/metax_gpu -B plugin && cmake --build plugin --parallel "$KERNELGATE_CPUS"
      - pip install plugin/dist/*.whl
    conform:
      backend: paddle:metax_gpu
      python: .venv/bin/python
      kinds: [forward, gradient]
      expectations: ci/kernelgate/metax-expectations.yml
    timeout_minutes: 180
