"""`kernelgate record` puts this folder on PYTHONPATH, so that every Python it starts runs this.

It waits for a framework to be imported, and then starts recording that framework's calls.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

_HERE = Path(__file__).resolve().parent
_PACKAGE = "kernelgate_conformance"


def _record(framework: str) -> None:
    if _PACKAGE not in sys.modules:  # by its path, as it need not be installed here
        spec = importlib.util.spec_from_file_location(_PACKAGE, _HERE.parents[2] / "__init__.py")
        assert spec is not None
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    recorder = importlib.import_module(f"{_PACKAGE}.device.calls.recorder")
    hooks = importlib.import_module(f"{_PACKAGE}.device.frameworks.{framework}.recording")
    places = os.environ["KERNELGATE_RECORDING"], os.environ["KERNELGATE_RECORDING_COUNTS"]
    hooks.start(recorder.into_file(hooks.Tensors(), *places))


class _AfterImport:
    def __init__(self) -> None:
        self._finding = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in ("paddle", "torch") or self._finding:
            return None
        self._finding = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding = False
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(spec.loader.name, spec.loader.path)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: Any) -> None:
        super().exec_module(module)
        _record(self.name)


def _run_the_one_that_this_hides() -> None:
    others = [entry for entry in sys.path if Path(entry).resolve() != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "KERNELGATE_RECORDING" in os.environ:
    sys.meta_path.insert(0, _AfterImport())
    _run_the_one_that_this_hides()
