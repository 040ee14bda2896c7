"""What searches have found."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.verdicts.bisection.tables import Bisection


@dataclass(frozen=True)
class Culprit:
    state: str  # searching, found, outside or inconclusive
    commit: str | None
    pr_number: int | None
    text: str  # It may name a machine's versions, so it is one of the job's details.
    upstream: str | None = None  # The repository or package that `commit` is of, if an input's.
    test: str | None = None  # The one that was searched with. None for the job as a whole.
    title: str = ""  # These two are the commit's, for a caller that has asked git.
    author: str = ""


def culprits(session: Session, job_ids: Iterable[int]) -> dict[int, Culprit]:
    """By job. Leaves out those that had no search."""
    searches = session.scalars(select(Bisection).where(Bisection.job_id.in_(list(job_ids))))
    return {
        s.job_id: Culprit(s.state, s.culprit, s.pr_number, s.text, s.upstream, s.test)
        for s in searches
    }
