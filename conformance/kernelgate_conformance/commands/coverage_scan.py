"""Runs the suite on a backend, and reads its kernel registry, for `kernelgate coverage`."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.commands.compare import read_results
from kernelgate_conformance.commands.conform import Options, make_plan
from kernelgate_conformance.commands.coverage import (
    Coverage,
    Registry,
    compare_registries,
    coverage_of,
)
from kernelgate_conformance.device import registry
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.kernel_coverage import joined
from kernelgate_conformance.output.terminal import ProgressLine
from kernelgate_conformance.report import Report
from kernelgate_conformance.running import runner
from kernelgate_conformance.selection import split_names
from kernelgate_conformance.session import Session


def from_runs(variants: Sequence[str], **options: Any) -> list[Coverage]:
    names: Sequence[str | None] = split_names(variants) or [None]
    for name in names:  # a misspelt last variant is refused before the first one's run
        find_backend(options["backend"], options["python"], name)
    return [_scan(Options(variant=name, **options)) for name in names]


def from_reports(paths: Sequence[Path], backend: str | None, python: str | None) -> list[Coverage]:
    columns = [coverage_of(report) for report in _whole_runs(map(_read_report, paths))]
    if backend:
        matching = [column for column in columns if column.backend == backend]
        if not matching:
            raise SuiteError(f"none of the reports is of {backend}")
        with Session(find_backend(backend, python)) as session:
            matching[-1].registry = _registry(session)
    return columns


def _read_report(path: Path) -> Report:
    report = read_results(path)
    if not isinstance(report, Report):
        raise SuiteError(f"{path} holds timings, not a report of `kernelgate conform`")
    return report


def _whole_runs(reports: Iterable[Report]) -> list[Report]:
    """Joins the shards of each run. One that lacks a shard is incomplete."""
    runs: dict[object, list[Report]] = {}
    for number, report in enumerate(reports):
        settings = (report.backend, report.variant, report.seed, report.depth, _shard_count(report))
        key = (*settings, *report.versions.items()) if report.shard else number
        runs.setdefault(key, []).append(report)
    return [
        replace(
            parts[0],
            cases=[case for part in parts for case in part.cases],
            kernels=joined(part.kernels for part in parts),
            complete=all(part.complete for part in parts)
            and str(len({part.shard for part in parts})) == _shard_count(parts[0]),
        )
        for parts in runs.values()
    ]


def _shard_count(report: Report) -> str:
    return (report.shard or "1/1").partition("/")[2]


def _scan(options: Options) -> Coverage:
    backend = find_backend(options.backend, options.python, options.variant)
    plan = make_plan(options, backend)
    plan.selection.units()  # a misspelt op is refused before the framework is loaded
    with Session(backend, options.timeout) as session:
        kernels = _registry(session)
        run = runner.run(plan, options.jobs, ProgressLine(sys.stderr), session)
    if run.stopped:
        raise SuiteError(f"the run is incomplete: {run.stopped}")
    found = coverage_of(run.report)
    found.registry = kernels
    return found


def _registry(session: Session) -> Registry | None:
    listed = session.ask(f"{registry.__name__}.{registry.kernels.__name__}")
    return compare_registries(*listed) if listed else None
