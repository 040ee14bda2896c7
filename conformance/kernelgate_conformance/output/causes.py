"""Groups failing cases by their likely cause."""

from collections.abc import Iterable
from dataclasses import dataclass

from kernelgate_conformance.report import FAILURES, UNEXPECTED, CaseResult


@dataclass
class Cause:
    op: str
    kind: str
    failure: str
    cases: list[CaseResult]

    @property
    def worst_ulps(self) -> float:
        return max(case.error_ulps or 0 for case in self.cases)

    @property
    def example(self) -> CaseResult:
        return max(self.cases, key=lambda c: ("smallest" in (c.notes or {}), c.error_ulps or 0))

    @property
    def smallest(self) -> str:
        notes = self.example.notes or {}
        if "smallest" not in notes:
            return self.example.reason or ""
        return "; ".join(notes[key] for key in ("smallest", "against") if key in notes)

    @property
    def shared(self) -> str:
        """The dtypes, and the classes that the cases have in common."""
        rows = [classes_of(case.id) for case in self.cases]
        words = [",".join(dict.fromkeys(case.dtype for case in self.cases))]
        for axis in rows[0]:
            labels = list(dict.fromkeys(row.get(axis, "") for row in rows))
            informative = "" not in labels and {*labels} != {"true", "false"}
            if informative and len(labels) <= min(3, max(1, len(rows) // 3)):
                words.append(f"{axis}={'|'.join(labels)}")
        return " ".join(words)

    @property
    def title(self) -> str:
        kind = "" if self.kind == "forward" else f" {self.kind}"
        count = f"{len(self.cases)} case{'s' * (len(self.cases) != 1)}"
        return f"{self.op}{kind}: {self.failure}, {count} [{self.shared}]"


def classes_of(case_id: str) -> dict[str, str]:
    pairs = case_id.partition("@")[0].rpartition("/")[2].split(",")
    return {axis: label for axis, _, label in (pair.partition("=") for pair in pairs) if label}


def causes(cases: Iterable[CaseResult], statuses: Iterable[str] = UNEXPECTED) -> list[Cause]:
    """Worst first: by kind of failure, then by the size of the error."""
    groups: dict[tuple[str, str, str], list[CaseResult]] = {}
    for case in cases:
        if case.status in statuses:
            key = (case.op, case.kind, case.failure or "unexpected pass")
            groups.setdefault(key, []).append(case)
    rank = {name: index for index, name in enumerate(FAILURES)}
    found = [Cause(*key, group) for key, group in groups.items()]
    return sorted(found, key=lambda x: (rank.get(x.failure, len(rank)), -x.worst_ulps, x.op))
