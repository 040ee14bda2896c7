"""The branches that have had runs."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kernelgate_service.core.tables import Repository
from kernelgate_service.runs.states import BRANCH_EVENTS
from kernelgate_service.runs.tables import Run


def branches_of(
    session: Session, repository: str, limit: int | None = 100, *, deleted_too: bool = False
) -> list[str]:
    """The default branch, then the most recently run."""
    known = session.get(Repository, repository)
    default = known and known.default_branch
    hidden = (known and not deleted_too and known.deleted_branches) or ()
    # Steps through the index from one name to the next, so it reads no branch's history.
    lowest = select(func.min(Run.branch)).where(Run.repository == repository)
    names = select(lowest.scalar_subquery().label("name")).cte(recursive=True)
    following = lowest.where(Run.branch > names.c.name).scalar_subquery()
    names = names.union_all(select(following).where(names.c.name.is_not(None)))
    newest = select(func.max(Run.id)).where(
        Run.repository == repository, Run.branch == names.c.name
    )
    by_event = (newest.where(Run.event == event).scalar_subquery() for event in BRANCH_EVENTS)
    named = select(names.c.name, *by_event).where(names.c.name.is_not(None))
    latest = {
        name: max(filter(None, run_ids))
        for name, *run_ids in session.execute(named)
        if any(run_ids) and name not in hidden
    }
    return sorted(latest, key=lambda name: (name != default, -latest[name]))[:limit]
