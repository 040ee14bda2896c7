"""What every framework's gradient mode shares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from kernelgate_conformance.device.messages import leaves, map_leaves, outputs_of


def function_of(
    call: Callable[..., Any],
    args: list[Any],
    attrs: dict[str, Any],
    wrt: Sequence[int],
    cotangents: Sequence[Any],
) -> tuple[Callable[..., list[Any]], list[Any], list[Any]]:
    """The call as a function of the leaves of `args` at the positions `wrt`, returning the outputs
    that have a cotangent; then those leaves, and those cotangents."""
    given = leaves(args)

    def function(*inputs: Any) -> list[Any]:
        chosen = {position: inputs[number] for number, position in enumerate(wrt)}
        stream = iter([chosen.get(position, leaf) for position, leaf in enumerate(given)])
        result = call(*map_leaves(lambda _: next(stream), args), **attrs)
        outputs = outputs_of(result)
        return [outputs[i] for i, cotangent in enumerate(cotangents) if cotangent is not None]

    return function, [given[i] for i in wrt], [each for each in cotangents if each is not None]
