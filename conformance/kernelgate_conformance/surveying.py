"""Runs the suite on a backend, and reads its kernel registry, for `kernelgate coverage`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernelgate_conformance import runner
from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.comparing import read_results
from kernelgate_conformance.conform import Options, make_plan
from kernelgate_conformance.coverage import Coverage, Registry, compare_registries, coverage_of
from kernelgate_conformance.device import registry
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.output.terminal import ProgressLine
from kernelgate_conformance.report import Report
from kernelgate_conformance.selection import split_names
from kernelgate_conformance.session import Session


def from_runs(variants: Sequence[str], **options: Any) -> list[Coverage]:
    names: Sequence[str | None] = split_names(variants) or [None]
    for name in names:  # a misspelt last variant is refused before the first one's run
        find_backend(options["backend"], options["python"], name)
    return [_survey(Options(variant=name, **options)) for name in names]


def from_reports(paths: Sequence[Path], backend: str | None, python: str | None) -> list[Coverage]:
    columns = []
    for path in paths:
        report = read_results(path)
        if not isinstance(report, Report):
            raise SuiteError(f"{path} holds timings, not a report of `kernelgate conform`")
        columns.append(coverage_of(report))
    if backend:
        matching = [column for column in columns if column.backend == backend]
        if not matching:
            raise SuiteError(f"none of the reports is of {backend}")
        with Session(find_backend(backend, python)) as session:
            matching[-1].registry = _registry(session)
    return columns


def _survey(options: Options) -> Coverage:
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
