"""PyTorch's decomposition table, applied as each op is dispatched."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.decomposing import decomposed
from kernelgate_conformance.device.frameworks.torch.gradient import gradient
from kernelgate_conformance.device.messages import Noted, Unsupported
from kernelgate_conformance.device.tables import Calls

# Bookkeeping that surrounds any op, and so proves nothing about this one.
_INCIDENTAL = ("detach", "alias", "lift_fresh", "clone", "empty", "empty_like", "zeros_like")


def composite(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> Noted:
    from torch._decomp import decomposition_table
    from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

    rules: list[str] = []

    def dispatch(_: Any, op: Any, types: Any, operands: Any = (), named: Any = None) -> Any:
        """One level deep: the ops that a rule calls run natively, and have cases of their own."""
        rule = decomposition_table.get(op)
        if rule and op.overloadpacket.__name__ not in _INCIDENTAL and not op._schema.is_mutable:
            result = rule(*operands, **(named or {}))
            if result is not NotImplemented:
                rules.append(str(op))
                return result
        return op(*operands, **(named or {}))

    def forward(*inputs: Any, **named: Any) -> Any:
        """Native, since a forward rule need not save what the backward pass reads."""
        with _disable_current_modes():
            return call(*inputs, **named)

    def run() -> Any:
        return gradient(forward, args, attrs, **options) if options else call(*args, **attrs)

    with type("Decomposing", (TorchDispatchMode,), {"__torch_dispatch__": dispatch})():
        outputs = run()
    if not rules:
        raise Unsupported("no op of this call is in PyTorch's decomposition table")
    return decomposed(outputs, list(rules), run, to_array)


def to_array(tensor: Any) -> Any:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


MODES: Calls = {"composite": composite}
