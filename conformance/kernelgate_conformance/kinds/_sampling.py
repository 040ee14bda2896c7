"""Takes a few rows from an op's grids, for kinds whose cases cost more than forward ones."""

import random
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, Self

from kernelgate_conformance.dtypes import DTYPES, FLOATS
from kernelgate_conformance.inputs.grid import THIN, Grid, Labels, Levels
from kernelgate_conformance.inputs.values import FLOAT_CLASSES

_CANDIDATES = 250
_STANDING_IN = {"complex64": "float32", "complex128": "float64", "int64": "float32"}
_LONG = re.compile(r"(^|-)(long|many|tall)(-|$)")


class Sample(Grid):
    """Rows in which:

    - each class of values meets float32, float64 and a 16-bit dtype;
    - each shape, attribute and layout meets float32, which every backend has;
    - each shape and attribute meets a 16-bit dtype;
    - each attribute meets float64;
    - each two attributes meet, and each attribute meets each shape.
    """

    #: Rejects rows that a run should not pick. They remain valid cases.
    worthwhile: Callable[[Labels], bool] | None = None

    @classmethod
    def of(cls, grid: Grid, wanted: Collection[str], **axes: Levels | None) -> Self:
        """Keeps the shared classes that are `wanted`, and the op's own."""
        if "values" in grid.axes:
            levels = grid.axes["values"].items()
            kept = {x: name for x, name in levels if name in wanted or name not in FLOAT_CLASSES}
            axes.setdefault("values", kept)
        sample = cls.__new__(cls)
        vars(sample).update(vars(grid.but(call=None, **axes)))
        if where := grid.where:
            sample.where = lambda row: where({"call": "plain", "layout": "contiguous", **row})
        return sample

    def narrowed(self, keeps: Callable[[dict[str, Any]], bool]) -> Self:
        where = self.where
        self.where = lambda row: (where is None or where(row)) and keeps(row)
        return self

    def rows(self, dtypes: Sequence[str]) -> list[Labels]:
        dtypes = [name for name in dtypes if self.dtypes is None or name in self.dtypes]
        if not dtypes or not all(self.axes.values()):
            return []
        # An op with no float dtype gets the full share in its others.
        roles = {} if set(dtypes) & set(FLOATS) else _STANDING_IN
        unseen = [
            ((dtype, row), self._marks(roles.get(dtype, dtype), row))
            for dtype, row in self._candidates(dtypes)
        ]
        found = []
        while unseen := [each for each in unseen if each[1]]:
            best, marks = max(unseen, key=lambda each: len(each[1]))
            found.append(best)
            unseen = [(row, rest - marks) for row, rest in unseen]
        return found

    def _candidates(self, dtypes: Sequence[str]) -> Iterator[Labels]:
        """Random rows, the same on every machine, with one aimed at each level in each dtype."""
        draw = random.Random(0).random
        labels = {axis: list(levels) for axis, levels in self.axes.items()}
        aims: list[tuple[str, Mapping[str, str]]] = [
            (dtype, {axis: label}) for dtype in dtypes for axis in labels for label in labels[axis]
        ]
        usual = [name for name in dtypes if DTYPES[name].is_float] or dtypes
        if "ordinary" in labels.get("values", ()):
            aims += [(dtype, {"values": "ordinary"}) for dtype in usual for _ in range(5)]
        aims += [(usual[number % len(usual)], {}) for number in range(_CANDIDATES)]
        for dtype, fixed in aims:
            for attempt in range(20):
                row = {axis: each[int(draw() * len(each))] for axis, each in labels.items()}
                row.update(fixed)
                rare = "shape" not in fixed and fixed and _is_rare(row) and attempt < 15
                if not rare and self._picks(dtype, row):
                    yield dtype, row
                    break

    def _picks(self, dtype: str, row: dict[str, str]) -> bool:
        if _LONG.search(row.get("shape", "")) and dtype not in ("float32", "bfloat16"):
            return False
        if "empty" in row.get("shape", "") and row.get("index") == "negative":
            return False  # only a forward case can say whether that is refused
        return self.allows(dtype, row) and (not self.worthwhile or self.worthwhile((dtype, row)))

    def _marks(self, dtype: str, row: Mapping[str, str]) -> set[object]:
        kind, shape = DTYPES[dtype], row.get("shape", "")
        attributes = [each for each in row.items() if each[0] not in ("values", "layout")]
        if not kind.is_float:
            return set() if _is_rare(row) else {dtype, *(x for x in attributes if x[0] == "wrt")}
        width = "16-bit" if kind.precision < 24 else dtype
        if _is_rare(row):
            if _LONG.search(shape):
                return {(width, shape)}
            return {(shape, x) for x in attributes} if kind.precision >= 24 else set()
        marks: set[object] = {dtype, (width, row.get("values"))}
        if dtype != "float64":
            marks |= {(width, each) for each in attributes}
        if dtype == "float32":
            marks.add(row.get("layout"))
        marks |= _precise(dtype, row)
        if kind.precision >= 24:
            marks.update(combinations(attributes, 2))
        return marks


class SmallSample(Sample):
    """Rows that hold each width of float once, and each level of each axis in 32 or 64 bits."""

    def _marks(self, dtype: str, row: Mapping[str, str]) -> set[object]:
        kind, shape = DTYPES[dtype], row.get("shape", "")
        if _LONG.search(shape) or not kind.is_float:
            return set()
        if THIN.search(shape):
            return {shape} if dtype == "float32" else set()
        levels = row.items() if kind.precision >= 24 else ()
        width = "16-bit" if kind.precision < 24 else dtype
        usual = [width] if row.get("values", "ordinary") == "ordinary" else []
        return {*levels, *usual, *_precise(dtype, row)}


def _precise(dtype: str, row: Mapping[str, str]) -> set[object]:
    """An attribute may pick a formula, whose constants show only on ordinary float64 values."""
    if dtype != "float64" or row.get("values") != "ordinary":
        return set()
    return {(dtype, x) for x in row.items() if x[0] not in ("values", "layout", "shape", "wrt")}


def _is_rare(row: Mapping[str, str]) -> bool:
    """A tiny shape tests little else, and a long one is slow."""
    shape = row.get("shape", "")
    return bool(THIN.search(shape) or _LONG.search(shape))
