"""What has waited too long, for `doctor`, the metrics and the checks."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.gate import delays
from kernelgate_service.github import inbox
from kernelgate_service.github.outbox import Urgency
from kernelgate_service.github.tables import Delivery, OutboxEntry
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.states import Cause, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts.assessment import awaits_verdict
from kernelgate_service.verdicts.tables import Unjudged

_TASKS = "is `kernelgate scheduler` running, and `kernelgate tasks` if it has --no-tasks?"


@dataclass(frozen=True)
class Wait:
    what: str
    oldest: Select[datetime] | Select[datetime | None]
    too_long: timedelta
    advice: str

    def seconds(self, session: Session) -> float:
        since = session.scalar(self.oldest)
        return (clock.now() - since).total_seconds() if since else 0


_IN_GIT_LANE = Delivery.lane.startswith(inbox.GIT_LANE)
_UNHANDLED = select(func.min(Delivery.received_at)).where(Delivery.due_at.is_not(None))
_FIVE_MINUTES, _AN_HOUR = timedelta(minutes=5), timedelta(hours=1)
WAITS = {
    "delivery": Wait("a delivery", _UNHANDLED.where(~_IN_GIT_LANE), _FIVE_MINUTES, _TASKS),
    "fetch": Wait(
        "a fetch",
        _UNHANDLED.where(_IN_GIT_LANE),
        _FIVE_MINUTES,
        f"unless it is a first clone or the git host is down, {_TASKS}",
    ),
    "inputs": Wait(
        "a job's upstream input",
        select(func.min(Run.updated_at))
        .join(Run.jobs)
        .where(Job.cause == Cause.INPUTS, Job.state == State.WAITING),
        6 * _AN_HOUR,
        "the job's check says what it waits for",
    ),
    "worker": Wait(
        "a queued job",
        select(func.min(Attempt.queued_at)).where(Attempt.state == State.QUEUED),
        2 * _AN_HOUR,
        "its pool has too few workers",
    ),
    "verdict": Wait("an ended attempt", select(func.min(Unjudged.since)), _FIVE_MINUTES, _TASKS),
    "report": Wait(
        "a run's check",
        select(func.min(Run.updated_at)).where(Run.unreported),
        _FIVE_MINUTES,
        "see the scheduler's log",
    ),
    "github": Wait(
        "a result for GitHub",
        select(func.min(OutboxEntry.changed_at)).where(
            OutboxEntry.due_at.is_not(None), OutboxEntry.urgency <= Urgency.RESULT
        ),
        _FIVE_MINUTES,
        "GitHub is down, refuses it, or allows no more requests for now",
    ),
}


def show_on_checks(service: Service) -> None:
    """Jobs that are queued or wait for inputs say so themselves."""
    delays.show(service)
    long_ago, database = clock.now() - delays.SHOWN_AFTER, service.database
    unjudged = select(Unjudged.run_id, Unjudged.attempt_id, Unjudged.since, Job.detail)
    unjudged = unjudged.join(Attempt, Attempt.id == Unjudged.attempt_id).join(Attempt.job)
    for row in database.execute(unjudged.where(Unjudged.since < long_ago), {}):
        detail = f"It has ended, and has waited to be judged since {row.since:%R} UTC."
        if row.detail != detail:
            with database.write() as session:
                attempt = lifecycle.lock_attempt(session, row.run_id, row.attempt_id)
                if awaits_verdict(attempt):
                    attempt.job.detail = detail
                    lifecycle.advance(session, attempt.job.run)
