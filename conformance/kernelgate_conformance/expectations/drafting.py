"""Writes entries for new failures, each as narrow as the facts allow.

On the seed that was run, an entry matches exactly the cases that failed in its way. Its classes
and ceilings come from further seeds as well, so that it still fits when the values change.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kernelgate_conformance.expectations.entries import fingerprint, no_right_digit
from kernelgate_conformance.expectations.measuring import (
    FEW,
    Sighting,
    row_of,
    ulps_ceiling,
    wrong_cap,
)
from kernelgate_conformance.judge import Failure
from kernelgate_conformance.launching.child import without_stderr
from kernelgate_conformance.report import FAILURES
from kernelgate_conformance.running.results import Result

#: Errors further apart than this are different defects.
_SPAN = 256
#: The share of wrong elements from which a defect is no longer a matter of a few.
_WIDESPREAD = 0.1
#: A class is left out only if it would otherwise have shown the failure about this often.
_EVIDENCE = 5
#: What unwritten or overwritten memory shows as, by turns.
_ERRATIC = ("unstable", "value", "special", "zero-sign")
_REASON_CHARACTERS = 160


def draft(
    sightings: Sequence[Sighting], results: Sequence[Result], seeds: Sequence[int]
) -> Iterator[dict[str, Any]]:
    """One op and kind's entries. `results` are of every run, and `seeds` those of the first."""
    erratic = _erratic_rows(results, seeds)
    if loose := [each for each in sightings if each.row in erratic]:
        fields = _where(loose, results, seeds)
        kinds = {each.failure.kind for each in loose}
        kinds |= set(_ERRATIC) if kinds & set(_ERRATIC) else set()
        yield _entry(fields, {"failure": _kinds(kinds), "sometimes": True}, loose, seeds)
    for defect in _defects([each for each in sightings if each.row not in erratic], seeds):
        limits: dict[str, Any] = {"failure": _kinds(each.failure.kind for each in defect)}
        if _is_graded(defect[0]):
            limits["max_ulps"] = ulps_ceiling(defect)
        if defect[0].failure.wrong:
            cap = wrong_cap(defect)
            limits["max_wrong"] = str(cap) if cap.percent else cap.count
        yield _entry(_where(defect, results, seeds), limits, defect, seeds)


def _kinds(found: Iterable[str]) -> list[str]:
    return sorted(set(found), key=list(FAILURES).index)


def _erratic_rows(results: Iterable[Result], seeds: Sequence[int]) -> set[str]:
    """Those that do not fail the same way twice on the same inputs."""
    ways, found = defaultdict(set), set()
    for result in results:
        failures = result.outcome.failures
        if result.seed in seeds:
            ways[result.id].add(tuple((x.kind, x.wrong, x.error_ulps) for x in failures))
        if len(ways[result.id]) > 1 or any(x.kind == "unstable" for x in failures):
            found.add(row_of(result))
    return found


def _is_graded(sighting: Sighting) -> bool:
    """Whether the size of its error means anything."""
    error = sighting.failure.error_ulps or 0
    return sighting.failure.kind == "value" and error < no_right_digit(sighting.result.dtype)


def _defects(sightings: Iterable[Sighting], seeds: Sequence[int]) -> list[list[Sighting]]:
    """Splits failures that are unlike in kind, in whose they are, in size or in extent."""
    groups: dict[object, list[Sighting]] = {}
    for each in sightings:
        failure, dtype = each.failure, each.result.dtype if _is_graded(each) else None
        groups.setdefault((failure.kind, failure.framework_defect, dtype), []).append(each)
    found: list[list[Sighting]] = []
    for group in groups.values():
        for part in _founded(_by_size(group) if _is_graded(group[0]) else _by_extent(group), seeds):
            if alike := next((other for other in found if _are_one(part, other)), None):
                alike += part
            else:
                found.append(part)
    return found


def _by_size(group: list[Sighting]) -> Iterator[list[Sighting]]:
    while group:
        floor = max(each.failure.error_ulps or 0 for each in group) / _SPAN
        yield [each for each in group if (each.failure.error_ulps or 0) >= floor]
        group = [each for each in group if (each.failure.error_ulps or 0) < floor]


def _by_extent(group: list[Sighting]) -> list[list[Sighting]]:
    """A small output is mostly wrong with one wrong element, so it founds no group of its own."""
    widespread = {each.row for each in group if _is_widespread(each.failure)}
    parts = [[x for x in group if (x.row in widespread) == many] for many in (True, False)]
    founded = any((each.failure.wrong or 0) > FEW for each in parts[0])
    return list(filter(None, parts)) if founded else [group]


