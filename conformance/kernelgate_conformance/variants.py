"""Named settings under which one backend can run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelgate_conformance.errors import SuiteError, unknown


@dataclass(frozen=True)
class Variant:
    #: Set before the framework is imported.
    environment: Mapping[str, str] = field(default_factory=dict)
    #: Given to the adapter's `configure`.
    settings: Mapping[str, Any] = field(default_factory=dict)


_VARIANTS: dict[str, dict[str, Variant]] = {
    "paddle": {
        "stride-on": Variant({"FLAGS_use_stride_kernel": "1"}),
        "stride-off": Variant({"FLAGS_use_stride_kernel": "0"}),
    },
}


def find_variant(framework: str, device: str, name: str) -> Variant:
    known = {"default": Variant(), **_VARIANTS.get(framework, {})}
    if name not in known:
        raise SuiteError(unknown(f"variant of {framework}:{device}", name, known))
    return known[name]
