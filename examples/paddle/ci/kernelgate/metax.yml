schedules:
  metax-nightly: {cron: "30 2 * * *", timezone: Asia/Shanghai}

jobs:
  metax-ops:
    pool: metax
    needs: [wheel]
    paths: [paddle/phi/]
    required: false
    private: true
    setup:
      - python3 -m venv .venv && .venv/bin/pip install build/python/dist/*.whl
      - /opt/ci/install-metax-plugin .venv
    conform:
      backend: paddle:metax_gpu
      python: .venv/bin/python
      expectations: ci/kernelgate/metax-expectations.yml
    timeout_minutes: 120
