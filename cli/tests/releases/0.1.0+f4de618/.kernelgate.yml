env: {GREETING: "你好"}
conventions:
  labels:
    Notes: {paths: ["*.md"]}
  aliases:
    tests: [unit, covered]
schedules:
  yearly: {cron: "0 2 29 2 *", timezone: Asia/Shanghai, jobs: [unit]}
jobs:
  build:
    pool: example
    run:
      - mkdir out
      - printf '#!/bin/sh\necho "$GREETING"\n' > out/tool
      - chmod +x out/tool
      - ln -s tool out/link
      - printf '\033[32mbuilt\033[0m\n'
    artifacts: [out]
  unit:
    pool: example
    needs: [build]
    run: out/link && sh unit.sh
    junit: [unit.xml]
  covered:
    pool: cpu
    events: [pull_request]
    run: printf 'SF:answer\nDA:1,1\nend_of_record\n' > lcov.info
    coverage: {report: lcov.info, minimum: 50}
  lint:
    pool: cpu
    private: true
    required: false
    matrix: {tool: [a, b]}
    paths: ["*.md"]
    run: echo ${{ matrix.tool }}
  ops:
    pool: cpu
    events: [push]
    branches: [main]
    conform:
      backend: "mlx:cpu"
      ops: [abs, exp, leaky_relu]
      dtypes: [float32]
      depth: quick
      expectations: expectations.yml
  speed:
    pool: cpu
    events: [push]
    branches: [release/*]
    run: kernelgate bench --backend mlx:cpu --ops abs,exp --rounds 2 --json timings.json
    benchmark: timings.json
