"""A machine's cards, for the jobs that take several."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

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
    first, joined = cards[0], ",".join(card.id for card in cards)
    naming = {first.variable: joined} if first.variable else {}
    return replace(first, id=joined, visibility=first.visibility | naming)
