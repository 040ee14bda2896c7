"""What one person may see and do, as plain data."""

from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, and_, or_, true

from kernelgate_service.runs.tables import Job, Run


@dataclass(frozen=True)
class Rights:
    name: str | None = None  # None: not signed in.
    administrator: bool = False
    repositories: frozenset[str] = frozenset()  # Those that may be read.
    writable: frozenset[str] = frozenset()
    pools: frozenset[str] = frozenset()  # Those of the vendors that this person belongs to.
    csrf_token: str = field(default="", repr=False)

    def repository_named(self, name: str) -> str | None:
        """Its stored spelling, if it may be read. GitHub's names are not case-sensitive."""
        if name in self.repositories:
            return name
        return {known.lower(): known for known in self.repositories}.get(name.lower())

    def can_read(self, repository: str) -> bool:
        return self.administrator or repository in self.repositories

    def can_write(self, repository: str) -> bool:
        return self.administrator or repository in self.writable

    def can_manage(self, pool: str) -> bool:
        return self.administrator or pool in self.pools

    def can_see_details(self, job: Job) -> bool:
        """Its log, tests, artifacts and device. Whoever may read the run sees its state."""
        return self.can_read(job.run.repository) and (not job.private or self.can_manage(job.pool))

    def can_control(self, run: Run) -> bool:
        """Re-run or cancel. A re-run never lifts a hold, so an author gains nothing by it."""
        is_author = run.pr_number is not None and run.author.lower() == (self.name or "?").lower()
        return self.can_write(run.repository) or (is_author and self.can_read(run.repository))

    @property
    def visible_runs(self) -> ColumnElement[bool]:
        """`can_read`, for a query over runs."""
        return true() if self.administrator else Run.repository.in_(self.repositories)

    @property
    def visible_details(self) -> ColumnElement[bool]:
        """`can_see_details`, for a query that joins jobs and runs."""
        if self.administrator:
            return true()
        return and_(self.visible_runs, or_(Job.private.is_(False), Job.pool.in_(self.pools)))
