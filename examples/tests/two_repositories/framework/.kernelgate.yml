inputs:
  plugin: {repository: example/plugin}

schedules:
  nightly: {cron: "0 1 * * *", jobs: wheel}

jobs:
  wheel:                        # Only at night, so most commits have no wheel.
    pool: cpu
    events: [schedule]
    run: python3 make_wheel.py framework 1.0 framework/*.h
    artifacts: [dist/*.whl]

  plugin:                       # A change to the framework must still build the plugin.
    pool: example
    events: [pull_request]
    inputs: [plugin]
    run: make -C upstream/plugin FRAMEWORK="$PWD"
