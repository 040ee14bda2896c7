"""Reading the expectations again when a default branch moves."""

import logging

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.core.tables import Repository
from kernelgate_service.results.expectations.ages import read_entries
from kernelgate_service.results.expectations.tables import ExpectationsFile
from kernelgate_service.runs.branches import branches_of
from kernelgate_service.runs.states import BRANCH_EVENTS
from kernelgate_service.runs.tables import Run

_log = logging.getLogger(__name__)


def date_expectations(service: Service) -> None:
    with service.database.read() as session:
        names = session.scalars(select(Repository.name)).all()
        stale = {name: files for name in names if (files := _if_stale(session, name)) is not None}
    for name, files in stale.items():
        for file in files:
            try:
                entries = read_entries(service.mirror(name), file.commit, file.path)
            except GitError as error:
                _log.warning("cannot date the expectations in %s of %s: %s", file.path, name, error)
                entries = []
            file.entries = [entry.model_dump(mode="json") for entry in entries]
        with service.database.write() as session:
            session.execute(delete(ExpectationsFile).filter_by(repository=name))
            session.add_all(files)


def _if_stale(session: Session, repository: str) -> list[ExpectationsFile] | None:
    """The files that the default branch's latest run names, unless those are what is stored."""
    branch = next(iter(branches_of(session, repository, 1)), None)
    runs = select(Run).filter_by(repository=repository, branch=branch, problem=None)
    run = session.scalar(runs.where(Run.event.in_(BRANCH_EVENTS)).order_by(Run.id.desc()).limit(1))
    if run is None or run.commit is None:
        return None
    private: dict[tuple[str, str], bool] = {}
    for job in run.jobs:
        if job.plan.conform and (path := job.plan.conform.expectations):
            private[path, job.pool] = job.private and private.get((path, job.pool), True)
    stored = select(ExpectationsFile.commit).filter_by(repository=repository)
    if list(session.scalars(stored)) == [run.commit] * len(private):
        return None
    return [
        ExpectationsFile(
            repository=repository, path=path, pool=pool, private=hidden, commit=run.commit
        )
        for (path, pool), hidden in private.items()
    ]
