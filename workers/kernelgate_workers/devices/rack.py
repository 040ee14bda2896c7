"""A machine's cards, for the jobs that take several."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from kernelgate_workers.devices.discovery import Card
from kernelgate_workers.devices.health import Health
from kernelgate_workers.errors import Infrastructure

_WATCH_SECONDS = 0.2


class Rack:
    """The service hands out cards. The locks cover its races, and jobs that are slow to die."""

    def __init__(self) -> None:
        self._healths: dict[str, Health] = {}
        self._locks: dict[str, threading.Lock] = {}

    def add(self, health: Health) -> None:
        self._healths[health.card.id] = health

    def find(self, own: Health, ids: Sequence[str]) -> list[Health]:
        """`own` and the others of `ids`, in the machine's order."""
        if unknown := set(ids) - self._healths.keys():
            raise Infrastructure(f"This worker has no card {min(unknown)}.")
        return [health for card, health in self._healths.items() if card in ids] or [own]

    def cpus_of(self, healths: Sequence[Health]) -> int:
        """Their share of the processors that the worker may use."""
        cpus = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return max(cpus * len(healths) // len(self._healths), 1)

    @contextmanager
    def holding(self, healths: Sequence[Health], watch: Callable[[], None]) -> Iterator[None]:
        with ExitStack() as held:
            for health in healths:  # Everyone takes them in one order, so nobody waits for ever.
                lock = self._locks.setdefault(health.card.id, threading.Lock())
                while not lock.acquire(timeout=_WATCH_SECONDS):
                    watch()
                held.callback(lock.release)
            yield


def together(cards: Sequence[Card]) -> Card:
    return cards[0].named(",".join(card.id for card in cards))
