"""Applying a job's benchmark and coverage gates to what it measured."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from sqlalchemy import ColumnElement, select

from kernelgate_conformance.timings import Change, Timings, changes
from kernelgate_service.core.settings import VerdictSettings
from kernelgate_service.results.storing import environment
from kernelgate_service.results.tables import Measurement
from kernelgate_service.runs.lost_tests import LostTests
from kernelgate_service.runs.states import BRANCH_EVENTS, Event, Verdict
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts import lost_tests
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Need, Policy
from kernelgate_service.verdicts.prose import some

_MOST_SLOW = 4


@dataclass
class Gated:
    objections: list[str] = field(default_factory=list)  # Each fails the job.
    notes: list[str] = field(default_factory=list)
    need: Need | None = None  # A run of the whole job.
    lost: LostTests | None = None  # The cases that are no longer timed.


def apply_gates(
    evidence: Evidence, whole: Attempt, policy: Policy, settings: VerdictSettings
) -> Gated:
    gated, plan = Gated(), evidence.job.plan
    if not (plan.benchmark or plan.coverage):
        return gated
    for measured in evidence.session.scalars(select(Measurement).filter_by(attempt_id=whole.id)):
        if measured.problem:
            gated.objections.append(measured.problem)
        elif measured.kind == "coverage" and plan.coverage:
            _gate_coverage(measured.data, plan.coverage.minimum, gated)
        elif evidence.against == "base":
            _gate_timings(evidence, whole, policy, settings, gated)
    return gated


def _gate_coverage(found: dict[str, Any], minimum: float, gated: Gated) -> None:
    covered, total = found["covered"], found["total"]
    if not total:
        gated.notes.append("No changed line is one that coverage counts.")
    else:
        said = f"{covered:,} of {total:,} changed lines ran ({covered / total:.1%})"
        if 100 * covered < minimum * total:
            missed = some(found["missed"], total - covered)
            gated.objections.append(f"{said}; {minimum:g}% must. Not run: {missed}.")
        else:
            gated.notes.append(f"{said}.")
    if found["unreported"]:
        gated.notes.append(f"Changed, and not in the coverage report: {some(found['unreported'])}.")


def _gate_timings(
    evidence: Evidence, whole: Attempt, policy: Policy, settings: VerdictSettings, gated: Gated
) -> None:
    """A slowdown counts once it has shown twice, against the base on the same card.

    Each slow run of this change, in this run or an earlier one, takes two good ones to outweigh.
    """
    margin, job = settings.benchmark_slowdown, evidence.job
    earlier = [each.id for each in evidence.earlier_jobs if each.verdict in (None, Verdict.NEW)]
    own = [attempt.id for attempt in evidence.attempts if attempt.is_whole]
    head = _measured(evidence, Attempt.id.in_(own) | Attempt.job_id.in_(earlier))
    of_base = (Run.sha == evidence.base_commit) & Run.event.in_((*BRANCH_EVENTS, Event.BASELINE))
    asked = [each.id for each in evidence.baselines]
    if job.inputs_key:
        of_base &= (Job.inputs_key == job.inputs_key) | Job.id.in_(asked)
    base = [
        (attempt, timings)
        for attempt, timings in _measured(evidence, of_base)
        if environment(attempt) == environment(whole) or attempt.job_id in asked
    ]
    if not base:
        if policy.base_open:
            gated.need = Need("base", "same")
        else:
            gated.notes.append(f"Timings were not compared: {evidence.base_name} gave none.")
        return
    ours = [timings for _, timings in head]
    fresh = [timings for attempt, timings in base if attempt.job_id in asked]
    stored = [(a.device == whole.device, t) for a, t in base if a.job_id not in asked]
    # The base's own luck must not excuse it, so each case is held to the best of its fresh runs.
    theirs = _fastest(fresh) if fresh else max(reversed(stored), key=lambda each: each[0])[1]
    slow = [_changed(theirs, each, margin, "slower") for each in ours]
    times = Counter(name for each in slow for name in each)
    shown = [change for name, change in slow[-1].items() if times[name] > 1]
    open_ = [n for n in times if any(n in each for each in slow[-2 * min(times[n], _MOST_SLOW) :])]
    suspected = any(_changed(t, each, margin, "slower") for _, t in stored[-1:] for each in ours)
    if open_ and not shown and policy.head_open:
        gated.need = Need("head", "same")
    elif policy.base_open and len(fresh) < (1 if shown else 2 * bool(fresh and suspected)):
        gated.need = Need("base", "same")
    elif open_:
        latest = {name: change for each in slow for name, change in each.items()}
        slowed = shown or [latest[name] for name in open_]
        gated.objections.append(
            f"Slower than on {evidence.base_name}: {some([*map(str, slowed)])}."
        )
    else:
        _describe(evidence, ours, theirs, settings, gated)


def _fastest(runs: Sequence[Timings]) -> Timings:
    every = sorted((t for run in runs for t in run.timings), key=lambda t: -median(t.seconds))
    quickest = min(runs, key=lambda run: median(run.control or [0]))
    return replace(quickest, timings=list({timing.id: timing for timing in every}.values()))


def _changed(base: Timings, head: Timings, margin: float, verdict: str) -> dict[str, Change]:
    return {
        change.id: change for change in changes(base, head, margin) if change.verdict == verdict
    }


def _describe(
    evidence: Evidence,
    ours: list[Timings],
    theirs: Timings,
    settings: VerdictSettings,
    gated: Gated,
) -> None:
    base = evidence.base_name
    here, there = ({timing.id for timing in each.timings} for each in (ours[-1], theirs))
    gated.notes.append(f"Timings compared with {base}: {len(here & there):,}. None is slower.")
    fast = [_changed(theirs, each, settings.benchmark_slowdown, "faster") for each in ours]
    if sped := [change for name, change in fast[-1].items() if all(name in each for each in fast)]:
        gated.notes.append(f"Faster: {some([*map(str, reversed(sped))])}.")
    if gone := sorted(there - here):
        allowed = settings.lost_tests if here & there else 0
        gated.lost = lost_tests.described(evidence.job, gone, len(gone), base, allowed, "")


def _measured(evidence: Evidence, which: ColumnElement[bool]) -> Sequence[tuple[Attempt, Timings]]:
    job = evidence.job
    query = (
        select(Attempt, Measurement.data)
        .join(Measurement, Measurement.attempt_id == Attempt.id)
        .join(Attempt.job)
        .join(Job.run)
        .where(which, Run.repository == job.run.repository, Job.name == job.name)
        .where(Job.pool == job.pool, Measurement.kind == "benchmark", Measurement.problem.is_(None))
        .order_by(Attempt.id)
    )
    rows = evidence.session.execute(query)
    return [(attempt, Timings.parse(json.dumps(data))) for attempt, data in rows]
