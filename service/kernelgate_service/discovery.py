"""Each folder of the service brings its own `tables`, `routes` and `chores` modules."""

import importlib
import importlib.util
import pkgutil
from types import ModuleType

import kernelgate_service


def modules_named(name: str) -> list[ModuleType]:
    folders = pkgutil.iter_modules(kernelgate_service.__path__, "kernelgate_service.")
    candidates = [f"{folder.name}.{name}" for folder in folders if folder.ispkg]
    return [importlib.import_module(c) for c in candidates if importlib.util.find_spec(c)]
