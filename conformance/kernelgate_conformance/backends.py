"""Turns FRAMEWORK:DEVICE into what it takes to start that backend. Imports no framework."""

import importlib.util
import os
import pkgutil
import shutil
import sys
from dataclasses import dataclass, field
from importlib.metadata import entry_points

from kernelgate_conformance.device import frameworks
from kernelgate_conformance.errors import SuiteError, unknown
from kernelgate_conformance.launching.variants import Variant, find_variant

# One thread, so that results do not depend on --jobs or the machine. The user's setting wins.
_DEFAULTS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# With small pages, faulting a large case's tensors in takes a fifth of its time.
_DEFAULTS["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
# Else PyTorch runs the ops that MPS lacks on the CPU, and they would pass.
_FORCED = {"PYTORCH_ENABLE_MPS_FALLBACK": "0"}


@dataclass(frozen=True)
class Backend:
    framework: str
    device: str
    #: "module:class" of the adapter, and the file of a third party's top package.
    adapter: str
    location: str | None = None
    python: str = sys.executable
    variant_name: str | None = None
    variant: Variant = field(default_factory=Variant)
    #: Whether each case records the kernels that it ran, where the backend can know.
    traced: bool = True

    @property
    def name(self) -> str:
        return f"{self.framework}:{self.device}"

    @property
    def options(self) -> list[str]:
        """The words that name it on a command line."""
        words = ["--backend", self.name]
        if self.python != sys.executable:
            words += ["--python", self.python]
        return words + (["--variant", self.variant_name] if self.variant_name else [])

    def environment(self) -> dict[str, str]:
        return {**_DEFAULTS, **os.environ, **self.variant.environment, **_FORCED}


def find_backend(name: str, python: str | None = None, variant: str | None = None) -> Backend:
    framework, _, device = name.partition(":")
    adapters = {
        module.name: f"{frameworks.__name__}.{module.name}.adapter:Backend"
        for module in pkgutil.iter_modules(frameworks.__path__)
    }
    location = None
    if framework not in adapters:
        plugins = {entry.name: entry.value for entry in entry_points(group="kernelgate.backends")}
        if framework not in plugins:
            raise SuiteError(unknown("backend", framework, [*adapters, *plugins]))
        adapters |= plugins
        spec = importlib.util.find_spec(plugins[framework].partition(":")[0].partition(".")[0])
        location = spec.origin if spec else None
    if not device:
        raise SuiteError(f"a backend is FRAMEWORK:DEVICE, such as {framework}:cpu")
    # As a Path, ./python would lose its folder and be looked up on the PATH.
    interpreter = shutil.which(os.path.expanduser(python)) if python else sys.executable  # noqa: PTH111
    if interpreter is None:
        raise SuiteError(f"--python {python}: no such executable")
    settings = find_variant(framework, device, variant) if variant else Variant()
    return Backend(
        framework, device, adapters[framework], location, str(interpreter), variant, settings
    )
