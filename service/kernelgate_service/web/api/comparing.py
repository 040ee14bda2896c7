"""What changed from one run's tests to another's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from fastapi import HTTPException, Query
from numpy.typing import NDArray
from pydantic import BaseModel
from sqlalchemy.orm import Session

from kernelgate_service.core.database.base import MAX_ID
from kernelgate_service.results.cases import STATUSES
from kernelgate_service.results.completeness import complete_jobs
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
    job: str  # Without its shard.
    before: dict[str, int] | None  # Counts by status. None: that run has no results for the job.
    after: dict[str, int] | None
    changes: dict[str, int]
    incomplete: bool = False  # In one of the runs, a shard's report is missing or cut short.
    # Tests that only one run has, because the other was incomplete or selected other ops.
    not_compared: int = 0


class Comparison(BaseModel):
    base: RunHeading
    head: RunHeading
    jobs: list[JobChange]
    differences: Page[Difference]  # The worse first.


class _Side:
    """One run's results of a job, with its shards end to end."""

    def __init__(self, session: Session, shards: list[Job]) -> None:
        found = {job: session.get(JobResults, job.id) for job in shards}
        self.results = [results for results in found.values() if results]
        states = {job.id: job.state for job, results in found.items() if results}
        self.complete = len(complete_jobs(session, states)) == len(shards)
        self.ops = (shards[0].plan.conform and shards[0].plan.conform.ops) or []
        self.counts = dict(sum((Counter(each.counts) for each in self.results), Counter[str]()))
        self._sheets = [Sheet(session, results) for results in self.results]
        self._starts = np.cumsum([0, *(len(sheet.codes) for sheet in self._sheets)])
        self.codes = np.concatenate([np.zeros(0, np.uint8), *(s.codes for s in self._sheets)])

    def names(self) -> list[str]:
        return [name for sheet in self._sheets for name in sheet.names.all()]

    def at(self, place: int) -> tuple[str, int]:
        """A test's name, and the id of the shard that ran it."""
        shard = int(np.searchsorted(self._starts, place, "right")) - 1
        (name,) = self._sheets[shard].names.at([place - int(self._starts[shard])])
        return name, self.results[shard].job_id

    def vouches_for_absence(self, other: "_Side") -> bool:
        return self.complete and (not self.ops or self.ops == other.ops)


class _Pair:
    """Two sides, lined up name by name."""

    def __init__(self, job: str, base: _Side, head: _Side) -> None:
        self._job, self._base, self._head = job, base, head
        # For each test, its place on each side, or -1.
        self._old = self._new = np.arange(len(head.codes))
        if [each.catalog for each in base.results] != [each.catalog for each in head.results]:
            self._line_up()
        before = self._before = np.append(base.codes, _ABSENT)[self._old]
        after = self._after = np.append(head.codes, _ABSENT)[self._new]
        unknown = (before == _ABSENT) & (not base.vouches_for_absence(head))
        unknown |= (after == _ABSENT) & (not head.vouches_for_absence(base))
        self.not_compared = int(unknown.sum())
        worse = (_RIGHT[before] & ~_RIGHT[after]) | (_FAILED[after] & ~_FAILED[before])
        better = _RIGHT[after] & ~_RIGHT[before]
        other = (before != after) & ~worse & ~better
        self.places: dict[Change, NDArray[np.intp]] = {
            change: np.flatnonzero(mask & ~unknown)
            for change, mask in zip(CHANGES, (worse, better, other), strict=True)
        }

    def _line_up(self) -> None:
        old, new = ({n: at for at, n in enumerate(s.names())} for s in (self._base, self._head))
        names = [*new, *(name for name in old if name not in new)]
        self._old, self._new = (
            np.array([side.get(name, -1) for name in names], np.intp) for side in (old, new)
        )

    def differences(self, change: Change, start: int, count: int) -> Iterator[Difference]:
        for place in self.places[change][start : start + count].tolist():
            old, new = (
                side.at(int(at[place])) if at[place] >= 0 else ("", side.results[0].job_id)
                for side, at in ((self._base, self._old), (self._head, self._new))
            )
            yield Difference(
                change=change,
                job=self._job,
                name=new[0] or old[0],
                before=_WORDS[self._before[place]],
                after=_WORDS[self._after[place]],
                base_job_id=old[1],
                head_job_id=new[1],
            )


def compare(session: Session, viewer: Rights, wanted: CompareFilter) -> Comparison:
    base, head = (readable_run(session, viewer, run) for run in (wanted.base, wanted.head))
    only = {j.plan.unsharded_name for j in (*base.jobs, *head.jobs) if _is(j, wanted.job)}
    if wanted.job and not only:
        raise HTTPException(404, "The run has no job of that name.")
    before, after = (_sides(session, viewer, run.jobs, only) for run in (base, head))
    pairs = {job: _Pair(job, before[job], after[job]) for job in after if job in before}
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
            incomplete=not all(side[job].complete for side in (before, after) if job in side),
            not_compared=pairs[job].not_compared if job in pairs else 0,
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


def _is(job: Job, name: str | None) -> bool:
    return not name or name in (job.name, job.plan.unsharded_name)


def _sides(session: Session, viewer: Rights, jobs: list[Job], only: set[str]) -> dict[str, _Side]:
    """Of the jobs that have results."""
    shards: dict[str, list[Job]] = {}
    for job in filter(viewer.can_see_details, jobs):
        if job.plan.unsharded_name in only:
            shards.setdefault(job.plan.unsharded_name, []).append(job)
    sides = {name: _Side(session, each) for name, each in shards.items()}
    return {name: side for name, side in sides.items() if side.results}
