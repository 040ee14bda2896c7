"""Whether one failure is worse than others in any measure: its kinds, its numbers, its sizes."""

import re
from collections.abc import Iterator, Sequence

from kernelgate_service.results.cases import MAX_MESSAGE, Detail
from kernelgate_service.results.signatures import numbers
from kernelgate_service.verdicts.facts import Failure, Size

_WRONG_VALUES = {"value", "special", "zero-sign", "property", "unstable", "memory"}
_STATEMENT = re.compile(r"^> +(\S.*)", re.MULTILINE)  # As pytest marks it.
# A few runs show only part of the range in which a number wanders, so this many widths of that
# range are allowed on either side of it.
_WIDTHS = 2
_FLAKE_FACTOR = 10  # A flake is seen too seldom to give a range, so only its magnitude counts.


def failure_of(detail: Detail) -> Failure:
    sizes = [
        Size(each["kind"], each["error_ulps"] or 0, each["wrong"] or 0)
        for each in detail.failures or ()
    ]
    sizes += [Size(f"report {n}", 0, k) for n, k in enumerate(detail.copies or (), 1) if k > 0]
    marked = _STATEMENT.search(detail.output)
    return Failure(
        exact=detail.exact,
        loose=detail.loose,
        error_ulps=detail.error_ulps,
        wrong_value=detail.failure in _WRONG_VALUES,
        numbers=_numbers(detail) if detail.error_ulps is None else (),
        sizes=tuple(sizes),
        statement="".join(marked[1].split())[:200] if marked else "",
    )


def _numbers(detail: Detail) -> tuple[float, ...]:
    found = numbers(detail.message)
    if len(detail.message) < MAX_MESSAGE:
        return found
    # What was cut from a long message shows only in its fingerprint.
    return (*found, int(detail.exact or "0", 16))


def alike(failure: Failure, others: Sequence[Failure]) -> list[Failure]:
    """Those that differ from it only in numbers."""
    return [
        other
        for other in others
        if other.loose == failure.loose and len({other.statement, failure.statement} - {""}) < 2
    ]


def no_worse(failure: Failure, others: Sequence[Failure]) -> bool:
    return bool(alike(failure, others)) and worsening(failure, others) is None


def worsening(failure: Failure, others: Sequence[Failure]) -> str | None:
    """How it is worse than all of `others` that are alike, as the end of a sentence."""
    return next(_worsenings(failure, alike(failure, others)), None)


def _worsenings(failure: Failure, others: Sequence[Failure]) -> Iterator[str]:
    if not others:
        return
    errors = [other.error_ulps or 0 for other in others]
    if (failure.error_ulps or 0) > _range(errors)[1]:
        yield f"the error has grown: {failure.error_ulps:.3g} ulps against {max(errors):.3g}"
    for size in failure.sizes if any(other.sizes for other in others) else ():
        there = [each for other in others for each in other.sizes if each.kind == size.kind]
        errors, counts = [each.error_ulps for each in there], [each.wrong for each in there]
        if not there:
            yield f"it now has a further failure ({size.kind})"
        elif size.error_ulps > _range(errors)[1]:
            yield f"the error has grown: {size.error_ulps:.3g} ulps against {max(errors):.3g}"
        elif size.wrong > _range(counts)[1]:
            yield f"more is wrong: {size.wrong:,} against {max(counts):,}"
    if any(other.exact == failure.exact for other in others):
        return
    columns = _columns(failure, others)
    # An older version's fingerprint left out some numbers, so only there may it differ alone.
    if columns is None or all(other.sizes and other.numbers == failure.numbers for other in others):
        yield "with other numbers"
    for value, seen in columns or ():
        low, high = _range(seen)
        if not low <= value <= high:
            nearest = min(seen, key=lambda each: abs(each - value))
            yield f"with other numbers: {_shown(value)} against {_shown(nearest)}"


def same_flake(failure: Failure, others: Sequence[Failure]) -> bool:
    """It is one of `others`, and of no other magnitude."""
    if not (others := alike(failure, others)):
        return False
    pairs = _columns(failure, others) or []
    pairs.append((failure.error_ulps or 0, [other.error_ulps or 0 for other in others]))
    for size in failure.sizes if any(other.sizes for other in others) else ():
        there = [each for other in others for each in other.sizes if each.kind == size.kind]
        if not there:
            return False
        pairs.append((size.wrong, [each.wrong for each in there]))
    return all(
        abs(value) <= _FLAKE_FACTOR * (max(map(abs, seen)) or 1)
        or not any(other.numbers or other.error_ulps or other.sizes for other in others)
        for value, seen in pairs
    )


def wanders(failures: Sequence[Failure]) -> bool:
    """Alike failures of the same code differ in their numbers."""
    measures = {(each.loose, each.numbers, each.error_ulps, each.sizes) for each in failures}
    return len(measures) > len({each.loose for each in failures})


def _columns(
    failure: Failure, others: Sequence[Failure]
) -> list[tuple[float, Sequence[float]]] | None:
    """Each of its numbers, with those in the same place of the others' messages."""
    rows = [other.numbers for other in others if len(other.numbers) == len(failure.numbers)]
    return [*zip(failure.numbers, zip(*rows, strict=True), strict=True)] if rows else None


def _range(seen: Sequence[float]) -> tuple[float, float]:
    low, high = min(seen), max(seen)
    return low - _WIDTHS * (high - low), high + _WIDTHS * (high - low)


def _shown(value: float) -> str:
    return f"{value:#x}" if isinstance(value, int) else f"{value:.10g}"
