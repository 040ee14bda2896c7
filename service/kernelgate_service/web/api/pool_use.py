"""How busy a pool was in the last day, and how long its jobs waited."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Float, case, cast, extract, func, literal, select
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.database.base import UtcDateTime
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt

_DAY = timedelta(hours=24)
_SAMPLED = 1000  # A large pool ends tens of thousands of attempts a day.


@dataclass(frozen=True)
class Use:
    finished: int
    busy_seconds: float
    use: float | None
    median_wait_seconds: float | None
    p95_wait_seconds: float | None


def recent_use(session: Session, pool: str, cards: int) -> Use:
    """Waits are those of the latest attempts. The other figures count every one."""
    now = clock.now()
    since = now - _DAY
    began = select(Attempt.queued_at, Attempt.started_at, Attempt.finished_at).where(
        Attempt.pool == pool, Attempt.started_at.is_not(None)
    )
    ended = began.where(Attempt.finished_at > since)
    latest = session.execute(ended.order_by(Attempt.finished_at.desc()).limit(_SAMPLED)).all()
    running = session.execute(began.where(Attempt.state == State.RUNNING)).all()

    def seconds(start: datetime | None, end: datetime | None) -> float:
        return ((end or now) - max(start or since, since)).total_seconds()

    finished, busy = len(latest), sum(seconds(start, end) for _, start, end in latest)
    if finished == _SAMPLED:
        totals = ended.with_only_columns(func.count(), func.sum(_seconds_since(session, since)))
        finished, busy = session.execute(totals).one()
    busy = float(busy) + sum(seconds(start, None) for _, start, _ in running)
    waits = sorted(
        (start - queued).total_seconds() for queued, start, _ in (*latest, *running) if start
    )
    use = min(1, busy / cards / _DAY.total_seconds()) if cards else None
    return Use(finished, busy, use, _quantile(waits, 0.5), _quantile(waits, 0.95))


def _seconds_since(session: Session, since: datetime) -> ColumnElement[float]:
    """The part of an ended attempt that came after `since`."""
    start = case(
        (Attempt.started_at > since, Attempt.started_at), else_=literal(since, UtcDateTime)
    )
    if session.get_bind().dialect.name == "sqlite":
        return (func.julianday(Attempt.finished_at) - func.julianday(start)) * _DAY.total_seconds()
    return cast(extract("epoch", Attempt.finished_at - start), Float)


def _quantile(ordered: Sequence[float], share: float) -> float | None:
    return ordered[math.ceil(share * len(ordered)) - 1] if ordered else None
