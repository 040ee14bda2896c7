"""Named settings under which one backend can run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelgate_conformance.errors import SuiteError, unknown

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=([^+\0]*)", re.ASCII)


@dataclass(frozen=True)
class Variant:
    #: Set before the framework is imported.
    environment: Mapping[str, str] = field(default_factory=dict)
    #: Given to the adapter's `configure`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: The relaxations that the backend declares, but has no claim to under this variant.
    without: tuple[str, ...] = ()


def _tf32(on: Variant, off: Variant) -> dict[str, Variant]:
    return {"tf32-on": on, "tf32-off": Variant(off.environment, off.settings, ("tf32", "int16"))}


def _tf32_switches(*names: str) -> dict[str, Variant]:
    return _tf32(*(Variant(settings=dict.fromkeys(names, value)) for value in (True, False)))


_QUICK_XLA = (
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
    " --xla_cpu_use_fusion_emitters=false"
)

#: By framework, or by framework and type of device. Paddle refuses a setting that its build
#: lacks, whereas it ignores an unknown variable, so flags are given as settings.
_VARIANTS: dict[str, dict[str, Variant]] = {
    "paddle": {
        "stride-on": Variant(settings={"FLAGS_use_stride_kernel": True}),
        "stride-off": Variant(settings={"FLAGS_use_stride_kernel": False}),
    },
    "paddle:gpu": _tf32_switches("FLAGS_cublas_allow_tf32", "FLAGS_cudnn_allow_tf32"),
    # A plugin runs on the CPU wheel, which has these switches and not those flags.
    "paddle:metax_gpu": _tf32_switches("set_cublas_switch", "set_cudnn_switch"),
    "paddle:xpu": {
        "kp-on": Variant(settings={"FLAGS_run_kp_kernel": True}),
        "kp-off": Variant({"FLAGS_run_kp_kernel": "0"}),  # also true of a build without them
        **_tf32(
            Variant({"XPU_PADDLE_FC_TF32": "1", "XPU_PADDLE_CONV_TF32": "1"}),
            Variant({"XPU_PADDLE_FC_FLOAT": "1", "XPU_PADDLE_CONV_FLOAT": "1"}),
        ),
    },
    "torch": {
        "onednn-on": Variant(settings={"backends.mkldnn.enabled": True}),
        "onednn-off": Variant(settings={"backends.mkldnn.enabled": False}),
    },
    "torch:cpu": {"scalar": Variant({"ATEN_CPU_CAPABILITY": "default"})},
    "torch:cuda": _tf32_switches("backends.cuda.matmul.allow_tf32", "backends.cudnn.allow_tf32"),
    "torch:mps": {"fast-math": Variant({"PYTORCH_MPS_FAST_MATH": "1"})},
    "jax": {"xla-optimized": Variant({"XLA_FLAGS": ""})},
    "jax:cpu": {"xla-quick": Variant({"XLA_FLAGS": _QUICK_XLA})},
    "jax:gpu": _tf32(
        Variant(settings={"jax_default_matmul_precision": "tensorfloat32"}),
        Variant(settings={"jax_default_matmul_precision": "highest"}),
    ),
    "mlx": {
        "compiled": Variant(settings={"compile": True}),
        "uncompiled": Variant(settings={"compile": False}),
    },
}


def find_variant(framework: str, device: str, name: str) -> Variant:
    """A name of the form VARIABLE=value, or several joined by +, sets that environment."""
    if "=" in name:
        matches = [_ASSIGNMENT.fullmatch(each) for each in name.split("+")]
        if not all(matches):
            raise SuiteError(f"a variant is a name or VARIABLE=value[+...], not {name[:200]!r}")
        return Variant({match[1]: match[2] for match in matches if match})
    of_device = _VARIANTS.get(f"{framework}:{device.partition(':')[0]}", {})
    known = {"default": Variant(), **_VARIANTS.get(framework, {}), **of_device}
    if name not in known:
        raise SuiteError(unknown(f"variant of {framework}:{device}", name, known))
    return known[name]
