"""Comparisons and logic."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = named("paddle", "equal not_equal greater_equal greater_than less_equal less_than")
