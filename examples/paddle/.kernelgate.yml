include:
  - {file: ci/kernelgate/xpu.yml, pools: [xpu-build, xpu]}
  - {file: ci/kernelgate/metax.yml, pools: [metax]}

pipefail: true
push_branches: [develop, "release/*"]

schedules:
  nightly: {cron: "0 1 * * *", timezone: Asia/Shanghai}

jobs:
  style:
    pool: cpu
    run: pre-commit run --all-files
    skippable: false
    timeout_minutes: 20

  wheel:                        # Plugins build against the latest green one.
    pool: cpu
    paths_ignore: ["*.md", "doc/"]
    run:
      - cmake -S . -B build -DWITH_TESTING=OFF
      - cmake --build build --parallel "$KERNELGATE_CPUS"
    artifacts: [build/python/dist/*.whl]
    timeout_minutes: 240

  api-benchmark:
    pool: cpu
    needs: [wheel]
    paths: [paddle/phi/kernels/]
    required: false
    run:
      - python3 -m venv .venv && .venv/bin/pip install build/python/dist/*.whl
      - kernelgate bench --backend paddle:cpu --python .venv/bin/python --json bench.json
    benchmark: bench.json

conventions:
  welcome: {enabled: true}

  labels:
    XPU: {title: "[XPU]", paths: [paddle/phi/kernels/xpu/, paddle/phi/backends/xpu/]}
    Metax: {title: "[Metax]"}
    MPS: {title: "[MPS]", paths: [paddle/phi/kernels/mps/]}

  markers:
    test=allcases: {add: all}
    test=document_fix: {only: style, paths: ["*.md", "*.rst", "doc/"]}

  aliases:
    xpu test: [xpu-unit, xpu-cards, xpu-ops]

  templates:
    - sections:
        PR Category:
          also: PR changes
          multiple: true
          values:
            - User Experience
            - Execute Infrastructure
            - Operator Mechanism
            - CINN
            - Custom Device
            - Performance Optimization
            - Distributed Strategy
            - Parameter Server
            - Communication Library
            - Auto Parallel
            - Inference
            - Environment Adaptation
            - Others
        PR Types:
          multiple: true
          values:
            - New features
            - Bug fixes
            - Improvements
            - Performance
            - BC Breaking
            - Deprecations
            - Docs
            - Devs
            - Not User Facing
            - Security
            - Others
        Description: {also: Describe}
    - branches: develop
      sections:
        是否引起精度变化:
          also: Precision change
          values: [是, 否, "yes", "no"]
          approvers:
            是: "@PaddlePaddle/precision"
            "yes": "@PaddlePaddle/precision"
    - branches: "release/*"
      contains: "devPR:"

  approvals:
    CI configuration:
      paths: [.kernelgate.yml, ci/kernelgate/]
      approvers: "@PaddlePaddle/ci"
    A skipped test:
      paths: test/
      adds: [unittest.skip, pytest.mark.skip]
      approvers: "@PaddlePaddle/qa"
    A large change: {files: 20, lines: 1000, branches: develop}
