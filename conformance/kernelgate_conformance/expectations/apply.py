"""Turns outcomes into statuses, given the expectations.

With `--tightened-by` there are two layers of entries, and whatever one layer says of a case
holds only if the other says it too.
"""

from collections.abc import Sequence

from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.judge import Failure
from kernelgate_conformance.running.results import Result


def reason_to_skip(matching: Sequence[Entry], layers: int) -> str | None:
    skips = [entry for entry in matching if entry.skip and not entry.expired]
    return skips[0].reason if len({entry.layer for entry in skips}) == layers else None


def excuse(result: Result, entries: Sequence[Entry], layers: int = 1) -> None:
    """A case is xfailed only if each kind of failure in it is excused."""
    unexcused: list[Failure] = []
    for failure in result.outcome.failures:
        naming = [number for number in result.entries if entries[number].names(failure)]
        objections = {number: entries[number].objection(failure) for number in naming}
        excusing = [number for number in naming if objections[number] is None]
        result.excused_by += excusing
        if len({entries[number].layer for number in excusing}) < layers:
            unexcused.append(failure)
            if objection := next(filter(None, objections.values()), None):
                failure.reason += f"; {objection}"
            if len(unexcused) == 1 and failure.error_ulps is not None:
                passed = (
                    entries[n].ceiling_passed(failure) for n in naming if not entries[n].expired
                )
                result.limits = dict(sorted(filter(None, passed))[-1:])
    result.unexcused = unexcused
    if result.outcome.failures and not unexcused:
        result.status = "xfailed"
        result.remark = entries[result.excused_by[0]].reason


def find_unexpected_passes(
    results: Sequence[Result],
    entries: Sequence[Entry],
    partial: set[tuple[int, str]],
    layers: int = 1,
) -> dict[int, list[str]]:
    """Marks the cases of each entry that expected a failure and saw none, op by op.

    `partial` holds each (entry, op) whose cases did not all run. Returns the ops, by entry.
    """
    groups: dict[tuple[int, str], list[Result]] = {}
    for result in results:
        for number in (
            n for n in result.entries if result.seed in (entries[n].seed or [result.seed])
        ):
            groups.setdefault((number, result.op if entries[number].op else ""), []).append(result)
    stale: dict[int, list[str]] = {}
    surprised: dict[str, dict[int, Entry]] = {}
    for (number, op), group in groups.items():
        entry = entries[number]
        if entry.skip or entry.sometimes or entry.expired or (number, op) in partial:
            continue
        passed = [result for result in group if result.outcome.status == "passed"]
        if passed and not any(entry.names(f) for each in group for f in each.outcome.failures):
            stale.setdefault(number, []).append(op)
            for result in passed:
                surprised.setdefault(result.id, {})[entry.layer] = entry
    for result in results:
        if len(surprised.get(result.id, ())) == layers:
            entry = surprised[result.id][0]
            result.status = "xpassed"
            result.remark = f"passed, but {entry.where} expects a failure: {entry.reason}"
    return stale
