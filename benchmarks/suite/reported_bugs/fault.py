"""A fault stands in for PyTorch's CPU kernel wherever the reported trigger holds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch


def raises(true, *args, **attrs):
    raise RuntimeError("the kernel failed")


def garbles(true, *args, **attrs):
    result = true(*args, **attrs)
    return result.copy_(~result if result.dtype == torch.bool else result + 1)


class Fault(NamedTuple):
    report: str
    op: str
    #: Takes the call's arguments. With none, the suite has no such op.
    trigger: Callable[..., Any] | None = None
    #: Takes the true kernel, and then the arguments.
    effect: Callable[..., Any] = garbles
    kind: str = "forward"


def tensors(*values):
    return all(map(torch.is_tensor, values))


def always(*args, **attrs):
    return True


def where(condition, value):
    return lambda true, x, **attrs: torch.where(condition(x), value, true(x, **attrs))