def _is_widespread(failure: Failure) -> bool:
    return (failure.wrong or 0) > _WIDESPREAD * (failure.elements or 1)


def _founded(parts: Iterable[list[Sighting]], seeds: Sequence[int]) -> list[list[Sighting]]:
    """Of parts that come worst first, one seen only on other seeds joins the one before it."""
    kept: list[list[Sighting]] = []
    for part in parts:
        if kept and not any(each.result.seed in seeds for each in part):
            kept[-1] += part
        else:
            kept.append(part)
    return kept


def _are_one(first: Sequence[Sighting], second: Sequence[Sighting]) -> bool:
    """Errors of one size in several dtypes, or several kinds of failure in the same cases."""
    one, other = first[0], second[0]
    if one.failure.framework_defect != other.failure.framework_defect:
        return False
    if _is_graded(one) and _is_graded(other):
        low, high = sorted(map(ulps_ceiling, (first, second)))
        return high <= 2 * low and one.result.dtype not in {x.result.dtype for x in second}
    return (
        not (_is_graded(one) or _is_graded(other))
        and bool(one.failure.wrong) == bool(other.failure.wrong)
        and {each.row for each in first} == {each.row for each in second}
    )


def _where(
    defect: Sequence[Sighting], results: Sequence[Result], seeds: Sequence[int]
) -> dict[str, Any]:
    dtypes = list(dict.fromkeys(each.result.dtype for each in defect))
    ran = [x for x in results if x.dtype in dtypes and x.outcome.status != "unsupported"]
    classes = _classes(defect, ran)
    failed = {each.result.id for each in defect if each.result.seed in seeds}
    matching = {x.id for x in ran if x.seed in seeds and _is_within(x, classes)}
    cases = None if matching == failed and failed else sorted(map(fingerprint, failed))
    return {"dtype": dtypes, "classes": classes, "cases": cases}


def _is_within(result: Result, classes: dict[str, list[str]]) -> bool:
    return all(result.classes.get(axis) in labels for axis, labels in classes.items())


def _classes(defect: Sequence[Sighting], ran: Sequence[Result]) -> dict[str, list[str]]:
    """Adds the axis that rules out most cases, for as long as that is more than chance."""
    seen = {each.result.id for each in defect}
    failing = {each.row: each.result for each in defect}
    always = all(result.id in seen for result in ran if row_of(result) in failing)
    rows = list({row_of(result): result for result in ran}.values())
    axes = {
        axis: list(dict.fromkeys(result.classes[axis] for result in failing.values()))
        for axis in defect[0].result.classes
        if all(axis in result.classes for result in failing.values())
    }
    if "args" in axes:  # which also marks the entry as one for calls
        return axes
    chosen: dict[str, list[str]] = {}
    while axes:
        within = {axis: [x for x in rows if x.classes.get(axis) in axes[axis]] for axis in axes}
        # Any labels hold the failures that they were read from, so one failure each says nothing.
        worth = {
            axis: (len(rows) - len(kept)) / len(kept) * (len(failing) - len(axes[axis]))
            for axis, kept in within.items()
        }
        best = min(axes, key=lambda x: (len(within[x]), len(axes[x])) if always else (-worth[x], 0))
        if len(within[best]) == len(rows) or not (always or worth[best] >= _EVIDENCE):
            break
        rows, chosen[best] = within[best], axes.pop(best)
    return chosen


def _entry(
    where: dict[str, Any], limits: dict[str, Any], defect: Sequence[Sighting], seeds: Sequence[int]
) -> dict[str, Any]:
    worst = max(defect, key=lambda x: (x.result.seed in seeds, x.failure.error_ulps or 0))
    result, failure = worst.result, worst.failure
    text = " ".join(without_stderr(failure.reason).split())
    if len(text) > _REASON_CHARACTERS:  # the call comes first, and what went wrong last
        text = f"{text[: _REASON_CHARACTERS // 2]} ... {text[-_REASON_CHARACTERS // 2 :]}"
    known = failure.framework_defect
    return {
        "op": result.op,
        "kind": result.kind,
        "dtype": where["dtype"],
        "classes": where["classes"] or None,
        **limits,
        "reason": f"The framework's. {known}" if known else f"Not yet explained: {text}",
        "seed": list(seeds),
        "cases": None if where["cases"] is None else " ".join(where["cases"]),
    }
