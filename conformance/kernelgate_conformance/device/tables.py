"""Gathers a backend's tables from its modules."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any, Union

#: A function, or the dotted name of one, which is then looked up on every call.
Target = Union[str, Callable[..., Any]]
Calls = dict[str, Target]


def named(prefix: str, names: str, suffix: str = "") -> Calls:
    """Entries for the ops that the framework spells as we do."""
    return {name: f"{prefix}.{name}{suffix}" for name in names.split()}


def resolve(target: Target) -> Callable[..., Any]:
    if not isinstance(target, str):
        return target
    path, *names = target.split(".")
    found: Any = sys.modules.get(path) or importlib.import_module(path)
    for name in names:
        path = f"{path}.{name}"
        found = getattr(found, name) if hasattr(found, name) else importlib.import_module(path)
    return found  # type: ignore[no-any-return]


def modules_of(name: str) -> Iterator[ModuleType]:
    """A package's modules, or the module itself."""
    root = importlib.import_module(name)
    yield root
    for module in pkgutil.iter_modules(getattr(root, "__path__", [])):
        yield importlib.import_module(f"{name}.{module.name}")


class Tables:
    def __init__(self, sources: Iterable[str]) -> None:
        self.calls: Calls = {}
        self.inplace: Calls = {}
        self.out: set[str] = set()
        self.modes: Calls = {}
        self.lacks: dict[str, str] = {}
        self.helpers: dict[str, str] = {}
        self.unlogged: dict[str, str] = {}
        self.conventions: dict[str, dict[str, Any]] = {}
        self.accepts: dict[str, dict[str, str]] = {}
        for source in sources:
            for module in modules_of(source):
                for name, table in vars(self).items():
                    table.update(getattr(module, name.upper(), ()))
