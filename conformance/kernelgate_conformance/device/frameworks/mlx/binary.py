"""Binary ops."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = {
    **named("mlx.core", "add divide floor_divide logaddexp maximum minimum multiply"),
    **named("mlx.core", "remainder subtract where"),
    "atan2": "mlx.core.arctan2",
    "pow": "mlx.core.power",
}
CONVENTIONS = {"floor_divide": {"quotient": "rounded"}}
