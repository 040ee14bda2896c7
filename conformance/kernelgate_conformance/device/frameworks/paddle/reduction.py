"""Reductions."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = named("paddle", "all any max mean min sum")
CONVENTIONS = {"sum": {"result": {name: name for name in ("uint8", "int8", "int16")}}}
