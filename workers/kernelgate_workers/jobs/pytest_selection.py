"""A pytest plugin that runs only some tests, named as in pytest's own JUnit reports.

It is copied to a job's path and runs on the job's interpreter, so it imports only pytest.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

import pytest
from _pytest.junitxml import bin_xml_escape, mangle_test_address

# A pytest that a test starts is none of our business.
_NESTED = "PYTEST_CURRENT_TEST" in os.environ


def _listed(variable: str) -> set[str] | None:
    path = os.environ.get(variable)
    if _NESTED or not path:
        return None
    return set(Path(path).read_text(encoding="utf-8").split("\n"))


def _names(item: pytest.Item) -> set[str]:
    """Its own name, and its module's, which is what a failed import is reported under."""
    *classes, name = mangle_test_address(item.nodeid)
    prefix = getattr(item.config.option, "junitprefix", None)
    classname = ".".join([prefix, *classes] if prefix else classes)
    module = classes[0] if classes else name
    own = re.sub(r"[\x00-\x1f\x7f]+", " ", bin_xml_escape(name))
    return {
        own if classname in ("", own) else f"{classname}::{own}",
        f"{prefix}::{module}" if prefix else module,
    }


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    only = _listed("KERNELGATE_ONLY_TESTS")
    excluded = _listed("KERNELGATE_EXCLUDED_TESTS") or set()
    kept: list[pytest.Item] = []
    dropped: list[pytest.Item] = []
    for item in items:
        names = _names(item)
        wanted = (only is None or names & only) and not names & excluded
        (kept if wanted else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    # A job may call pytest several times, and the chosen tests may all belong to another call.
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and not _NESTED:
        session.exitstatus = pytest.ExitCode.OK
