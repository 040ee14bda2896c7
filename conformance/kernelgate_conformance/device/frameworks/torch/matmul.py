"""Products of matrices."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls

CALLS: Calls = {"matmul": "torch.matmul"}
