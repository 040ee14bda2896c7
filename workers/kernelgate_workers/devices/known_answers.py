"""A few kernels whose answers are exact on any working card. A script: `FILE FRAMEWORK:DEVICE`.

It runs on the vendor's interpreter, with only NumPy and the framework. The inputs are -1, 0 and 1,
so every step is exact even in half precision or int16, and a fast-math mode cannot fail it.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

NO_SUCH_DEVICE = 3
NO_FRAMEWORK = 4
VERSION_MARK = "kernelgate-version"
_ROUNDING = {"matmul": 0.001}  # XPU may scale its operands to int16, and the product back.


def _open(
    framework: str, module: Any, device: str
) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """The framework's ways of moving an array to the card and back."""
    if framework == "paddle":
        module.set_device(device)
        return module.to_tensor, lambda x: x.numpy()
    if framework == "torch":
        module.zeros(1, device=device)
        return lambda x: module.from_numpy(x).to(device), lambda x: x.cpu().numpy()
    if framework == "jax":
        card = module.devices(device)[0]
        return lambda x: module.device_put(x, card), lambda x: x
    module.set_default_device(getattr(module, device))
    return module.array, lambda x: x


def main(backend: str) -> int:
    framework, _, device = backend.partition(":")
    os.environ["FLAGS_enable_api_kernel_fallback"] = "0"  # noqa: SIM112
    os.environ.pop("PYTORCH_ENABLE_MPS_FALLBACK", None)
    try:
        numpy = importlib.import_module("numpy")
        module = importlib.import_module("mlx.core" if framework == "mlx" else framework)
        to_card, to_host = _open(framework, module, device)
    except ImportError as error:
        print(f"{sys.executable} cannot import {framework}: {' '.join(str(error).split())}")
        return NO_FRAMEWORK
    except Exception as error:
        print(f"{backend} cannot be opened: {' '.join(str(error).split())}")
        return NO_SUCH_DEVICE
    print(VERSION_MARK, framework, module.__version__)

    x, y = numpy.random.RandomState(0).randint(-1, 2, (2, 256, 256))
    kernels: dict[str, Callable[[Any, Any], Any]] = {
        "copy": lambda a, _: a,
        "add": lambda a, b: a + b,
        "multiply": lambda a, b: a * b,
        "matmul": lambda a, b: a @ b,
        "sum": lambda a, _: a.sum(1),
    }
    for name, kernel in kernels.items():
        try:
            got = to_host(kernel(to_card(x.astype("float32")), to_card(y.astype("float32"))))
        except Exception as error:
            if "is not registered" in str(error):  # A young plugin lacks most kernels.
                continue
            print(f"{name} raised: {' '.join(str(error).split())}")
            return 1
        got, wanted = numpy.array(got), kernel(x, y)
        if got.shape != wanted.shape or not (abs(got - wanted) <= _ROUNDING.get(name, 0)).all():
            print(f"{name} gave a wrong answer")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
