"""Which wheels an index holds."""

from dataclasses import dataclass

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.runs.states import Event, State
from kernelgate_service.runs.tables import Job, Run, StoredFile
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.branches import recent_run_ids

_MOST_FILES = 10_000
_RUNS_SEARCHED = 1000


@dataclass(frozen=True)
class Shelf:
    repository: str
    job: str | None
    branch: str | None
    tags: bool


@dataclass(frozen=True)
class Wheel:
    project: str
    name: str
    sha256: str
    file_id: int


def wheels_on(session: Session, viewer: Rights, shelf: Shelf) -> dict[str, Wheel]:
    """By file name.

    Of several with one name a tag's is taken, since a release must not change; else the newest.
    """
    tagged = Run.event == Event.TAG
    green = Run.state == State.PASSED
    on_branch = Run.id.in_(
        recent_run_ids(session, shelf.repository, shelf.branch, _RUNS_SEARCHED, green)
    )
    # A tag's run has no branch, and saying so lets the branches' index find it.
    of_tags = (Run.repository == shelf.repository) & (Run.branch == "") & tagged & green
    query = (
        select(StoredFile.id, StoredFile.path, StoredFile.sha256)
        .select_from(Run)
        .join(Run.jobs)
        .join(StoredFile, StoredFile.attempt_id == Job.output_attempt_id)
        .where(of_tags | on_branch if shelf.tags else on_branch)
        .where(Job.state == State.PASSED, viewer.visible_details)
        .where(StoredFile.kind == "artifact", StoredFile.link.is_(None))
        .where(StoredFile.path.endswith(".whl"))
        .order_by(tagged.desc(), Run.id.desc(), Job.id, StoredFile.path)
        .limit(_MOST_FILES)
    )
    if shelf.job:
        of_its_matrix = Job.name.startswith(f"{shelf.job} (", autoescape=True)
        query = query.where((Job.name == shelf.job) | of_its_matrix)
    found: dict[str, Wheel] = {}
    for file_id, path, sha256 in session.execute(query):
        name = path.rpartition("/")[2]
        try:
            found.setdefault(name, Wheel(parse_wheel_filename(name)[0], name, sha256, file_id))
        except InvalidWheelFilename:
            continue
    return found
