"""Runs one op's cases of one kind on a device."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.messages import Declaration
from kernelgate_conformance.device.wire import keep_freed_memory
from kernelgate_conformance.expectations.apply import excuse, reason_to_skip
from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.judge import Failure, Outcome, Trial
from kernelgate_conformance.judging.shrink import shrink
from kernelgate_conformance.running import result_cache
from kernelgate_conformance.running.batch_runner import BatchRunner
from kernelgate_conformance.running.cache import Cache
from kernelgate_conformance.running.results import Result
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


@dataclass
class UnitResults:
    declaration: Declaration
    results: list[Result]
    #: Each (entry's number, op) that matches a case which the selection left out.
    partial: set[tuple[int, str]]
    seconds: float


class UnitRunner:
    def __init__(self, plan: Plan, session: Session | None = None) -> None:
        keep_freed_memory()
        self.plan = plan
        self.session = session or Session(plan.backend, plan.timeout)
        self.second = plan.against and Session(plan.against, plan.timeout)
        self._batches = BatchRunner(self.session, plan.profile, plan.cache)

    def close(self) -> None:
        self.session.close()
        if self.second:
            self.second.close()

    def run_unit(self, unit: Unit) -> UnitResults:
        selection, entries = self.plan.selection, self.plan.entries
        declaration, started = self.session.declaration, time.monotonic()
        candidates = result_cache.candidates(self.plan.cache, selection, unit)
        left_out = [case for case in candidates if not selection.keeps(case)]
        partial = {
            (number, unit[0] if entry.op else "")
            for number, entry in enumerate(entries)
            if entry.concerns(*unit) and any(map(entry.matches, left_out))
        }
        results = self.run_cases([case for case in candidates if selection.keeps(case)])
        return UnitResults(declaration, results, partial, time.monotonic() - started)

    def run_cases(self, cases: Sequence[Case]) -> list[Result]:
        """The cases are all of one op and kind."""
        entries = self.plan.entries
        unit = (cases[0].op.name, cases[0].kind.name) if cases else ("", "")
        concerned = [number for number, entry in enumerate(entries) if entry.concerns(*unit)]
        if self.second:
            _ = self.second.declaration  # an absent device is an error even if nothing fails
        matched = {c.id: [n for n in concerned if entries[n].matches(c)] for c in cases}
        outcomes = {
            case.id: Outcome("skipped", reason=reason)
            for case in cases
            if (reason := reason_to_skip([entries[n] for n in matched[case.id]], self.plan.layers))
        }
        hangs = 0
        for case, outcome in self._batches.judged([c for c in cases if c.id not in outcomes]):
            outcomes[case.id] = outcome
            hangs += outcome.status == "timeout"
            if hangs == _MOST_HANGS:
                break
        results = []
        for case in cases:
            outcome = outcomes.get(case.id) or Outcome(
                "skipped", reason=f"this op hung {hangs} times"
            )
            result = Result(case.id, *unit, case.dtype, case.classes, outcome, outcome.status)
            result.entries = matched[case.id]
            excuse(result, entries, self.plan.layers)
            results.append(result)
        self._explain([(c, r) for c, r in zip(cases, results, strict=True) if r.unexcused])
        return results

    def _explain(self, failing: list[tuple[Case, Result]]) -> None:
        """Shrinks one case for each kind of failure, and asks the second backend about all."""
        explained = {"timeout", "internal"}
        for case, result in sorted(failing, key=lambda x: -(x[1].unexcused[0].error_ulps or 0)):
            failure, notes = result.unexcused[0], result.outcome.notes
            if failure.kind not in explained:
                explained.add(failure.kind)
                trial = self._batches.requested(case)
                if failure.kind != "crash":
                    notes["smallest"] = shrink(trial, failure, self.session.run)[1].reason
                elif not self._crashes_again(trial):
                    failure.reason += _NOT_AGAIN
            if self.second and failure.kind != "internal":
                notes["against"] = self._second_opinion(case, failure, self.second)
                failure.reason += f"; {notes['against']}"

    def _crashes_again(self, trial: Trial) -> bool:
        (response,) = self.session.run([trial.request])
        return response.status == "crashed"

    def _second_opinion(self, case: Case, failure: Failure, second: Session) -> str:
        ((_, outcome),) = BatchRunner(second, self.plan.profile).judged([case])
        name = second.backend.name
        if outcome.status == "passed":
            return f"only this device: {name} passes"
        if any(other.kind == failure.kind for other in outcome.failures):
            return f"the {name} kernel does this too"
        if outcome.failures:
            return f"{name} fails in another way ({outcome.failures[0].kind})"
        return f"{name} cannot say ({outcome.status})"
