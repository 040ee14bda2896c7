"""Runs a plan, in as many processes as asked, and gathers the report."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version

from kernelgate_conformance.catalog import all_kinds, all_ops, find_case
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.expectations.apply import find_unexpected_passes
from kernelgate_conformance.report import Report
from kernelgate_conformance.running.batch_runner import relaxations_for
from kernelgate_conformance.running.helpers import Helpers
from kernelgate_conformance.running.results import (
    Result,
    case_result,
    op_summaries,
    registered_kernels,
)
from kernelgate_conformance.running.unit_runner import Plan, Preflight, UnitResults, UnitRunner
from kernelgate_conformance.selection import Unit
from kernelgate_conformance.session import Session

#: Called with the units done, the units in all, the results of the latest, and those now running.
Progress = Callable[[int, int, Sequence[Result], Sequence[Unit]], None]

_MOST_JOBS = 4
_UNITS_PER_JOB = 16


@dataclass
class Run:
    report: Report
    results: list[Result]
    #: The ops that now pass, by the number of the entry that expects them to fail.
    stale: dict[int, list[str]]
    #: Each (entry's number, op) whose cases did not all run.
    partial: set[tuple[int, str]]
    #: Why the report is not complete.
    stopped: str | None = None


def default_jobs(units: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, _MOST_JOBS, units // _UNITS_PER_JOB))


def run(
    plan: Plan,
    jobs: int | None = None,
    progress: Progress | None = None,
    session: Session | None = None,
) -> Run:
    """`session` is one that the caller started early, to overlap the framework's import."""
    units = plan.selection.units()
    jobs = min(jobs or default_jobs(len(units)), len(units))
    if jobs > 1 and session:
        session.close()
    done: dict[Unit, UnitResults] = {}
    preflight = stopped = None
    try:
        with (
            _in_parallel(plan, units, jobs) if jobs > 1 else _in_turn(plan, units, session) as pair
        ):
            preflight, finished = pair
            if progress:
                progress(0, len(units), [], units[:jobs])
            for unit, found in finished:
                done[unit] = found
                if progress:
                    running = [each for each in units if each not in done][:jobs]
                    progress(len(done), len(units), found.results, running)
    except KeyboardInterrupt:
        stopped = "interrupted"
    except (SuiteError, BrokenProcessPool) as error:
        if not done:
            raise SuiteError(str(error)) from error
        stopped = str(error)
    return gather(plan, preflight, [done[unit] for unit in units if unit in done], stopped)


_Started = Iterator[tuple[Preflight, Iterator[tuple[Unit, UnitResults]]]]


@contextmanager
def _in_turn(plan: Plan, units: Sequence[Unit], session: Session | None) -> _Started:
    with closing(UnitRunner(plan, session)) as unit_runner:
        yield unit_runner.preflight(), ((unit, unit_runner.run_unit(unit)) for unit in units)


_unit_runner: UnitRunner | None = None


def _start_worker(plan: Plan) -> None:
    global _unit_runner
    unit_runner = _unit_runner = UnitRunner(plan)

    def stop(*_: object) -> None:
        unit_runner.close()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, stop)


def _preflight() -> Preflight:
    assert _unit_runner is not None
    return _unit_runner.preflight()


def _run_units(
    units: Sequence[Unit], helpers: Helpers, precision: Mapping[str, str]
) -> list[tuple[Unit, UnitResults]]:
    assert _unit_runner is not None
    _unit_runner.adopt(helpers, precision)
    return [(unit, _unit_runner.run_unit(unit)) for unit in units]


def _shares(plan: Plan, units: Sequence[Unit]) -> list[list[Unit]]:
    """Collectives go to one process together, which then starts their ranks once."""
    together = [unit for unit in units if plan.selection.known_ops[unit[0]].collective]
    return [*filter(None, [together]), *([unit] for unit in units if unit not in together)]


