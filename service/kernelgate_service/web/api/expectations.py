"""Expected failures, oldest first."""

from pydantic import computed_field
from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.results.expectations import Entry
from kernelgate_service.results.tables import ExpectationsFile
from kernelgate_service.web.access.lookup import filtered_repositories
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Page, sliced


class Expectation(Entry):
    repository: str
    path: str
    commit: str
    pool: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def expired(self) -> bool:
        """It then excuses nothing."""
        return bool(self.expires) and self.expires[:10] < clock.now().date().isoformat()


def list_expectations(
    session: Session, viewer: Rights, repository: str | None, cursor: int | None, limit: int
) -> Page[Expectation]:
    names = filtered_repositories(viewer, repository)
    files = session.scalars(select(ExpectationsFile).where(ExpectationsFile.repository.in_(names)))
    found = [
        entry | {"repository": f.repository, "path": f.path, "commit": f.commit, "pool": f.pool}
        for f in files
        if not f.private or viewer.can_manage(f.pool)
        for entry in f.entries
    ]
    found.sort(key=lambda entry: [entry[key] for key in ("since", "path", "line", "pool")])
    items, following = sliced(found, cursor, limit)
    return Page(items=[Expectation.model_validate(item) for item in items], next=following)
