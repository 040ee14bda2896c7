"""Test selection: the ops and shards of planned jobs, from a change and the branch's runs."""

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from kernelgate_service.core.database.engine import Database
from kernelgate_service.results.catalogs import names_of
from kernelgate_service.results.selection.ops import affected_ops, within
from kernelgate_service.results.selection.shards import PLAN_VARIABLE, rebalanced
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.states import BRANCH_EVENTS
from kernelgate_service.runs.tables import Job, Run

_RUNS_SEARCHED = 50


def select_tests(
    database: Database,
    repository: str,
    branch: str | None,
    jobs: Sequence[PlannedJob],
    changed_files: Sequence[str] | None,
) -> list[PlannedJob]:
    """`changed_files` is None for a branch's own run, which runs every op."""
    siblings: defaultdict[str, list[PlannedJob]] = defaultdict(list)
    for job in jobs:
        if job.conform and (job.conform.shard or job.select) and not job.filtered:
            siblings[job.name.removesuffix(f"{job.conform.shard})")].append(job)
    fitted: dict[str, PlannedJob] = {}
    with database.read() as session:
        runs = (
            select(Run.id)
            .where(Run.repository == repository, Run.branch == branch, Run.event.in_(BRANCH_EVENTS))
            .order_by(Run.id.desc())
            .limit(_RUNS_SEARCHED)
        )
        for shards in siblings.values():
            recorded = _recorded(session, runs, shards)
            # A pull request keeps its branch's plan, so that each shard has a like one on the base.
            plan = _better_plan(session, recorded) if changed_files is None else None
            plan = plan or _present_plan(session, runs, shards[0])
            ops = _selected(session, shards[0], recorded, changed_files) if changed_files else None
            fitted |= {job.name: _fitted(job, plan, ops) for job in shards}
    return [fitted.get(job.name, job) for job in jobs]


def _fitted(job: PlannedJob, plan: str | None, ops: list[str] | None) -> PlannedJob:
    job = job.model_copy(deep=True)
    if job.conform and job.conform.shard and plan:
        job.env[PLAN_VARIABLE] = plan
    if job.conform and ops:
        job.conform.ops = ops
    return job


def _recorded(session: Session, runs: Select[int], shards: list[PlannedJob]) -> list[ResultSet]:
    """The latest run's complete results, one set for each shard."""
    query = (
        select(ResultSet)
        .join(Job, Job.id == ResultSet.job_id)
        .where(Job.run_id.in_(runs), Job.name.in_([job.name for job in shards]))
        .where(ResultSet.first, ResultSet.invalidated.is_(False))
        .order_by(Job.run_id.desc())
        .limit(5 * len(shards))
    )
    by_run = defaultdict(list)
    for results in session.scalars(query):
        if not results.problems:
            by_run[results.run_id].append(results)
    return next((sets for sets in by_run.values() if len(sets) == len(shards)), [])


def _present_plan(session: Session, runs: Select[int], job: PlannedJob) -> str | None:
    latest = select(Job).where(Job.run_id.in_(runs), Job.name == job.name).order_by(Job.id.desc())
    found = session.scalar(latest.limit(1))
    return found.plan.env.get(PLAN_VARIABLE) if found else None


def _better_plan(session: Session, recorded: list[ResultSet]) -> str | None:
    if len(recorded) < 2:
        return None
    plan = rebalanced([_seconds_by_op(session, results) for results in recorded])
    return json.dumps(plan, sort_keys=True, separators=(",", ":")) if plan else None


def _seconds_by_op(session: Session, results: ResultSet) -> dict[str, float]:
    seconds: defaultdict[str, float] = defaultdict(float)
    if results.seconds:
        groups, places = names_of(session, results.catalog).grouping
        totals = np.bincount(places, np.frombuffer(zlib.decompress(results.seconds), "<f4"))
        for group, took in zip(groups, totals.tolist(), strict=True):
            if group:
                seconds[group.op] += took
    return seconds


def _selected(
    session: Session, job: PlannedJob, recorded: list[ResultSet], changed: Sequence[str]
) -> list[str] | None:
    families = {
        group.op: group.family
        for results in recorded
        for group in names_of(session, results.catalog).grouping[0]
        if group
    }
    affected = affected_ops(job.select, changed, families)
    return within(affected, job.conform.ops, families) if affected and job.conform else None
