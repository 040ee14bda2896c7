"""Prints what the Paddle adapter makes of doubles of other builds. No device is run.

Each double is the CPU wheel with the one behaviour that was read in that build's source.
"""

import json
import os
from enum import Enum
from unittest.mock import patch

import paddle
from kernelgate_conformance.device.frameworks.paddle import registry
from kernelgate_conformance.device.frameworks.paddle.adapter import Backend
from kernelgate_conformance.launching.variants import find_variant

core = paddle.base.core
VarType = Enum("VarType", "FP32 FP64 BF16")
KERNELS = {
    "add": ["(XPU, Undefined(AnyLayout), float32)", "(XPU, Undefined(AnyLayout), float64)"],
    "sin": ["(XPU, Undefined(AnyLayout), float32)", "(XPU, Undefined(AnyLayout), bfloat16)"],
    "cos": ["(XPU, Undefined(AnyLayout), float32)"],
    "exp": ["(KPS, Undefined(AnyLayout), float32)"],
    "slice": ["(XPU, STRIDED, float32)"],
}
OP_LIST = {
    "elementwise_add": [VarType.FP32, VarType.FP64],
    "sin": [VarType.BF16],
    "exp": [VarType.FP32],
}


def unlisted(device):
    """A build that can use its device, and lists only plugins."""
    with patch.object(paddle, "set_device", lambda _: paddle.CPUPlace()):
        return Backend(device)


def mps():
    upload = Backend.upload

    def refusing(self, data, dtype):
        if dtype == "float64":
            raise TypeError("no such dtype")
        return upload(self, data, dtype)

    with patch.object(Backend, "upload", refusing):
        backend = unlisted("mps")
    with patch.object(paddle.device, "synchronize", side_effect=ValueError):
        backend.synchronize(None)
    return backend.dtypes


def metax(variant):
    unlisted("metax_gpu").configure(dict(find_variant("paddle", "metax_gpu", variant).settings))
    return [core.get_cublas_switch(), core.get_cudnn_switch()]


def xpu_kernels(primitives=False, barred=""):
    flags = {"FLAGS_run_kp_kernel": True} if primitives else {}
    registry.registry.cache_clear()
    with (
        patch.dict(os.environ, XPU_BLACK_LIST=barred),
        patch.object(paddle, "get_flags", lambda _: flags),
        patch.multiple(
            core,
            create=True,
            globals=lambda: flags,
            get_xpu_device_version=lambda _: "XPU3",
            get_xpu_device_op_list=lambda _: OP_LIST,
            get_xpu_device_op_support_types=lambda op, _: OP_LIST[op],
            _get_registered_phi_kernels=lambda _: KERNELS,
        ),
    ):
        return registry.registry("xpu")[1]


if __name__ == "__main__":
    flag = "FLAGS_enable_api_kernel_fallback"
    found = {"xpu dtypes": unlisted("xpu").dtypes, "xpu flag": paddle.get_flags(flag)[flag]}
    found |= {
        "mps dtypes": mps(),
        "metax": [metax("tf32-on"), metax("tf32-off")],
        "ordinary": xpu_kernels(),
        "primitives": xpu_kernels(primitives=True),
        "barred": xpu_kernels(barred="elementwise_add"),
    }
    print(json.dumps(found))
