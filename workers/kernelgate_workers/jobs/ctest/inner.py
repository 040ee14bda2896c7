"""Records and selects the unittest and pytest cases inside one CTest test.

It is loaded as `sitecustomize`, and by pytest as a plugin.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import re
import sys
import time
import traceback
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

_VARIABLE = "KERNELGATE_CTEST"
_ORDER = json.loads(os.environ.get(_VARIABLE) or "{}")
_LONGEST = 8000
_OUTCOMES = {
    "addSuccess": "passed",
    "addExpectedFailure": "passed",
    "addSkip": "skipped",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}
_running: dict[str, float] = {}  # By name, since when.
_planned: dict[str, None] = {}  # The unittest cases that have no result yet.


def _record(name: str, status: str, message: str = "", text: str = "") -> None:
    """With no name, it is about the file as a whole."""
    if status != "started":
        _planned.pop(name, None)
    seconds = time.monotonic() - _running.get(name, time.monotonic())
    case = {"name": name, "status": status, "seconds": round(seconds, 3)}
    case.update(message=message[:_LONGEST], text=text[-_LONGEST:])
    _write(case)


def _write(line: object) -> None:
    with Path(_ORDER["cases"]).open("a", encoding="utf-8") as cases:
        cases.write(json.dumps(line) + "\n")


def _plan(names: list[str]) -> None:
    """So that the driver can tell which never ran."""
    _write({"name": "", "status": "planned", "names": names})


def _begin(name: str) -> None:
    _record(name, "started")
    _running[name] = time.monotonic()
    os.environ.pop(_VARIABLE, None)  # Tests that a case starts are its own business.


def _wanted(name: str) -> bool:
    only = _ORDER.get("only")
    return (only is None or name in only) and name not in _ORDER.get("excluded", ())


def _name(test: object) -> str:
    """Empty for what stands in for a failed import or a failed `setUpClass`."""
    test = getattr(test, "test_case", test)  # A subtest's.
    if not isinstance(test, unittest.TestCase) or type(test).__module__ == "unittest.loader":
        return ""
    name = " ".join(test.id().split())
    return name[len("__main__.") :] if name.startswith("__main__.") else name


def _observe(owner: type, method: str, before: Callable[..., object]) -> None:
    """The method is not called if `before` returns False."""
    original = getattr(owner, method)

    def observed(self: object, test: object, *more: Any) -> Any:
        if before(test, *more) is not False:
            return original(self, test, *more)
        return None

    setattr(owner, method, observed)


def _watch_unittest() -> None:
    depth = 0  # Above 1, a case is running cases of its own.

    def start(test: object) -> None:
        nonlocal depth
        depth += 1
        if (name := _name(test)) and depth == 1:
            _begin(name)

    def stop(test: object) -> None:
        nonlocal depth
        depth = max(depth - 1, 0)

    def ending(method: str) -> Callable[..., None]:
        def end(test: object, *more: Any) -> None:
            status, detail = _OUTCOMES[method], more[-1] if more else method[3:]
            if depth > 1 or detail is None:
                return
            said, text = str(detail), ""
            if isinstance(detail, tuple):
                said = "".join(traceback.format_exception_only(*detail[:2])).strip()
                text = "".join(traceback.format_exception(*detail))
            if _name(test) or status == "failed":
                _record(_name(test), status, said, text)
            for name in _kept_from_running(test):
                _record(name, status, said, text)

        return end

    _observe(unittest.TestResult, "startTest", start)
    _observe(unittest.TestResult, "stopTest", stop)
    for method in _OUTCOMES:
        _observe(unittest.TestResult, method, ending(method))

    def add(test: object) -> bool:
        return not _name(test) or bool(depth) or _wanted(_name(test))

    _observe(unittest.BaseTestSuite, "addTest", add)
    _watch_suites(lambda: depth > 0)


def _kept_from_running(test: object) -> list[str]:
    """The cases of a class or module whose set-up failed or skipped, which `test` stands for."""
    owner = re.fullmatch(r"setUp(?:Class|Module) \((.*)\)", getattr(test, "description", ""))
    prefix = re.sub(r"^__main__\.", "", f"{owner[1]}.") if owner else None
    return [name for name in _planned if prefix is not None and name.startswith(prefix)]


def _watch_suites(in_a_case: Callable[[], bool]) -> None:
    run_suite, call_case = unittest.TestSuite.run, unittest.TestCase.__call__
    is_inner = False

    def run(suite: Any, *arguments: Any, **options: Any) -> Any:
        nonlocal is_inner
        if is_inner or in_a_case():
            return run_suite(suite, *arguments, **options)
        _planned.update(dict.fromkeys(filter(None, _names_in(suite))))
        _plan(list(_planned))
        is_inner = True
        try:
            result = run_suite(suite, *arguments, **options)
        finally:
            is_inner = False
        _record("", "finished")
        return result

    def call(case: Any, *arguments: Any, **options: Any) -> Any:
        result = call_case(case, *arguments, **options)
        if _name(case) in _planned:  # Its runner's own result class told us nothing.
            _record(_name(case), "unseen")
        return result

    unittest.TestSuite.run = run  # type: ignore[method-assign, assignment]
    unittest.TestCase.__call__ = call  # type: ignore[method-assign, assignment]


def _names_in(test: object) -> list[str]:
    if isinstance(test, unittest.BaseTestSuite):
        return [name for each in test for name in _names_in(each)]
    return [_name(test)]


def _pytest_name(node_id: str) -> str:
    return " ".join(node_id.replace(".py::", ".", 1).replace("::", ".").split())


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = [item for item in items if _wanted(_pytest_name(item.nodeid))]


def pytest_collection_finish(session: Any) -> None:
    if _ORDER and not session.config.option.collectonly:
        _plan([_pytest_name(item.nodeid) for item in session.items])


def pytest_sessionfinish() -> None:
    if _ORDER:
        _record("", "finished")


def pytest_collectreport(report: Any) -> None:
    if _ORDER and report.failed:
        _record("", "failed", f"{report.nodeid} could not be collected")


def pytest_runtest_logstart(nodeid: str) -> None:
    if _ORDER:
        _begin(_pytest_name(nodeid))


def pytest_runtest_logreport(report: Any) -> None:
    if _ORDER and (report.when == "call" or not report.passed):
        said = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
        _record(_pytest_name(report.nodeid), report.outcome, said, report.longreprtext)


def _load_the_hidden_one() -> None:
    """The interpreter may have a `sitecustomize` of its own, further along the path."""
    others = [folder for folder in sys.path if folder != str(Path(__file__).parent)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if _ORDER:
        _watch_unittest()
    _load_the_hidden_one()
