"""What every framework's replay of a call shares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Unsupported, leaves, outputs_of

#: The entry of a backend's CALLS that makes any call of its framework.
TARGET = "recorded call"


@dataclass(frozen=True)
class Constant:
    """One of the framework's own objects: "device" for the one under test, or a memory format."""

    name: str


def call_with(function: Callable[..., Any], values: Sequence[Any], keywords: Sequence[str]) -> Any:
    """The last of `values` are passed by the names in `keywords`."""
    count = len(values) - len(keywords)
    named = {name: values[count + number] for number, name in enumerate(keywords)}
    return function(*values[:count], **named)


def results(
    returned: Any,
    values: Sequence[Any],
    written: Sequence[int],
    is_tensor: Callable[[Any], bool],
    to_tensor: Callable[[Any], Any],
) -> list[Any]:
    """What a call returned, and then the inputs that it wrote to."""
    outputs = outputs_of(returned)
    if outputs and not any(map(is_tensor, outputs)):
        numbers = np.array(outputs)
        if numbers.dtype.kind not in "bifc":
            raise Unsupported("it returns neither tensors nor numbers")
        outputs = [to_tensor(numbers)]
    inputs = [leaves(list(values))[position] for position in written]
    fresh = [x for x in outputs if is_tensor(x) and not any(x is given for given in inputs)]
    return fresh + inputs
