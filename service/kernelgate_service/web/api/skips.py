"""Which labels skipped jobs, who added them, and what broke afterwards."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel
from sqlalchemy import ColumnElement, Select, and_, case, exists, func, or_, select
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from kernelgate_service.core import clock
from kernelgate_service.gate.tables import SkipRecord
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs.states import State, Verdict
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.verdicts.bisection.tables import SEARCHING, Bisection
from kernelgate_service.web.access.lookup import filtered_repositories
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Cursor, Limit, Page, Text, keyed
from kernelgate_service.web.api.runs import Row

_RANKED = 10
_AFTERWARDS = and_(Job.run_id == SkipRecord.base_run_id, Job.name == SkipRecord.job)
_PULL_REQUEST = and_(
    PullRequest.repository == SkipRecord.repository, PullRequest.number == SkipRecord.pr_number
)


def _blame() -> ColumnElement[str]:
    """One run may follow several merges, and then only bisection can say which broke it."""
    other = aliased(SkipRecord)
    shared = exists().where(
        other.repository == SkipRecord.repository,
        other.base_run_id == SkipRecord.base_run_id,
        other.job == SkipRecord.job,
        other.pr_number != SkipRecord.pr_number,
    )
    found = and_(Bisection.state == "found", Bisection.upstream.is_(None))
    its = or_(
        Bisection.pr_number == SkipRecord.pr_number, Bisection.culprit == PullRequest.merge_commit
    )
    unattributed = and_(found, Bisection.pr_number.is_(None), PullRequest.merge_commit.is_(None))
    undecided = or_(Bisection.job_id.is_(None), Bisection.state == SEARCHING, unattributed)
    later_tip = exists().where(Run.id == Job.run_id, Run.sha != PullRequest.merge_commit)
    newly_failed = and_(Job.state == State.FAILED, Job.verdict == Verdict.NEW)
    blame = case(
        (and_(found, its), "this"),
        (undecided, case((or_(shared, later_tip), "unknown"), else_="this")),
        (Bisection.state.in_(("found", "outside")), "another"),
        else_="unknown",
    )
    return case((newly_failed, blame), else_=None)


def _with_outcomes(*columns: Any) -> Select[*tuple[Any, ...]]:
    return (
        select(*columns)
        .select_from(SkipRecord)
        .outerjoin(PullRequest, _PULL_REQUEST)
        .outerjoin(Job, _AFTERWARDS)
        .outerjoin(Bisection, Bisection.job_id == Job.id)
    )


@dataclass
class SkipFilter:
    repository: Text = None
    label: Text = None
    by: Text = None
    days: Annotated[int, Query(ge=1, le=3650)] = 90
    cursor: Cursor = None
    limit: Limit = 30


class Skip(Row):
    id: int
    repository: str
    pr_number: int
    job: str
    pool: str
    label: str
    by: str
    at: datetime
    withdrawn_at: datetime | None
    merged_at: datetime | None
    title: str = ""
    # The same job on the base branch, after the merge.
    later_job_id: int | None = None
    later_state: str | None = None
    broke: bool = False
    # Where that job newly failed: `this` pull request did it, `another` change, or it is `unknown`.
    blame: str | None = None


class Habit(BaseModel):
    """Counts of pull requests."""

    name: str
    skipped: int
    merged: int
    broke: int


class SkipsView(BaseModel):
    labels: list[Habit]
    people: list[Habit]
    skips: Page[Skip]


def get_skips(session: Session, viewer: Rights, wanted: SkipFilter) -> SkipsView:
    return SkipsView(
        labels=_habits(session, SkipRecord.label, _matching(viewer, wanted)),
        people=_habits(session, SkipRecord.by, _matching(viewer, wanted)),
        skips=list_skips(session, viewer, wanted),
    )


def list_skips(session: Session, viewer: Rights, wanted: SkipFilter) -> Page[Skip]:
    query = (
        _with_outcomes(SkipRecord, PullRequest.title, Job.id, Job.state, _blame())
        .where(_matching(viewer, wanted))
        .order_by(SkipRecord.id.desc())
    )
    if wanted.cursor is not None:
        query = query.where(SkipRecord.id < wanted.cursor)
    skips = []
    for record, title, job_id, state, blame in session.execute(query.limit(wanted.limit + 1)):
        later = {"later_job_id": job_id, "later_state": state, "blame": blame}
        later["broke"] = blame == "this"
        skips.append(Skip.model_validate(record).model_copy(update={"title": title or "", **later}))
    items, following = keyed(skips, wanted.limit, lambda skip: skip.id)
    return Page(items=list(items), next=following)


def _matching(viewer: Rights, wanted: SkipFilter) -> ColumnElement[bool]:
    tests = [
        SkipRecord.repository.in_(filtered_repositories(viewer, wanted.repository)),
        SkipRecord.at > clock.now() - timedelta(days=wanted.days),
    ]
    if wanted.label:
        tests.append(SkipRecord.label == wanted.label)
    if wanted.by:
        tests.append(SkipRecord.by == wanted.by)
    return and_(*tests)


def _habits(
    session: Session, key: InstrumentedAttribute[str], matching: ColumnElement[bool]
) -> list[Habit]:
    def ever(test: ColumnElement[bool]) -> ColumnElement[Any]:
        return func.max(case((test, 1), else_=0))

    merged = and_(SkipRecord.merged_at.is_not(None), SkipRecord.withdrawn_at.is_(None))
    broke = ever(_blame() == "this")
    pulls = (
        _with_outcomes(key.label("name"), ever(merged).label("merged"), broke.label("broke"))
        .where(matching)
        .group_by(key, SkipRecord.repository, SkipRecord.pr_number)
        .subquery()
    )
    query = (
        select(pulls.c.name, func.count(), func.sum(pulls.c.merged), func.sum(pulls.c.broke))
        .group_by(pulls.c.name)
        .order_by(func.count().desc(), pulls.c.name)
        .limit(_RANKED)
    )
    return [
        Habit(name=name, skipped=skipped, merged=merged, broke=broke)
        for name, skipped, merged, broke in session.execute(query)
    ]
