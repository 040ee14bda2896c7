"""How long a job is likely to wait for a card."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from statistics import fmean

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kernelgate_service.runs.fleet.workers import usable_devices
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt

_RECENT_ATTEMPTS = 50


@dataclass(frozen=True)
class Wait:
    ahead: int
    seconds: float | None  # None where the pool has no card, or no history to go by.


@dataclass(frozen=True)
class _Line:
    places: list[tuple[int, datetime]]  # Of the queued attempts, in order.
    running: int
    mean_seconds: float | None


class Waits:
    """Reads each pool once, however many attempts it is asked about."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._lines: dict[str, _Line] = {}

    def estimate(self, pool: str, attempt: Attempt | None = None) -> Wait:
        """For a queued attempt, or else for one that joins the back of the pool's queue now."""
        if pool not in self._lines:
            self._lines[pool] = self._read(pool)
        line, cards = self._lines[pool], len(self._usable[pool])
        ahead = len(line.places)
        if attempt:
            ahead = bisect_left(line.places, (-attempt.priority, attempt.turn))
        if ahead + line.running < cards:
            return Wait(ahead, 0)
        if not cards or line.mean_seconds is None:
            return Wait(ahead, None)
        # The cards free up one after another, and this attempt takes the next after those ahead.
        return Wait(ahead, (ahead + line.running - cards + 1) * line.mean_seconds / cards)

    @cached_property
    def _usable(self) -> dict[str, set[str]]:
        return usable_devices(self._session)

    def _read(self, pool: str) -> _Line:
        session = self._session
        queued = select(Attempt.priority, Attempt.turn).filter_by(state=State.QUEUED, pool=pool)
        running = select(func.count(Attempt.id)).filter_by(state=State.RUNNING, pool=pool)
        recent = session.execute(
            select(Attempt.started_at, Attempt.finished_at)
            .where(Attempt.pool == pool, Attempt.finished_at.is_not(None))
            .where(Attempt.outcome.in_(("passed", "failed", "timed_out")))
            .order_by(Attempt.finished_at.desc())
            .limit(_RECENT_ATTEMPTS)
        )
        lengths = [(end - start).total_seconds() for start, end in recent if start and end]
        places = sorted((-priority, turn) for priority, turn in session.execute(queued))
        return _Line(places, session.scalar(running) or 0, fmean(lengths) if lengths else None)
