"""Applying a job's benchmark and coverage gates to what it measured."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, select

from kernelgate_conformance.timings import Change, Timings, changes
from kernelgate_service.results.storing import environment
from kernelgate_service.results.tables import Measurement
from kernelgate_service.runs.states import BRANCH_EVENTS, Event
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Need, Policy
from kernelgate_service.verdicts.prose import some


@dataclass
class Gated:
    objections: list[str] = field(default_factory=list)  # Each fails the job.
    notes: list[str] = field(default_factory=list)
    need: Need | None = None  # A run of the whole job.


def apply_gates(evidence: Evidence, whole: Attempt, policy: Policy, margin: float) -> Gated:
    gated, plan = Gated(), evidence.job.plan
    if not (plan.benchmark or plan.coverage):
        return gated
    for measured in evidence.session.scalars(select(Measurement).filter_by(attempt_id=whole.id)):
        if measured.problem:
            gated.objections.append(measured.problem)
        elif measured.kind == "coverage" and plan.coverage:
            _gate_coverage(measured.data, plan.coverage.minimum, gated)
        elif evidence.against == "base":
            _gate_timings(evidence, whole, policy, margin, gated)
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
    evidence: Evidence, whole: Attempt, policy: Policy, margin: float, gated: Gated
) -> None:
    """Only a slowdown that shows twice, against the base on the same card, counts."""
    head = _measured(
        evidence, Attempt.id.in_([a.id for a in evidence.attempts if not a.only_tests])
    )
    of_base = (Run.sha == evidence.base_commit) & Run.event.in_((*BRANCH_EVENTS, Event.BASELINE))
    own = evidence.baseline.id if evidence.baseline else None
    if evidence.job.inputs_key:
        of_base &= (Job.inputs_key == evidence.job.inputs_key) | (Job.id == own)
    base = [
        (attempt, timings)
        for attempt, timings in _measured(evidence, of_base)
        if environment(attempt) == environment(whole) or attempt.job_id == own
    ]
    same_card = [each for each in base if each[0].device == whole.device or each[0].job_id == own]
    ours = [timings for _, timings in head]
    theirs = (same_card or base)[-1][1] if base else Timings("")
    slowed = _in_every_round(theirs, ours, margin, "slower")
    if slowed and len(head) < 2 and policy.head_open:
        gated.need = Need("head", "same")
    elif (not base or (slowed and own is None)) and policy.base_open:
        gated.need = Need("base", "same")
    elif not base:
        gated.notes.append(f"Timings were not compared: {evidence.base_name} gave none.")
    else:
        _describe(evidence.base_name, ours, theirs, margin, gated)


def _in_every_round(
    base: Timings, rounds: Sequence[Timings], margin: float, verdict: str
) -> list[Change]:
    found = [
        {c.id: c for c in changes(base, each, margin) if c.verdict == verdict} for each in rounds
    ]
    return [change for name, change in found[-1].items() if all(name in each for each in found)]


def _describe(base: str, ours: list[Timings], theirs: Timings, margin: float, gated: Gated) -> None:
    here, there = ({timing.id for timing in each.timings} for each in (ours[-1], theirs))
    if slowed := _in_every_round(theirs, ours, margin, "slower"):
        gated.objections.append(f"Slower than on {base}: {some([*map(str, slowed)])}.")
    else:
        gated.notes.append(f"Timings compared with {base}: {len(here & there):,}. None is slower.")
    if sped := _in_every_round(theirs, ours, margin, "faster"):
        gated.notes.append(f"Faster: {some([*map(str, reversed(sped))])}.")
    if gone := sorted(there - here):
        gated.notes.append(f"No longer timed: {some(gone)}.")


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
