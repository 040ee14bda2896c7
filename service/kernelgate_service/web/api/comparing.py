"""What changed from one run's tests to another's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from fastapi import Query
from numpy.typing import NDArray
from pydantic import BaseModel
from sqlalchemy.orm import Session

from kernelgate_service.core.database.base import MAX_ID
from kernelgate_service.results.cases import STATUSES
from kernelgate_service.results.sheets import Sheet
from kernelgate_service.results.tables import JobResults
from kernelgate_service.runs.tables import Job
from kernelgate_service.web.access.lookup import readable_run
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Cursor, Limit, Page, Text
from kernelgate_service.web.api.runs import RunHeading

Change = Literal["worse", "better", "other"]

CHANGES: tuple[Change, ...] = ("worse", "better", "other")
_WORDS = (*STATUSES, "absent")
_ABSENT = len(STATUSES)
_RIGHT = np.array([word in ("passed", "xpassed") for word in _WORDS])
_FAILED = np.array([word in ("failed", "crashed", "timeout") for word in _WORDS])

RunId = Annotated[int, Query(ge=0, le=MAX_ID)]


@dataclass
class CompareFilter:
    base: RunId
    head: RunId
    job: Text = None
    cursor: Cursor = None
    limit: Limit = 100


class Difference(BaseModel):
    change: Change
    job: str
    name: str
    before: str
    after: str
    base_job_id: int
    head_job_id: int


class JobChange(BaseModel):
    job: str
    before: dict[str, int] | None  # Counts by status. None: that run has no results for the job.
    after: dict[str, int] | None
    changes: dict[str, int]


class Comparison(BaseModel):
    base: RunHeading
    head: RunHeading
    jobs: list[JobChange]
    differences: Page[Difference]  # The worse first.


class _Pair:
    """Two sheets, lined up name by name."""

    def __init__(self, session: Session, job: str, base: JobResults, head: JobResults) -> None:
        self._ids = {"job": job, "base_job_id": base.job_id, "head_job_id": head.job_id}
        old, new = Sheet(session, base), Sheet(session, head)
        self._catalog = new.names
        self._names: list[str] | None = None
        self._before, self._after = old.codes, new.codes
        if base.catalog != head.catalog:
            self._line_up(old, new)
        before, after = self._before, self._after
        worse = (_RIGHT[before] & ~_RIGHT[after]) | (_FAILED[after] & ~_FAILED[before])
        better = _RIGHT[after] & ~_RIGHT[before]
        other = (before != after) & ~worse & ~better
        self.places: dict[Change, NDArray[np.intp]] = dict(
            zip(CHANGES, map(np.flatnonzero, (worse, better, other)), strict=True)
        )

    def _line_up(self, old: Sheet, new: Sheet) -> None:
        unmatched = dict(zip(old.names.all(), old.codes.tolist(), strict=True))
        names = new.names.all()
        before = [unmatched.pop(name, _ABSENT) for name in names]
        self._names = [*names, *unmatched]
        self._before = np.array([*before, *unmatched.values()], np.uint8)
        self._after = np.append(new.codes, np.full(len(unmatched), _ABSENT, np.uint8))

    def differences(self, change: Change, start: int, count: int) -> Iterator[Difference]:
        places = self.places[change][start : start + count].tolist()
        names = [self._names[p] for p in places] if self._names else self._catalog.at(places)
        for place, name in zip(places, names, strict=True):
            states = {"before": _WORDS[self._before[place]], "after": _WORDS[self._after[place]]}
            yield Difference.model_validate({"change": change, "name": name} | states | self._ids)


def compare(session: Session, viewer: Rights, wanted: CompareFilter) -> Comparison:
    base, head = (readable_run(session, viewer, run) for run in (wanted.base, wanted.head))
    before, after = (_results(session, viewer, run.jobs, wanted.job) for run in (base, head))
    pairs = {job: _Pair(session, job, before[job], after[job]) for job in after if job in before}
    start, passed = wanted.cursor or 0, 0
    items: list[Difference] = []
    for change in CHANGES:
        for pair in pairs.values():
            items += pair.differences(change, max(0, start - passed), wanted.limit - len(items))
            passed += len(pair.places[change])
    jobs = [
        JobChange(
            job=job,
            before=before[job].counts if job in before else None,
            after=after[job].counts if job in after else None,
            changes={c: len(at) for c, at in pairs[job].places.items()} if job in pairs else {},
        )
        for job in after | before
    ]
    end = start + wanted.limit
    return Comparison(
        base=RunHeading.model_validate(base),
        head=RunHeading.model_validate(head),
        jobs=jobs,
        differences=Page(items=items, next=str(end) if end < passed else None),
    )


def _results(
    session: Session, viewer: Rights, jobs: list[Job], only: str | None
) -> dict[str, JobResults]:
    shown = [job for job in jobs if viewer.can_see_details(job) and job.name == (only or job.name)]
    return {job.name: found for job in shown if (found := session.get(JobResults, job.id))}
