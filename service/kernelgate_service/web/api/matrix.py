"""Ops by vendors, and one op by dtype and kind."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, Literal, TypeVar, get_args

import numpy as np
from fastapi import HTTPException
from numpy.typing import NDArray
from pydantic import BaseModel
from sqlalchemy.orm import Session

from kernelgate_service.core.settings import Settings
from kernelgate_service.results import kernels, queries
from kernelgate_service.results.cases import STATUSES, Group
from kernelgate_service.results.kernels import KernelCoverage
from kernelgate_service.results.sheets import Sheet
from kernelgate_service.results.tables import JobResults
from kernelgate_service.runs.tables import Job
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api import scores
from kernelgate_service.web.api.paging import Cursor, Limit, Page, Text, sliced
from kernelgate_service.web.api.scores import Source, Target

K = TypeVar("K", bound=Hashable)
OpState = Literal["conformant", "failing", "fallback", "missing", "not run", "incomplete"]

OP_STATES: tuple[OpState, ...] = get_args(OpState)
WRONG = ("failed", "crashed", "timeout", "xfailed")
_AXES = ("family", "dtype", "kind", "variant")
_CASES_SHOWN = 8


@dataclass
class OpFilter(Source):
    dtype: Text = None
    kind: Text = None
    variant: Text = None


@dataclass
class MatrixFilter(OpFilter):
    family: Text = None
    state: Text = None  # Ops that are in this state for at least one vendor.
    q: Text = None
    cursor: Cursor = None
    limit: Limit = 100


@dataclass(frozen=True, slots=True)
class Cell:
    state: OpState
    counts: dict[str, int]
    conforming: int
    wrong: int
    applicable: int


class Column(Target):
    score: float | None  # Of the cases that the filters leave.
    ops: dict[str, int]  # By state, without those that it does not run.
    kernels: KernelCoverage | None  # Of its latest run, whatever the filters.


class OpRow(BaseModel):
    op: str
    family: str
    cells: list[Cell]  # One for each column.


class Matrix(BaseModel):
    columns: list[Column]
    rows: Page[OpRow]
    total: int
    choices: dict[str, list[str]]  # What each filter can be.


class DtypeRow(BaseModel):
    kind: str
    dtype: str
    cells: list[Cell]
    job_ids: list[int]  # For each column, the job that ran these cases; of shards, the first.


class WrongCase(BaseModel):
    job_id: int
    name: str
    status: str


class OpView(BaseModel):
    op: str
    columns: list[Target]
    rows: list[DtypeRow]
    wrong_cases: list[list[WrongCase]]  # The first few of each column.


def cell(counts: Mapping[str, int], target: Target) -> Cell:
    """`missing` is where the backend was asked and has no such op."""
    wrong, right = sum(counts.get(status, 0) for status in WRONG), scores.conforming(counts)
    state: OpState = "conformant" if right else "missing"
    if not scores.applicable(counts):
        state = "not run" if counts or target.scores[0].complete else "incomplete"
    if wrong or counts.get("fallback"):
        state = "failing" if wrong else "fallback"
    return Cell(state, dict(counts), right, wrong, scores.applicable(counts))


class _Tally(Generic[K]):
    """Counts statuses by a key of each case's group, where the key is not None."""

    def __init__(self, session: Session, key: Callable[[Group], K | None]) -> None:
        self._session, self._key = session, key
        # Vendors mostly share one catalog, so its cases are sorted into keys once.
        self._keyed: dict[str, tuple[list[K | None], NDArray[np.int64]]] = {}
        self._keys_of_job: dict[int, list[K | None]] = {}
        self.groups: list[Group] = []

    def of(self, target: Target) -> dict[K, dict[str, int]]:
        totals: defaultdict[K, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        width = len(STATUSES)
        for job_id in target.scores[0].job_ids:
            results = self._session.get_one(JobResults, job_id)
            sheet = Sheet(self._session, results)
            if results.catalog not in self._keyed:
                self._keyed[results.catalog] = self._sort(*sheet.names.grouping)
            keys, places = self._keyed[results.catalog]
            self._keys_of_job[job_id] = keys
            table = np.bincount(places * width + sheet.codes, minlength=len(keys) * width)
            filled = np.flatnonzero(table)
            for place, count in zip(filled.tolist(), table[filled].tolist(), strict=True):
                if (key := keys[place // width]) is not None:
                    totals[key][STATUSES[place % width]] += count
        return totals

    def job_of(self, target: Target, key: K) -> int:
        jobs = target.scores[0].job_ids
        return next((job for job in jobs if key in self._keys_of_job[job]), jobs[0])

    def _sort(
        self, groups: list[Group | None], places: NDArray[np.uint32]
    ) -> tuple[list[K | None], NDArray[np.int64]]:
        self.groups += filter(None, groups)
        keys: dict[K | None, int] = {}
        numbers = [keys.setdefault(self._key(g) if g else None, len(keys)) for g in groups]
        return list(keys), np.array(numbers, np.int64)[places]


def get_matrix(
    session: Session, settings: Settings, viewer: Rights, wanted: MatrixFilter
) -> Matrix:
    asked = [axis for axis in _AXES if getattr(wanted, axis)]
    on_axes = attrgetter(*asked) if asked else lambda _: None
    values = on_axes(wanted)
    text = (wanted.q or "").strip().lower()

    def key(group: Group) -> str | None:
        return group.op if on_axes(group) == values and text in group.op.lower() else None

    tally = _Tally(session, key)
    counted = [(t, tally.of(t)) for t in scores.targets(session, settings, viewer, wanted)]
    if wanted.variant:
        counted = [(target, counts) for target, counts in counted if counts]
    families = {group.op: group.family for group in tally.groups}
    ops = sorted({op for _, counts in counted for op in counts}, key=lambda op: (families[op], op))
    cells = {op: [cell(counts.get(op, {}), target) for target, counts in counted] for op in ops}
    columns = [
        Column(
            **dict(target),
            score=_score(target, counts),
            ops=Counter(row[number].state for row in cells.values() if row[number].applicable),
            kernels=kernels.of_job(session, session.get_one(Job, target.scores[0].job_ids[0])),
        )
        for number, (target, counts) in enumerate(counted)
    ]
    if wanted.state:
        ops = [op for op in ops if any(each.state == wanted.state for each in cells[op])]
    shown, following = sliced(ops, wanted.cursor, wanted.limit)
    rows = [OpRow(op=op, family=families[op], cells=cells[op]) for op in shown]
    return Matrix(
        columns=columns,
        rows=Page(items=rows, next=following),
        total=len(ops),
        choices={axis: sorted({*map(attrgetter(axis), tally.groups)} - {""}) for axis in _AXES},
    )


def _score(target: Target, by_op: Mapping[str, Mapping[str, int]]) -> float | None:
    counts = {status: sum(each.get(status, 0) for each in by_op.values()) for status in STATUSES}
    return scores.score(counts) if target.scores[0].complete else None


def get_op(
    session: Session, settings: Settings, viewer: Rights, op: str, wanted: OpFilter
) -> OpView:
    def key_of(group: Group) -> tuple[str, str] | None:
        asked = op, wanted.dtype or group.dtype, wanted.kind or group.kind
        return (group.kind, group.dtype) if group[:3] == asked else None

    every = scores.targets(session, settings, viewer, wanted)
    targets = [target for target in every if (wanted.variant or target.variant) == target.variant]
    tally = _Tally(session, key_of)
    counted = [tally.of(target) for target in targets]
    keys = sorted(
        {key for counts in counted for key in counts}, key=lambda k: (k[0] != "forward", k)
    )
    if not keys:
        raise HTTPException(404, "No results that you may see name that op.")
    rows = [
        DtypeRow(
            kind=key[0],
            dtype=key[1],
            cells=[cell(c.get(key, {}), t) for t, c in zip(targets, counted, strict=True)],
            job_ids=[tally.job_of(target, key) for target in targets],
        )
        for key in keys
    ]
    wrong_cases = [
        _wrong_cases(session, target, op, wanted)
        if any(row.cells[number].wrong for row in rows)
        else []
        for number, target in enumerate(targets)
    ]
    return OpView(op=op, columns=targets, rows=rows, wrong_cases=wrong_cases)


def _wrong_cases(session: Session, target: Target, op: str, wanted: OpFilter) -> list[WrongCase]:
    found: list[WrongCase] = []
    for job_id in target.scores[0].job_ids:
        job, room = session.get_one(Job, job_id), _CASES_SHOWN - len(found)
        page = queries.list_tests(
            session, job, statuses=WRONG, op=op, dtype=wanted.dtype, kind=wanted.kind, limit=room
        )
        found += [WrongCase(job_id=job_id, name=t.name, status=t.status) for t in page.items]
    return found
