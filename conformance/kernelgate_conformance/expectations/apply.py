"""Turns outcomes into statuses, given the expectations."""

from collections.abc import Sequence

from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.judge import Failure
from kernelgate_conformance.results import Result


def excuse(result: Result, entries: Sequence[Entry]) -> None:
    """A case is xfailed only if each kind of failure in it is excused."""
    unexcused: list[Failure] = []
    for failure in result.outcome.failures:
        naming = [n for n in result.entries if entries[n].names(failure) and not entries[n].skip]
        objections = {n: entries[n].objection(failure) for n in naming}
        excusing = [n for n in naming if objections[n] is None]
        result.excused_by += excusing
        if not excusing or failure.kind == "internal":
            unexcused.append(failure)
            if naming:
                failure.reason += f"; {objections[naming[0]] or 'this cannot be excused'}"
    result.unexcused = unexcused
    if result.outcome.failures and not unexcused:
        result.status = "xfailed"
        result.remark = entries[result.excused_by[0]].reason


def find_unexpected_passes(
    results: Sequence[Result], entries: Sequence[Entry], partial: set[tuple[int, str]]
) -> dict[int, list[str]]:
    """Marks the cases of each entry that expected a failure and saw none, op by op.

    `partial` holds each (entry, op) whose cases did not all run. Returns the ops, by entry.
    """
    groups: dict[tuple[int, str], list[Result]] = {}
    for result in results:
        for number in result.entries:
            groups.setdefault((number, result.op if entries[number].op else ""), []).append(result)
    stale: dict[int, list[str]] = {}
    for (number, op), group in groups.items():
        entry = entries[number]
        if entry.skip or entry.sometimes or entry.expired or (number, op) in partial:
            continue
        passed = [result for result in group if result.outcome.status == "passed"]
        if passed and not any(entry.names(f) for each in group for f in each.outcome.failures):
            stale.setdefault(number, []).append(op)
            for result in passed:
                result.status = "xpassed"
                result.remark = f"passed, but {entry.where} expects a failure: {entry.reason}"
    return stale
