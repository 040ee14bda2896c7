"""One entry of an expectations file, and what it matches."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelgate_conformance.cases import Case
from kernelgate_conformance.judge import Failure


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

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def expired(self) -> bool:
        today = datetime.datetime.now(datetime.UTC).date()
        return self.expires is not None and self.expires < today

    def concerns(self, op: str, kind: str) -> bool:
        return (not self.op or op in self.op) and (not self.kind or kind in self.kind)

    def matches(self, case: Case) -> bool:
        return (
            self.concerns(case.op.name, case.kind.name)
            and (not self.dtype or case.dtype in self.dtype)
            and all(case.classes.get(axis) in labels for axis, labels in self.classes.items())
        )

    def names(self, failure: Failure) -> bool:
        return failure.kind != "internal" and (not self.failure or failure.kind in self.failure)

    def objection(self, failure: Failure) -> str | None:
        """Why this entry, which names the failure, still does not excuse it."""
        if self.expired:
            return f"the expectation at {self.where} expired on {self.expires}"
        if self.max_ulps is None:
            return None
        if failure.error_ulps is None and failure.kind in self.failure:
            return None
        if failure.error_ulps is None or failure.error_ulps > self.max_ulps:
            return f"worse than the ceiling of {self.max_ulps:g} ulps at {self.where}"
        return None
