"""Listing runs, without reading all of history for a search that finds little."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, and_, func, or_, select
from sqlalchemy.orm import Session

from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Cursor, Limit, Number, Page, Text, keyed
from kernelgate_service.web.api.runs import RunHeading, RunSummary, summaries

_SEARCHED = 10_000  # Runs for one page, where no index serves the filter.


@dataclass
class RunFilter:
    repository: Text = None
    pr: Number = None
    branch: Text = None
    event: Text = None
    state: Text = None
    author: Text = None
    pool: Text = None
    q: Text = None
    cursor: Cursor = None
    limit: Limit = 30


def list_runs(session: Session, viewer: Rights, wanted: RunFilter) -> Page[RunSummary]:
    """Newest first. Baseline runs are listed only when asked for by `event`."""
    runs, following = _find(session, viewer, wanted)
    return Page(items=summaries(session, runs), next=following)


def list_headings(session: Session, viewer: Rights, wanted: RunFilter) -> Page[RunHeading]:
    """The same, without their jobs."""
    runs, following = _find(session, viewer, wanted)
    return Page(items=[RunHeading.model_validate(run) for run in runs], next=following)


def _find(session: Session, viewer: Rights, wanted: RunFilter) -> tuple[Sequence[Run], str | None]:
    text = (wanted.q or "").strip()
    floor = _floor(session, wanted) if text or wanted.author or wanted.pool else 0
    query = _filtered(viewer, wanted).order_by(Run.id.desc()).limit(wanted.limit + 1)

    def matching(*tests: ColumnElement[bool], jobs_from: int = 0) -> Sequence[Run]:
        if wanted.pool:
            tests += (Run.jobs.any(and_(Job.pool == wanted.pool, Job.run_id >= jobs_from)),)
        return session.scalars(query.where(*tests)).all()

    found = matching(Run.id >= floor, *_mentioning(text), jobs_from=floor)
    if floor and len(found) <= wanted.limit:
        older = [run for test in _naming(viewer, text) for run in matching(Run.id < floor, test)]
        if not older:
            return found, str(floor)
        found = [*found, *sorted(set(older), key=lambda run: -run.id)]
    return keyed(found, wanted.limit, lambda run: run.id)


def _floor(session: Session, wanted: RunFilter) -> int:
    """The oldest id that this page looks at, or 0 if it can look at them all."""
    if wanted.pr is not None:
        return 0
    first, last = (session.scalar(select(end(Run.id))) or 0 for end in (func.min, func.max))
    floor = min(last + 1, wanted.cursor or last + 1) - _SEARCHED
    return floor if floor > first else 0


def _filtered(viewer: Rights, wanted: RunFilter) -> Select[Run]:
    query = select(Run).where(viewer.visible_runs)
    event = Event.BASELINE if wanted.event == "baseline" else wanted.event
    query = query.where(Run.event == event if event else Run.event != Event.BASELINE)
    repository = wanted.repository and (
        viewer.repository_named(wanted.repository) or wanted.repository
    )
    for column, value in (
        (Run.repository, repository),
        (Run.pr_number, wanted.pr),
        (Run.branch, wanted.branch),
        (Run.state, wanted.state),
        (Run.author, wanted.author),
    ):
        if value not in (None, ""):
            query = query.where(column == value)
    return query if wanted.cursor is None else query.where(Run.id < wanted.cursor)


def _mentioning(text: str) -> list[ColumnElement[bool]]:
    if not text:
        return []
    columns = (Run.title, Run.author, Run.head_branch, Run.branch)
    tests = [column.icontains(text, autoescape=True) for column in columns]
    tests.append(Run.sha.startswith(text.lower(), autoescape=True))
    if (number := _number(text)) is not None:
        tests.append(Run.pr_number == number)
    return [or_(*tests)]


def _naming(viewer: Rights, text: str) -> Iterator[ColumnElement[bool]]:
    """An index finds a pull request or a commit however old it is."""
    if (number := _number(text)) is not None:
        yield and_(Run.repository.in_(viewer.repositories), Run.pr_number == number)
    if re.fullmatch("[0-9a-f]{7,64}", start := text.lower()):
        yield and_(Run.sha >= start, Run.sha < f"{start}g", Run.sha.startswith(start))


def _number(text: str) -> int | None:
    digits = text.removeprefix("#")
    return int(digits) if digits.isdecimal() and len(digits) < 18 else None
