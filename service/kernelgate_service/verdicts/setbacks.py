"""A job that crashed, hung or broke its machine is not cleared by one lucky pass."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core.database.engine import writing
from kernelgate_service.runs.states import Verdict
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.prose import counted
from kernelgate_service.verdicts.tables import Setback


def record(session: Session, attempt: Attempt, why: str, *, grave: bool) -> None:
    with writing(session):
        session.merge(Setback(attempt_id=attempt.id, job_id=attempt.job_id, why=why, grave=grave))


def unanswered(evidence: Evidence, most: int) -> str | None:
    """Why the whole job must run again, if it has not yet run cleanly often enough since."""
    job = evidence.job
    earlier = [
        each
        for each in evidence.earlier_jobs
        if each.name == job.name and not _was_the_bases(each.verdict, each.excused)
    ]
    if evidence.against != "base" or not (earlier or len(job.attempts) > 1):
        return None
    query = select(Setback).where(Setback.job_id.in_([each.id for each in (job, *earlier)]))
    setbacks = evidence.session.scalars(query.order_by(Setback.attempt_id)).all()
    if not setbacks:
        return None
    # A network or a disk fails a job once now and then, and that is what a re-run is for.
    wanted = min(most, 2 * len(setbacks) - 1 + 2 * any(each.grave for each in setbacks))
    sound = [a for a in evidence.attempts if a.only_tests is None or evidence.ran_whole(a)]
    sound += [a for each in earlier for a in each.attempts if a.is_whole and a.outcome == "passed"]
    passes = sum(attempt.id > setbacks[-1].attempt_id for attempt in sound)
    if passes >= wanted:
        return None
    return (
        f"This code ended badly in {counted(len(setbacks), 'earlier attempt')}, and has since run "
        f"to its end {passes} of the {wanted} times that would outweigh that. {setbacks[-1].why}"
    )


def _was_the_bases(verdict: str | None, excused: bool) -> bool:
    return verdict == Verdict.PRE_EXISTING and not excused
