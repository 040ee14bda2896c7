# Runs the suite alone, with no kernelgate service. Copy it to .github/workflows/.
name: conformance

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  conform:
    runs-on: ubuntu-latest # Or a self-hosted runner that has the device.
    timeout-minutes: 30
    env:
      KERNELGATE: kernelgate[torch] @ git+https://github.com/OWNER/kernelgate@COMMIT
      BACKEND: torch:cpu
      OPS: unary,binary,activation
      EXPECTATIONS: shipped # Or your own file, such as ci/expectations.yml.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: python -m pip install "$KERNELGATE" # Then build and install your kernels.
      - name: Judge the kernels
        run: |
          kernelgate conform --backend "$BACKEND" --ops "$OPS" --expectations "$EXPECTATIONS" \
            --kinds forward,gradient \
            --json reports/report.json --junit reports/junit.xml --html reports/report.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: conformance
          path: reports
