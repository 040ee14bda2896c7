"""`kernelgate conform`, from its options to its reports."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelgate_conformance.backends import Backend, find_backend
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.expectations.measuring import run_again
from kernelgate_conformance.expectations.read import expectation_files, read_entries
from kernelgate_conformance.expectations.update import update_file
from kernelgate_conformance.output.html import write_html
from kernelgate_conformance.output.junit import write_junit
from kernelgate_conformance.output.terminal import ProgressLine, summary
from kernelgate_conformance.report import Report
from kernelgate_conformance.running import runner
from kernelgate_conformance.running.cache import open_cache
from kernelgate_conformance.running.runner import Run
from kernelgate_conformance.running.unit_runner import Plan
from kernelgate_conformance.selection import (
    Selection,
    parse_shard,
    parse_shard_plan,
    read_ids,
    split_names,
)
from kernelgate_conformance.session import DEFAULT_TIMEOUT, Session

if TYPE_CHECKING:
    from kernelgate_conformance.calls.call_set import CallSet


@dataclass(frozen=True)
class Options:
    backend: str
    python: str | None = None
    ops: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    kinds: Sequence[str] = ()
    depth: str = "standard"
    seed: int = 0
    variant: str | None = None
    profile: str | None = None
    against: str | None = None
    expectations: str | None = None
    tightened_by: Path | None = None
    update_expectations: bool = False
    shard: str | None = None
    cases_from: Path | None = None
    exclude_from: Path | None = None
    json_file: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    jobs: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    cache: bool = True
    calls: str | None = None


def make_plan(options: Options, backend: Backend, session: Session | None = None) -> Plan:
    for name in ("ops", "dtypes", "kinds"):
        if getattr(options, name) and not split_names(getattr(options, name)):
            raise SuiteError(f"--{name} names nothing")
    usual = ("forward", "gradient") if options.calls else ("forward",)
    kinds = split_names(options.kinds) or (() if options.cases_from else usual)
    selection = Selection(
        split_names(options.ops),
        split_names(options.dtypes),
        () if "all" in kinds else kinds,
        options.seed,
        options.depth,
        parse_shard(options.shard) if options.shard is not None else None,
        parse_shard_plan(os.environ.get("KERNELGATE_SHARD_PLAN", "")),
        read_ids(options.cases_from) if options.cases_from else None,
        frozenset(read_ids(options.exclude_from) if options.exclude_from else ()),
    )
    if options.calls is not None:
        selection = replace(
            selection, calls=calls_of(options.calls, backend, options.timeout, session)
        )
    against = find_backend(options.against, options.python) if options.against else None
    entries, layers = _entries(options, backend), 2 if options.tightened_by else 1
    cache = open_cache() if options.cache else None
    return Plan(
        backend, selection, entries, options.profile, against, options.timeout, layers, cache
    )


def calls_of(source: str, backend: Backend, timeout: float, session: Session | None) -> "CallSet":
    from kernelgate_conformance.calls.call_set import open_calls  # the usual run starts sooner

    with nullcontext(session) if session else Session(backend, timeout) as opened:
        return open_calls(source, backend, opened.declaration, timeout)


def _entries(options: Options, backend: Backend) -> list[Entry]:
    name, second = options.expectations, options.tightened_by
    files = [] if name is None else expectation_files(name, backend.framework)
    if options.update_expectations:
        if second or files != [Path(name or "")]:
            raise SuiteError("--update-expectations needs one --expectations FILE, and no other")
        _prepare(files[0])
        files = [file for file in files if file.exists()]
    entries = read_entries(files)
    if second and second.exists():
        tightening = read_entries(expectation_files(str(second), backend.framework))
        entries += [replace(entry, layer=1) for entry in tightening]
    variant = backend.variant_name or "default"
    return [entry for entry in entries if not entry.variant or variant in entry.variant]


def conform(options: Options) -> Report:
    """Prints the summary and writes the reports. A run that stops early raises after that."""
    started = time.monotonic()
    backend = find_backend(options.backend, options.python, options.variant)
    for path in (options.json_file, options.junit, options.html):
        _prepare(path)
    with Session(backend, options.timeout) as session, _terminate_as_interrupt(), _seldom_gc():
        plan = make_plan(options, backend, session)
        if unknown := plan.selection.unknown_ids():
            print(f"Ignoring {len(unknown)} unknown ids, such as {unknown[0]!r}", file=sys.stderr)
        run = runner.run(plan, options.jobs, ProgressLine(sys.stderr), session)
        if options.update_expectations and not run.stopped:
            _update(options, plan, run)
    _write(run.report, options)
    text, encoding = summary(run.report, time.monotonic() - started), sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
    if run.stopped:
        raise SuiteError(f"the run is incomplete: {run.stopped}")
    return run.report


def _update(options: Options, plan: Plan, run: Run) -> None:
    if any(result.outcome.failures for result in run.results):
        print("Running the ops that failed on other seeds, to fit the entries", file=sys.stderr)
    try:
        again = run_again(plan, run, options.jobs, ProgressLine(sys.stderr))
    except SuiteError as error:
        run.stopped = str(error)
        return
    run.stopped = again.stopped if again else None
    if not run.stopped:
        print(update_file(Path(options.expectations or ""), plan.entries, run, again))
        runner.list_cases(run.report, run.results, plan)


def _prepare(path: Path | None) -> None:
    """Finds out before the run, not after it, that a report cannot be written."""
    if path is None:
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SuiteError(f"cannot write {path}: {error}") from error
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise SuiteError(f"cannot write {path}: permission denied")


def _write(report: Report, options: Options) -> None:
    try:
        if options.json_file:
            report.write(options.json_file)
        if options.junit:
            write_junit(report, options.junit)
        if options.html:
            write_html(report, options.html)
    except OSError as error:
        raise SuiteError(f"could not write a report: {error}") from error


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _seldom_gc() -> Iterator[None]:
    """Results pile up and hold no cycles, so the usual collections walk them again for nothing."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
