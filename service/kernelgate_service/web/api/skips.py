"""Which labels skipped jobs, who added them, and what broke afterwards."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel
from sqlalchemy import ColumnElement, and_, case, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from kernelgate_service.core import clock
from kernelgate_service.gate.tables import SkipRecord
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs.states import State, Verdict
from kernelgate_service.runs.tables import Job
from kernelgate_service.web.access.lookup import filtered_repositories
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Cursor, Limit, Page, Text, keyed
from kernelgate_service.web.api.runs import Row

_RANKED = 10
_AFTERWARDS = and_(Job.run_id == SkipRecord.base_run_id, Job.name == SkipRecord.job)
_BROKE = and_(Job.state == State.FAILED, Job.verdict == Verdict.NEW)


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
    pull_request = and_(
        PullRequest.repository == SkipRecord.repository, PullRequest.number == SkipRecord.pr_number
    )
    query = (
        select(SkipRecord, PullRequest.title, Job.id, Job.state, _BROKE)
        .select_from(SkipRecord)
        .outerjoin(PullRequest, pull_request)
        .outerjoin(Job, _AFTERWARDS)
        .where(_matching(viewer, wanted))
        .order_by(SkipRecord.id.desc())
    )
    if wanted.cursor is not None:
        query = query.where(SkipRecord.id < wanted.cursor)
    skips = []
    for record, title, job_id, state, broke in session.execute(query.limit(wanted.limit + 1)):
        later = {"later_job_id": job_id, "later_state": state, "broke": bool(broke)}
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
    pulls = (
        select(key.label("name"), ever(merged).label("merged"), ever(_BROKE).label("broke"))
        .select_from(SkipRecord)
        .outerjoin(Job, _AFTERWARDS)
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
