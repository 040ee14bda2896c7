"""Storing the verdict on each test, and the notes for the job's check."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from kernelgate_service.core.database.base import table_of
from kernelgate_service.results.cases import FAILING
from kernelgate_service.results.sheets import Sheet, sets_of
from kernelgate_service.results.tables import Finding, Note
from kernelgate_service.runs.states import Verdict
from kernelgate_service.runs.tables import Job


class Judged(NamedTuple):
    verdict: Verdict | None
    blocks: bool
    evidence: str
    evidence_run_id: int | None = None
    attempt_id: int | None = None


def replace(session: Session, job: Job, judged: Mapping[str, Judged], notes: Iterable[str]) -> None:
    if len(job.attempts) > 1 or job.cause:  # Else this is the first time.
        session.execute(delete(Finding).where(Finding.job_id == job.id))
        session.execute(delete(Note).where(Note.job_id == job.id))
    _insert(session, job, judged)
    session.add_all(Note(job_id=job.id, number=n, text=text) for n, text in enumerate(notes))


def blame_infrastructure(session: Session, job: Job, why: str) -> None:
    """For every failure that has no verdict yet."""
    mine = Finding.job_id == job.id
    session.execute(delete(Finding).where(mine, Finding.verdict.is_(None)))
    decided = set(session.scalars(select(Finding.name).where(mine)))
    undecided = {
        name: Judged(Verdict.INFRASTRUCTURE, True, why, None, results.attempt_id)
        for results in reversed(sets_of(session, job.id))
        for name in Sheet(session, results).having(FAILING)
        if name not in decided
    }
    _insert(session, job, undecided)


def _insert(session: Session, job: Job, judged: Mapping[str, Judged]) -> None:
    if judged:
        rows = [{"job_id": job.id, "name": name, **each._asdict()} for name, each in judged.items()]
        session.execute(insert(table_of(Finding)), rows)
