"""The axes along which an op's inputs vary."""

import copy
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from operator import getitem
from typing import Any, Self

from kernelgate_conformance.device.messages import leaves
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.inputs.covering import Level, Row, covering_rows
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.values import applies

Build = Callable[[Draw], Call]
Levels = Mapping[str, Any] | Iterable[Any]
#: A dtype, and a label on each axis.
Labels = tuple[str, dict[str, str]]

LAYOUTS = ("contiguous", "transposed", "sliced", "stepped", "reversed", "expanded", "channels-last")
#: "after" runs straight after calls that differ only slightly, to catch a cache's short key.
FORMS = ("plain", "inplace", "out", "after")

THIN = re.compile(r"(^|-)(0d|empty|one|few)(-|$)")
_LABEL = re.compile(r"[\w.+:-]+", re.ASCII)


def label_of(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "x".join(map(label_of, value)) or "0d"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


class Grid:
    """Cases that cover every pair of levels of the axes, and of each axis with the dtypes.

    An axis is a list of values, or a dict from label to value. `values`, `layout` and `call`
    take effect by themselves; `build` reads the others from its Draw.
    """

    def __init__(
        self,
        build: Build,
        *,
        where: Callable[[dict[str, Any]], bool] | None = None,
        dtypes: Sequence[str] | None = None,
        full: bool = False,
        depth: str = "quick",
        **axes: Levels,
    ) -> None:
        """`where` sees a row's values and its "dtype". `dtypes` narrows the op's. `full` takes
        every combination. `depth` is the least depth at which the grid runs."""
        self.build, self.where, self.dtypes, self.full, self.depth = (
            build,
            where,
            dtypes,
            full,
            depth,
        )
        self.axes = {name: _labelled(name, levels) for name, levels in axes.items()}

    def but(self, **axes: Levels | None) -> Self:
        """A copy with some axes replaced, or dropped by None."""
        other = copy.copy(self)
        merged = {**self.axes, **axes}
        other.axes = {name: _labelled(name, x) for name, x in merged.items() if x is not None}
        return other

    def values_of(self, classes: Mapping[str, str]) -> dict[str, Any]:
        return {name: levels[classes[name]] for name, levels in self.axes.items()}

    def allows(self, dtype: str, classes: Mapping[str, str]) -> bool:
        if classes.keys() != self.axes.keys() or dtype not in (
            EVERY if self.dtypes is None else self.dtypes
        ):
            return False
        if any(label not in self.axes[name] for name, label in classes.items()):
            return False
        row = self.values_of(classes)
        if "values" in row and not applies(row["values"], dtype):
            return False
        return self.where is None or self.where({**row, "dtype": dtype})

    def rows(self, dtypes: Sequence[str]) -> list[Labels]:
        """(dtype, classes) for each case. They do not depend on the seed."""
        return self._covering([x for x in dtypes if self.dtypes is None or x in self.dtypes])

    def rows_within(self, dtype: str, taken: Iterable[Labels]) -> list[Labels]:
        """Rows to add to those `taken`, so that each pair of levels also meets in this dtype.

        They take the first form of call. Long shapes cost too much, and tiny ones show too little.
        """
        lacks = self.dtypes is not None and dtype not in self.dtypes
        if lacks or self.full or len(self.axes.keys() - {"call"}) < 2:
            return []
        narrower: dict[str, Levels] = {}
        if "shape" in self.axes:
            narrower["shape"] = dict(x for x in self.axes["shape"].items() if _is_middling(*x))
        kin = [classes for each, classes in taken if each == dtype]
        if "call" in self.axes:
            label, form = next(iter(self.axes["call"].items()))
            narrower["call"], kin = {label: form}, [{**classes, "call": label} for classes in kin]
        grid = self.but(**narrower)
        return grid._covering([dtype], [classes for classes in kin if grid.allows(dtype, classes)])

    def _covering(self, dtypes: list[str], taken: Iterable[Mapping[str, str]] = ()) -> list[Labels]:
        """`taken` holds classes that the first dtype has already."""
        labels = [dtypes, *(list(levels) for levels in self.axes.values())]
        sizes = tuple(map(len, labels))

        def named(row: Row) -> Labels:
            dtype, *rest = map(getitem, labels, row)
            return dtype, dict(zip(self.axes, rest, strict=True))

        def allowed(row: Row) -> bool:
            return self.allows(*named(row))

        done = tuple((0, *map(list.index, labels[1:], each.values())) for each in taken)
        if self.full or not all(sizes):
            rows = [row for row in product(*map(range, sizes)) if allowed(row)]
        elif self.where:
            rows = covering_rows(sizes, *self._constraints(dtypes), allowed, done)
        else:
            rows = _shared_rows(sizes, *self._constraints(dtypes), None, done)
        return [named(row) for row in rows]

    def _constraints(
        self, dtypes: Sequence[str]
    ) -> tuple[tuple[tuple[Level, Level], ...], tuple[tuple[Level, Level], ...], tuple[Level, ...]]:
        levels = [
            ((axis, index), name, label, value)
            for axis, (name, each) in enumerate(self.axes.items(), 1)
            for index, (label, value) in enumerate(each.items())
        ]
        forbidden = tuple(
            ((0, index), level)
            for level, name, _, value in levels
            for index, dtype in enumerate(dtypes)
            if name == "values" and not applies(value, dtype)
        )
        shapes = [(level, label, value) for level, name, label, value in levels if name == "shape"]
        thin = tuple(x for x, label, value in shapes if THIN.search(label) or _size(value) < 2)
        empty = [x for x, label, value in shapes if "empty" in label or _size(value) == 0]
        # An empty tensor has no values and no layout.
        moot = [level for level, name, _, _ in levels if name in ("values", "layout")]
        return forbidden, tuple(product(empty, moot)), thin


_shared_rows = cache(covering_rows)


def _size(shape: Any) -> float:
    is_shape = isinstance(shape, tuple) and all(isinstance(n, int) for n in shape)
    return math.prod(shape) if is_shape else math.inf


def _is_middling(label: str, shape: Any) -> bool:
    if "empty" in label or label in ("0d", "long", "many") or _size(shape) < 2:
        return False
    return all(each < 1 << 15 for each in leaves(shape) if isinstance(each, int))


def _labelled(axis: str, levels: Levels) -> dict[str, Any]:
    pairs = list(
        levels.items() if isinstance(levels, Mapping) else ((label_of(x), x) for x in levels)
    )
    found = dict(pairs)
    if len(found) < len(pairs) or not all(map(_LABEL.fullmatch, found)):
        labels = [label for label, _ in pairs]
        raise ValueError(f"labels of {axis} must be distinct and fit in a case's id: {labels}")
    return found
