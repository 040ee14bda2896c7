"""The task that judges a run's ended attempts, and the jobs whose base has answered.

Its key is the run, so one shard is never weighed while another is.
"""

import logging
from datetime import timedelta

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, joinedload

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.base import insert_unless_there, table_of
from kernelgate_service.core.database.engine import Database
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.tables import Attempt, Job
from kernelgate_service.verdicts import infrastructure, inquiries, judging
from kernelgate_service.verdicts.assessment import assess, awaits_verdict
from kernelgate_service.verdicts.tables import Unjudged

_log = logging.getLogger(__name__)
_TRIES = 5
_UNJUDGED = table_of(Unjudged)
_ENDED = (
    select(Unjudged.run_id, func.max(Unjudged.due_at))
    .where(Unjudged.due_at <= bindparam("now"))
    .group_by(Unjudged.run_id)
)


def due_runs(database: Database) -> dict[str, object]:
    waiting = dict(database.execute(_ENDED, {"now": clock.now()}))
    answered = inquiries.answered_runs(database)
    return {str(run): (waiting.get(run), answered.get(run)) for run in sorted(waiting | answered)}


def judge_run(service: Service, key: str) -> bool:
    return judge_ended(service, int(key)) or _pursue(service, int(key))


def judge_ended(service: Service, run_id: int) -> bool:
    """Whether there were any."""
    waiting = select(_UNJUDGED).filter_by(run_id=run_id).order_by(Unjudged.attempt_id)
    rows = service.database.execute(waiting.where(Unjudged.due_at <= clock.now()), {})
    for row in rows:
        # Counted beforehand, since a report that kills this process must run out of tries too.
        again = clock.now() + timedelta(seconds=2**row.tries)
        its = _UNJUDGED.c.attempt_id == row.attempt_id
        counted = {"tries": row.tries + 1, "due_at": again}
        service.database.execute(update(_UNJUDGED).where(its), counted)
        try:
            if row.tries >= _TRIES:
                _give_up(service, row.run_id, row.attempt_id)
            else:
                _judge(service, row.attempt_id, row.stored)
        except OperationalError:
            raise
        except Exception:
            _log.exception("attempt %d could not be judged", row.attempt_id)
        else:
            service.database.execute(delete(_UNJUDGED).where(its), {})
    return bool(rows)


def _judge(service: Service, attempt_id: int, stored: bool) -> None:
    with service.database.read() as session:
        with_run = joinedload(Attempt.job).joinedload(Job.run)
        attempt = session.get_one(Attempt, attempt_id, options=[with_run])
        if not stored:
            reports = judging.read_reports(service, attempt_id) if attempt.lease_hash else None
            judging.judge(service, session, attempt, reports)
        elif awaits_verdict(attempt):
            assess(service, session, attempt.job)


def _give_up(service: Service, run_id: int, attempt_id: int) -> None:
    with service.database.write() as session:
        attempt = lifecycle.lock_attempt(session, run_id, attempt_id)
        if awaits_verdict(attempt):
            why = f"kernelgate could not judge it in {_TRIES} tries. The service's log says why."
            infrastructure.settle_as_errored(session, attempt.job, why)


def _pursue(service: Service, run_id: int) -> bool:
    with service.database.read() as session:
        job_ids = inquiries.answered_jobs(session, run_id)
    moved = False
    for job_id in job_ids:
        try:
            moved |= inquiries.pursue(service, job_id)
        except OperationalError:
            raise
        except Exception:
            _log.exception("job %d could not be judged", job_id)
            with service.database.write() as session:
                _count_tries(session, session.get_one(Job, job_id).attempts[-1])
    return moved


def _count_tries(session: Session, attempt: Attempt) -> None:
    row = {"attempt_id": attempt.id, "run_id": attempt.run_id, "stored": True, "tries": 1}
    session.execute(insert_unless_there(session, Unjudged).values(**row))
