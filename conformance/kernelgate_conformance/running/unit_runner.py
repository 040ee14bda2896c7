"""Runs one op's cases of one kind on a device."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.cases import Case
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.device import registry
from kernelgate_conformance.device.messages import Declaration
from kernelgate_conformance.device.wire import keep_freed_memory
from kernelgate_conformance.expectations.apply import excuse, reason_to_skip
from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.judge import Outcome
from kernelgate_conformance.judging.shrink import shrink
from kernelgate_conformance.running import precision, result_cache
from kernelgate_conformance.running.batch_runner import BatchRunner
from kernelgate_conformance.running.cache import Cache
from kernelgate_conformance.running.helpers import Helpers
from kernelgate_conformance.running.results import Result
from kernelgate_conformance.running.second_opinions import FrameworkCpu, comparison
from kernelgate_conformance.selection import Selection, Unit
from kernelgate_conformance.session import DEFAULT_TIMEOUT, Session

# After this many, the rest of the op is skipped: each costs the whole time limit.
_MOST_HANGS = 10
_NOT_AGAIN = "\nIt did not crash a second time, so an earlier call may have damaged the process."


@dataclass(frozen=True)
class Plan:
    backend: Backend
    selection: Selection = field(default_factory=Selection)
    entries: Sequence[Entry] = ()
    #: "strict" or "relaxed"; by default, what the backend declares.
    profile: str | None = None
    against: Backend | None = None
    timeout: float = DEFAULT_TIMEOUT
    #: 2 if a second file of expectations tightens the first.
    layers: int = 1
    cache: Cache | None = None
    #: Whether to look for the smallest call that shows each failure.
    shrinks: bool = True


@dataclass
class Preflight:
    """What is learnt about the device once, before any op runs."""

    declaration: Declaration
    #: The dtypes of the device's own kernels, or None if it cannot say which of them ran.
    registered: dict[str, list[str]] | None
    helpers: Helpers
    #: Those of the probes that failed.
    results: list[Result]
    precision: Mapping[str, str]


@dataclass
class UnitResults:
    results: list[Result]
    #: Each (entry's number, op) that matches a case which did not run as its id says.
    partial: set[tuple[int, str]]
    seconds: float


class UnitRunner:
    def __init__(self, plan: Plan, session: Session | None = None) -> None:
        keep_freed_memory()
        self.plan = plan
        self.session = session or Session(plan.backend, plan.timeout)
        self.second = plan.against and Session(plan.against, plan.timeout)
        self._cpu = FrameworkCpu(plan.backend, plan.profile, plan.timeout)
        self._batches = BatchRunner(self.session, plan.profile, plan.cache)

    def close(self) -> None:
        self.session.close()
        self._cpu.close()
        if self.plan.selection.calls:
            self.plan.selection.calls.close()
        if self.second:
            self.second.close()

    def preflight(self) -> Preflight:
        if self.second:
            _ = self.second.declaration  # an absent device is an error even if nothing fails
        entries, layers, helpers = self.plan.entries, self.plan.layers, self._batches.helpers
        self._batches.probe_helpers(
            lambda case: reason_to_skip([x for x in entries if x.matches(case)], layers)
        )
        failed = [find_case(case_id) for case_id, _ in helpers.broken.values()]
        results = [
            self._result(case, helpers.broken[case.op.name, case.dtype][1]) for case in failed
        ]
        for case, result in zip(failed, results, strict=True):
            self._ask_others(case, result)
        registered = self.session.call(registry.own_kernels)
        # An op that an expectation says not to run may hang the card.
        wanted = {op for op, _ in self.plan.selection.units()} & set(precision.OPS)
        unsafe = any(x.skip and x.concerns(op, "forward") for x in entries for op in precision.OPS)
        self._batches.probe_precision(bool(wanted) and not unsafe)
        measured = self._batches.precision
        return Preflight(self.session.declaration, registered, helpers, results, measured)

    def adopt(self, helpers: Helpers, measured: Mapping[str, str]) -> None:
        """Takes what another process's preflight found."""
        self._batches.helpers, self._batches.precision = helpers, measured

    def run_unit(self, unit: Unit) -> UnitResults:
        selection, entries = self.plan.selection, self.plan.entries
        _, started = self.session.declaration, time.monotonic()
        candidates = result_cache.candidates(self.plan.cache, selection, unit)
        results = self.run_cases([case for case in candidates if selection.keeps(case)])
        whole = {result.id for result in results if "without" not in result.outcome.notes}
        left_out = [case for case in candidates if case.id not in whole]
        partial = {
            (number, unit[0] if entry.op else "")
            for number, entry in enumerate(entries)
            if entry.concerns(*unit) and any(map(entry.matches, left_out))
        }
        return UnitResults(results, partial, time.monotonic() - started)

    def run_cases(self, cases: Sequence[Case]) -> list[Result]:
        """The cases are all of one op and kind."""
        unit = (cases[0].op.name, cases[0].kind.name) if cases else ("", "")
        entries = self.plan.entries
        concerned = [number for number, entry in enumerate(entries) if entry.concerns(*unit)]
        skips = [entries[number] for number in concerned if entries[number].skip]
        outcomes = {
            case.id: Outcome("skipped", reason=reason)
            for case in cases
            if (reason := reason_to_skip([x for x in skips if x.matches(case)], self.plan.layers))
        }
        hangs = 0
        for case, outcome in self._batches.judged([c for c in cases if c.id not in outcomes]):
            outcomes[case.id] = outcome
            hangs += outcome.status == "timeout"
            if hangs == _MOST_HANGS:
                break
        hung = Outcome("skipped", reason=f"this op hung {hangs} times")
        results = [self._result(case, outcomes.get(case.id, hung), concerned) for case in cases]
        failing = [(c, r) for c, r in zip(cases, results, strict=True) if r.unexcused]
        for case, result in failing:
            self._ask_others(case, result)
        if self.plan.shrinks:
            self._shrink(failing)
        return results

    def _result(self, case: Case, outcome: Outcome, among: Sequence[int] | None = None) -> Result:
        entries = self.plan.entries
        result = Result(
            case.id, case.op.name, case.kind.name, case.dtype, case.classes, outcome, outcome.status
        )
        numbers = range(len(entries)) if among is None else among
        result.entries = [number for number in numbers if entries[number].matches(case)]
        excuse(result, entries, self.plan.layers)
        return result

    def _ask_others(self, case: Case, result: Result) -> None:
        if not result.unexcused:
            return
        self._cpu.label(case, result.unexcused)
        failure = result.unexcused[0]
        if self.second and failure.kind != "internal":
            ((_, outcome),) = BatchRunner(self.second, self.plan.profile).judged([case])
            said = comparison(self.second.backend.name, failure, outcome)
            result.outcome.notes["against"] = said
            failure.reason += f"; {said}"

    def _shrink(self, failing: list[tuple[Case, Result]]) -> None:
        """The worst case of each kind of failure."""
        seen = set()
        for case, result in sorted(failing, key=lambda x: -(x[1].unexcused[0].error_ulps or 0)):
            failure = result.unexcused[0]
            cause = failure.kind, failure.framework_defect
            if cause in seen or failure.kind in ("timeout", "internal") or case.op.collective:
                continue
            seen.add(cause)
            trial = self._batches.trial(case)
            if failure.kind == "crash":
                (response,) = self.session.run([trial.request])
                failure.reason += "" if response.status == "crashed" else _NOT_AGAIN
            elif "max_wrong" not in result.limits:
                beyond = result.limits.get("max_ulps")
                smallest = shrink(trial, failure, self.session.run, beyond)[1]
                result.outcome.notes["smallest"] = smallest.reason
