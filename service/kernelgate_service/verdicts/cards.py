"""Whether failures follow one card. They can only point at it: a baseline run there decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_MANY = 5  # So many tests do not flake together by chance, so fewer rounds will do.


@dataclass(frozen=True)
class Round:
    card: str
    failed: frozenset[str]
    passed: frozenset[str]


@dataclass(frozen=True)
class Suspicion:
    card: str
    tests: frozenset[str]
    # Where those tests must run next. None: the card is shown to be bad.
    check: Literal["head here", "head elsewhere", "base here"] | None


def suspect_card(head: Sequence[Round], baseline: Sequence[Round]) -> Suspicion | None:
    """`baseline` are rounds of the base's code, which a pull request cannot influence."""
    for card in dict.fromkeys(each.card for each in head if each.failed):
        here = [each for each in head if each.card == card]
        others = [each for each in head if each.card != card]
        tests = frozenset(
            {name for each in here for name in each.failed}.intersection(
                name for each in others for name in each.passed
            ).difference(name for each in others for name in each.failed)
        )
        here, others = _running(here, tests), _running(others, tests)
        checks = _running([each for each in baseline if each.card == card], tests)
        if not tests or not all(each.failed & tests for each in (*here, *checks)):
            continue
        rounds = 2 if len(tests) >= _MANY else 4
        if len(here) < rounds:
            return Suspicion(card, tests, "head here")
        if len(others) < rounds - 1:
            return Suspicion(card, tests, "head elsewhere")
        return Suspicion(card, tests, "base here" if len(checks) < rounds else None)
    return None


def _running(rounds: Sequence[Round], tests: frozenset[str]) -> list[Round]:
    return [each for each in rounds if (each.failed | each.passed) & tests]
