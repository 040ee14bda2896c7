"""Rules for every test in the repository, and the servers that they share."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["KERNELGATE_CACHE"] = "off"  # Or the tests would fill the user's own cache.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def _installed(name, program):
    import testservers  # The suite's own tests need none of its imports.

    if not testservers.find_program(program):
        pytest.skip(f"{program} is not installed")
    return getattr(testservers, name)()


@pytest.fixture(scope="session")
def postgres():
    with _installed("Postgres", "initdb") as server:
        yield server


@pytest.fixture
def redis_server():
    with _installed("Redis", "redis-server") as server:
        yield server


@pytest.fixture(scope="module")
def s3_server():
    with _installed("S3", "weed") as server:
        yield server


def _fail_skip_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI installs everything, so this may not skip: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("hardware") else _fail_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


@pytest.fixture(scope="session")
def old_tools():
    """A folder with the Python and the git of the official XPU image: 3.10 and 2.25."""
    if "KERNELGATE_IMAGE_TOOLS" not in os.environ:
        pytest.skip("KERNELGATE_IMAGE_TOOLS is not set; see .ci/run")
    return Path(os.environ["KERNELGATE_IMAGE_TOOLS"])
