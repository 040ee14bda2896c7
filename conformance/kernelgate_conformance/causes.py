"""Groups failing cases by their likely cause. Imports only the standard library."""

from collections.abc import Iterable
from dataclasses import dataclass

from kernelgate_conformance.report import FAILURES, UNEXPECTED, CaseResult

_OPS_NAMED = 4


@dataclass
class Cause:
    failure: str
    cases: list[CaseResult]

    @property
    def ops(self) -> list[str]:
        """One, unless several crash in one function. A kind other than forward follows its op."""
        named = (x.op if x.kind == "forward" else f"{x.op} {x.kind}" for x in self.cases)
        return list(dict.fromkeys(named))

    @property
    def framework_defect(self) -> str | None:
        return self.cases[0].framework_defect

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
        ops, frame = self.ops, self.cases[0].frame
        named = ", ".join(ops[:_OPS_NAMED]) + (
            f" and {len(ops) - _OPS_NAMED} more" * (len(ops) > _OPS_NAMED)
        )
        failure = f"{self.failure} in {frame}" if frame else self.failure
        count = f"{len(self.cases)} case{'s' * (len(self.cases) != 1)}"
        return f"{named}: {failure}, {count} [{self.shared}]"


def classes_of(case_id: str) -> dict[str, str]:
    pairs = case_id.partition("@")[0].rpartition("/")[2].split(",")
    return {axis: label for axis, _, label in (pair.partition("=") for pair in pairs) if label}


def causes(cases: Iterable[CaseResult], statuses: Iterable[str] = UNEXPECTED) -> list[Cause]:
    """Worst first: by kind of failure, then by the size of the error. The framework's come last."""
    groups: dict[tuple[object, ...], Cause] = {}
    for case in cases:
        if case.status in statuses:
            failure = case.failure or "unexpected pass"
            key = (failure, case.framework_defect, case.frame or (case.op, case.kind))
            groups.setdefault(key, Cause(failure, [])).cases.append(case)
    rank = {name: index for index, name in enumerate(FAILURES)}
    return sorted(
        groups.values(),
        key=lambda x: (
            bool(x.framework_defect),
            rank.get(x.failure, len(rank)),
            -x.worst_ulps,
            x.ops,
        ),
    )