@contextmanager
def _in_parallel(plan: Plan, units: Sequence[Unit], jobs: int) -> _Started:
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, context, _start_worker, (plan,)) as pool:
        try:
            preflight = pool.submit(_preflight).result()
            learnt = preflight.helpers, preflight.precision
            futures = [pool.submit(_run_units, each, *learnt) for each in _shares(plan, units)]
            yield preflight, (pair for each in as_completed(futures) for pair in each.result())
        finally:
            for process in set(multiprocessing.active_children()) - others:
                process.terminate()


def gather(
    plan: Plan,
    preflight: Preflight | None,
    units: Sequence[UnitResults],
    stopped: str | None = None,
) -> Run:
    selection, backend = plan.selection, plan.backend
    results = [result for unit in units for result in unit.results]
    if preflight:
        results[:0] = _broken_helpers(plan, preflight, results)
    partial = {each for unit in units for each in unit.partial} | _not_reached(plan)
    if stopped or selection.only is not None or selection.depth == "quick":
        partial |= {(n, op) for n, entry in enumerate(plan.entries) for op in entry.op or [""]}
    stale = find_unexpected_passes(results, plan.entries, partial, plan.layers)
    report = Report(backend.name, seed=selection.seed, depth=selection.depth, complete=not stopped)
    list_cases(report, results, plan)
    report.ops = op_summaries(results, backend.variant_name)
    ops = {**all_ops(), **selection.known_ops}
    report.families = {op: ops[op].family for op in dict.fromkeys(x.op for x in results)}
    report.calls = selection.calls.listed() if selection.calls else None
    for unit in units:
        for op in {result.op for result in unit.results}:
            report.seconds[op] = round(report.seconds.get(op, 0) + unit.seconds, 3)
    report.shard = selection.shard and "{}/{}".format(*selection.shard)
    report.versions = {"kernelgate": version("kernelgate")}
    report.kinds = list(selection.kinds or all_kinds()) if selection.only is None else None
    if preflight:
        declaration = preflight.declaration
        report.kernel_evidence = declaration.kernel_evidence or "cannot know"
        if preflight.registered is not None:
            report.kernels = registered_kernels(preflight.registered, results)
        views = preflight.helpers.views_left_out()
        report.versions |= ({"views": views} if views else {}) | declaration.versions
        report.fallback_detection = declaration.fallback_detection
        report.precision = dict(preflight.precision) or None
        relaxed = relaxations_for(plan.profile, declaration, preflight.precision)
        report.profile = "relaxed" if relaxed else "strict"
    return Run(report, results, stale, partial, stopped)


def _broken_helpers(plan: Plan, preflight: Preflight, results: Sequence[Result]) -> list[Result]:
    """The failed probes that the report lacks. One that cost a case is named, selected or not."""
    selection, listed = plan.selection, {result.id for result in results}
    if selection.only is not None or not preflight.results:
        return []
    selected = {op for op, kind in selection.units() if kind == "forward" and not selection.calls}
    missed = {
        (x.outcome.notes["without"], x.dtype) for x in results if "without" in x.outcome.notes
    }

    def is_wanted(probe: Result) -> bool:
        if probe.op in selected and (not selection.dtypes or probe.dtype in selection.dtypes):
            return selection.keeps(find_case(probe.id))
        return (probe.op, probe.dtype) in missed and probe.id not in selection.excluded

    return [probe for probe in preflight.results if probe.id not in listed and is_wanted(probe)]


def list_cases(report: Report, results: Sequence[Result], plan: Plan) -> None:
    calls = plan.selection.calls.source if plan.selection.calls else None
    report.cases = [case_result(x, plan.backend, plan.profile, calls) for x in results]


def _not_reached(plan: Plan) -> set[tuple[int, str]]:
    """An entry may expect its failure in a kind, or an op, that this run left out."""
    selection, found = plan.selection, set()
    for number, entry in enumerate(plan.entries):
        other_kinds = selection.kinds and not set(entry.kind or ["forward"]) <= set(selection.kinds)
        other_cases = bool(selection.calls) != entry.is_about_calls
        if other_kinds or other_cases or (selection.ops and not entry.op):
            found |= {(number, op) for op in entry.op or [""]}
    return found
