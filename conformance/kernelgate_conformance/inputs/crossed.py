"""A grid that is about one axis, and takes as few rows as show each of its levels."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kernelgate_conformance.inputs.grid import Grid, Labels

_ATTEMPTS = 30
#: The dtypes that a backend is likeliest to have.
_COMMONEST = ("float32", "int64", "int32", "complex64")


def commonest(dtypes: Sequence[str]) -> str:
    return next((name for name in _COMMONEST if name in dtypes), dtypes[0])


def _takes_turns(lead: str, label: str) -> bool:
    """Only a single element meets every layout and form of call. Other shapes get one a row."""
    return lead == "shape" and not label.endswith("-one")


class Crossed(Grid):
    """Each level of the first axis meets each level of the others, in the commonest dtype."""

    #: The most rows for one level, where that is too many.
    most_rows = _ATTEMPTS
    #: How many of the other dtypes each level also meets. They take turns.
    other_dtypes = 1
    #: A row's level of `shape`, for which the first axis may stand in.
    shape_of: Callable[[dict[str, Any]], Any]

    def rows(self, dtypes: Sequence[str]) -> list[Labels]:
        dtypes = [name for name in dtypes if self.dtypes is None or name in self.dtypes]
        if not dtypes or not all(self.axes.values()):
            return []
        main, draw = commonest(dtypes), random.Random(0)
        others = [name for name in dtypes if name != main]
        found: list[Labels] = []
        for number, label in enumerate(next(iter(self.axes.values()))):
            found += self._rows_of(label, main, self.most_rows, draw)
            for turn in range(min(self.other_dtypes, len(others))):
                dtype = others[(number * self.other_dtypes + turn) % len(others)]
                found += self._rows_of(label, dtype, 1, draw)
        return found

    def rows_within(self, dtype: str, taken: Iterable[Labels]) -> list[Labels]:
        return []

    def _rows_of(self, label: str, dtype: str, most: int, draw: random.Random) -> list[Labels]:
        lead, *rest = self.axes
        levels = {axis: list(self.axes[axis]) for axis in rest}
        if "layout" in levels and "empty" in label:
            del levels["layout"][1:]
        unseen = {axis: list(labels) for axis, labels in levels.items()}
        for axis in unseen.keys() & {"layout", "call"} if _takes_turns(lead, label) else ():
            unseen[axis] = []
        found: list[Labels] = []
        for attempt in range(_ATTEMPTS):
            row = {lead: label}
            for axis in rest:
                # Some unseen levels may not go together, so later attempts mix in the others.
                pool = unseen[axis] if attempt < 10 or draw.random() < 0.5 else None
                pool = pool or levels[axis]
                row[axis] = pool[int(draw.random() * len(pool))]
            fresh = [axis for axis in rest if row[axis] in unseen[axis]]
            if (fresh or not found) and self.allows(dtype, row):
                found.append((dtype, row))
                for axis in fresh:
                    unseen[axis].remove(row[axis])
                if len(found) == most or not any(unseen.values()):
                    break
        return found
