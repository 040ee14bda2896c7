"""`pytest --conform-backend FRAMEWORK:DEVICE` collects the suite's cases as tests.

Every pytest run loads this module, so it imports the suite only when asked to.
"""

from pathlib import Path
from typing import Any

import pytest

_OPTIONS = {
    "backend": "collect the conformance cases, and run them on FRAMEWORK:DEVICE",
    "python": "the interpreter that has the framework",
    "ops": "ops or families, separated by commas",
    "dtypes": "dtypes, separated by commas",
    "kinds": "kinds, separated by commas",
    "depth": "quick, standard or deep",
    "seed": "the seed of the inputs",
    "variant": "a named setting of the backend",
    "expectations": 'known failures: a file, a folder or "shipped"',
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conform", "kernelgate's conformance suite")
    for name, text in _OPTIONS.items():
        extra: dict[str, Any] = {
            "seed": {"type": int},
            "depth": {"choices": ["quick", "standard", "deep"]},
        }.get(name, {})  # type: ignore[assignment]
        group.addoption(f"--conform-{name}", help=text, **extra)


def pytest_configure(config: pytest.Config) -> None:
    given: dict[str, Any] = {name: config.getoption(f"conform_{name}") for name in _OPTIONS}
    if given["backend"] is None:
        return
    from kernelgate_conformance.commands.pytest_items import Suite

    given = {name: value for name, value in given.items() if value is not None}
    config.pluginmanager.register(Suite(given), "kernelgate-conformance-suite")
    if not config.getoption("file_or_dir"):
        # With no path, collect only the cases and not the tests of the current folder.
        config.args[:] = [str(Path(__file__).with_name("__init__.py"))]
