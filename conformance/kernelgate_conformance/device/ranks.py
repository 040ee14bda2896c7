"""The device's side of starting a collective."""

from __future__ import annotations

from kernelgate_conformance.device.executor import Executor


def cards_for(executor: Executor, op: str) -> int:
    """0 if the backend has no call for the op."""
    return executor.adapter.cards() if op in executor.tables.calls else 0


def join(executor: Executor, rank: int, ranks: int, folder: str, port: int) -> None:
    executor.adapter.join(rank, ranks, folder, port)
