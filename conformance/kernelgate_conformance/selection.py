"""Which cases a run includes."""

import contextlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kernelgate_conformance import catalog
from kernelgate_conformance.cases import Case, Kind
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.errors import SuiteError, unknown
from kernelgate_conformance.spec import Op

if TYPE_CHECKING:
    from kernelgate_conformance.calls.call_set import CallSet

#: An op's name and a kind's: the piece of work that one process takes at a time.
Unit = tuple[str, str]


@dataclass(frozen=True)
class Selection:
    """Empty `ops`, `dtypes` or `kinds` mean all. An op's name may also be a family's."""

    ops: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    kinds: Sequence[str] = ("forward",)
    seed: int = 0
    depth: str = "standard"
    #: (i, n), counting from 1.
    shard: tuple[int, int] | None = None
    #: The shard that takes each op whole. Other ops are spread by a hash.
    shard_plan: Mapping[str, int] = field(default_factory=dict)
    #: Case ids to run in place of the covering arrays' rows.
    only: Sequence[str] | None = None
    excluded: frozenset[str] = frozenset()
    #: Calls from outside, whose cases run in place of the suite's own.
    calls: "CallSet | None" = None

    def units(self) -> list[Unit]:
        for dtype in self.dtypes:
            if dtype not in EVERY:
                raise SuiteError(unknown("dtype", dtype, EVERY))
        kinds = [catalog.find_kind(name) for name in self.kinds or catalog.all_kinds()]
        units = [
            (name, kind.name)
            for name in self._op_names()
            for kind in kinds
            if self._has_cases(name, kind)
        ]
        if self.only is not None:
            return [unit for unit in units if unit in self._listed]
        if not units:
            raise SuiteError("no case has that combination of --ops, --dtypes and --kinds")
        return list(dict.fromkeys(units))

    def _has_cases(self, name: str, kind: Kind) -> bool:
        if self.calls:
            cases = self.calls.cases(name, kind.name, self.seed, self.depth)
            return self.only is not None or any(x.dtype in (self.dtypes or EVERY) for x in cases)
        op = catalog.find_op(name)
        return bool(kind.grids(op) and (not self.dtypes or {*self.dtypes} & {*kind.dtypes(op)}))

    def candidates(self, unit: Unit) -> list[Case]:
        """The unit's cases, before `keeps` narrows them."""
        if self.only is not None:
            return self._listed[unit]
        if self.calls:
            return self.calls.cases(*unit, self.seed, self.depth)
        return catalog.find_kind(unit[1]).cases(catalog.find_op(unit[0]), self.seed, self.depth)

    def keeps(self, case: Case) -> bool:
        if (self.dtypes and case.dtype not in self.dtypes) or case.id in self.excluded:
            return False
        if self.shard is None:
            return True
        index, count = self.shard
        if 1 <= self.shard_plan.get(case.op.name, 0) <= count:
            return self.shard_plan[case.op.name] == index
        # A shard takes an op's whole dtype, so that no two shards compile the same kernel.
        return zlib.crc32(f"{case.op.name}/{case.dtype}".encode()) % count == index - 1

    def cases(self) -> list[Case]:
        return [case for unit in self.units() for case in self.candidates(unit) if self.keeps(case)]

    @cached_property
    def _listed(self) -> dict[Unit, list[Case]]:
        listed: dict[Unit, list[Case]] = {}
        for case_id in dict.fromkeys(self.only or ()):
            with contextlib.suppress(SuiteError):  # see unknown_ids()
                case = (self.calls or catalog).find_case(case_id)
                listed.setdefault((case.op.name, case.kind.name), []).append(case)
        return listed

    def unknown_ids(self) -> list[str]:
        """Those are left out, not refused: another version of the suite may have made the list."""
        known = {case.id for cases in self._listed.values() for case in cases}
        return [case_id for case_id in self.only or () if case_id not in known]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_listed"}

    @property
    def known_ops(self) -> Mapping[str, Op]:
        return self.calls.ops if self.calls else catalog.all_ops()

    def _op_names(self) -> list[str]:
        ops = self.known_ops
        names: list[str] = []
        for name in self.ops:
            family = [op.name for op in ops.values() if op.family == name]
            if not (family or name in ops):
                raise SuiteError(unknown("op", name, ops))
            names += [name] if name in ops else family
        return list(dict.fromkeys(names or ops))


def parse_shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    numbers = [int(x) for x in (index, count) if x.isascii() and x.isdigit() and len(x) < 7]
    if len(numbers) != 2 or not 1 <= numbers[0] <= numbers[1]:
        raise SuiteError(f"--shard is i/n with i from 1 to n, such as 1/4, not {text!r}")
    return numbers[0], numbers[1]


def parse_shard_plan(text: str) -> dict[str, int]:
    with contextlib.suppress(ValueError):
        plan = json.loads(text or "{}")
        if isinstance(plan, dict) and all(type(each) is int for each in plan.values()):
            return plan
    raise SuiteError('KERNELGATE_SHARD_PLAN must be JSON such as {"matmul": 1, "sum": 2}')


def split_names(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.strip() for text in texts for name in text.split(",") if name.strip())


def read_text(path: Path) -> str:
    """Reads a file that a person may have saved on any system."""
    try:
        raw = path.read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SuiteError(f"could not read {path}: {error}") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_ids(path: Path) -> list[str]:
    lines = (line.strip() for line in read_text(path).splitlines())
    return [line for line in lines if line and not line.startswith("#")]
