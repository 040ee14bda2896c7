x-xpu: &xpu
  group: xpu                    # `skip-ci: xpu` and `/re-run xpu` reach both pools.
  paths_ignore: ["*.md", "doc/"]
  image: registry.example.org/paddle-xpu:2026.01
  matrix: {primitives: ["ON", "OFF"]}   # Every op must pass with kernel primitives on and off.

x-test: &test
  <<: *xpu
  pool: xpu
  needs: [xpu-build]
  setup:
    - python3 -m venv --system-site-packages .venv && source .venv/bin/activate
    - pip install build/python/dist/*.whl
  timeout_minutes: 120

jobs:
  xpu-build:
    <<: *xpu
    pool: xpu-build
    run:
      - cmake -S . -B build -DWITH_XPU=ON -DWITH_XPU_KP=${{ matrix.primitives }} -DWITH_TESTING=ON
      - cmake --build build --parallel "$KERNELGATE_CPUS"
    trees: [build]              # CTest's files hold absolute paths, so it moves whole.
    caches: [{key: "ccache-${{ matrix.primitives }}", paths: ~/.cache/ccache}]
    timeout_minutes: 240

  # Failed cases are confirmed by themselves, and `/quarantine` disables one without a commit.
  xpu-unit:
    <<: *test
    ctest: {include: xpu, exclude_labels: DIST, parallel: 4}

  xpu-cards:
    <<: *test
    cards: 2
    ctest: {include: xpu, labels: DIST}

  xpu-ops:
    <<: *test
    matrix: {primitives: ["ON", "OFF"], chip: [xpu2, xpu3]}   # Their dtypes differ.
    labels: {generation: "${{ matrix.chip }}"}
    conform:
      backend: paddle:xpu
      python: .venv/bin/python
      kinds: [forward, gradient]
      expectations: ci/kernelgate/${{ matrix.chip }}-expectations.yml
