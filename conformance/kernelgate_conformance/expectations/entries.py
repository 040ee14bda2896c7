"""One entry of an expectations file, and what it matches."""

import base64
import datetime
import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelgate_conformance.cases import Case
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.judge import Failure

#: The classes of a call from outside: which call it is, and how it was varied.
CALL_AXES = frozenset({"args", "vary"})


def fingerprint(case_id: str) -> str:
    """Six characters that stand for a case in an entry's `cases`."""
    return base64.b32encode(hashlib.sha256(case_id.encode()).digest()).decode()[:6].lower()


@dataclass(frozen=True)
class WrongCap:
    """How many of a case's output elements may be wrong: a number plus a share of them."""

    count: int = 0
    percent: float = 0.0

    def of(self, elements: int) -> int:
        return self.count + math.floor(self.percent * elements / 100)

    def __str__(self) -> str:
        parts = [str(self.count)] * bool(self.count) + [f"{self.percent:g}%"] * bool(self.percent)
        return " + ".join(parts) or "0"


@dataclass(frozen=True)
class Entry:
    """An empty tuple matches anything."""

    path: Path
    line: int
    reason: str
    op: tuple[str, ...] = ()
    dtype: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    variant: tuple[str, ...] = ()
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    failure: tuple[str, ...] = ()
    skip: bool = False
    #: The failure depends on the seed or the machine, so a clean run is no surprise.
    sometimes: bool = False
    max_ulps: float | None = None
    link: str | None = None
    expires: datetime.date | None = None
    #: 1 for an entry of the file given to --tightened-by.
    layer: int = 0
    max_wrong: WrongCap | None = None
    #: The seeds of the run that wrote it. On any other, a clean run is no surprise.
    seed: tuple[int, ...] = ()
    #: On those seeds, the fingerprints of the only cases that match. None for no such limit.
    cases: frozenset[str] | None = None

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def expired(self) -> bool:
        today = datetime.datetime.now(datetime.UTC).date()
        return self.expires is not None and self.expires < today

    @property
    def is_about_calls(self) -> bool:
        """Whether it names classes that only the cases of `--calls` have."""
        return bool(self.classes.keys() & CALL_AXES)

    def concerns(self, op: str, kind: str) -> bool:
        return (not self.op or op in self.op) and (not self.kind or kind in self.kind)

    def matches(self, case: Case) -> bool:
        return (
            self.concerns(case.op.name, case.kind.name)
            and (not self.dtype or case.dtype in self.dtype)
            and all(case.classes.get(axis) in labels for axis, labels in self.classes.items())
            and (
                self.cases is None
                or case.seed not in self.seed
                or fingerprint(case.id) in self.cases
            )
        )

    def names(self, failure: Failure) -> bool:
        return failure.kind != "internal" and (not self.failure or failure.kind in self.failure)

    def objection(self, failure: Failure) -> str | None:
        """Why this entry, which names the failure, still does not excuse it."""
        if self.expired:
            return f"the expectation at {self.where} expired on {self.expires}"
        if not (passed := self.ceiling_passed(failure)):
            return None
        if passed[0] == "max_ulps":
            return f"worse than the ceiling of {self.max_ulps:g} ulps at {self.where}"
        return f"more wrong elements than the {self.max_wrong} allowed at {self.where}"

    def ceiling_passed(self, failure: Failure) -> tuple[str, float] | None:
        """Its key and its value. A failure with no size passes any, unless `failure` names it."""
        most_wrong = self.max_wrong.of(failure.elements or 0) if self.max_wrong else None
        for key, size, ceiling in (
            ("max_ulps", failure.error_ulps, self.max_ulps),
            ("max_wrong", failure.wrong, most_wrong),
        ):
            if ceiling is not None and (
                failure.kind not in self.failure if size is None else size > ceiling
            ):
                return key, ceiling
        return None

    @property
    def excuses_everything(self) -> bool:
        """Whether its ops could give any numbers at all, in its dtypes, and stay green."""
        if self.classes or self.cases is not None or self.expired:
            return False
        if self.skip:
            return not (self.op or self.dtype or self.kind or self.variant)
        no_digit = max(map(no_right_digit, self.dtype or ["float32"]))
        return (
            (not self.failure or "value" in self.failure)
            and (self.max_ulps is None or self.max_ulps >= no_digit)
            and (self.max_wrong is None or self.max_wrong.percent >= 100)
        )


def no_right_digit(dtype: str) -> float:
    """The error, in ulps, from which a number is simply wrong, and its size says no more."""
    return 2.0 ** ((DTYPES[dtype].precision or 12) - 2)
