"""A small set of rows in which every pair of levels, across axes, appears."""

import random
from collections.abc import Callable, Collection, Sequence
from itertools import combinations, product

Row = tuple[int, ...]
Level = tuple[int, int]  # (axis, index)

_ATTEMPTS = 40


def covering_rows(
    sizes: Sequence[int],
    forbidden: Collection[tuple[Level, Level]] = (),
    needless: Collection[tuple[Level, Level]] = (),
    thin: Collection[Level] = (),
    allowed: Callable[[Row], bool] | None = None,
    taken: Collection[Row] = (),
) -> list[Row]:
    """Greedy, and the same on every machine.

    A row with a `thin` level, such as an empty shape, tests little else, so it counts only for
    the pairs of that level. A pair that no `allowed` row is found for is left out, and so
    are those of the rows that are `taken` already.
    """
    if len(sizes) == 1:
        return [(i,) for i in range(sizes[0]) if allowed is None or allowed((i,))]
    return _Cover(sizes, forbidden, needless, thin, allowed).rows(taken)


class _Cover:
    def __init__(
        self,
        sizes: Sequence[int],
        forbidden: Collection[tuple[Level, Level]],
        needless: Collection[tuple[Level, Level]],
        thin: Collection[Level],
        allowed: Callable[[Row], bool] | None,
    ) -> None:
        self.sizes, self.thin, self.allowed = sizes, set(thin), allowed
        self.axes = sorted(range(len(sizes)), key=lambda axis: -sizes[axis])
        self.random = random.Random(0).random
        # gain[a][i][b][j]: what a row gains by holding level i of axis a with level j of axis b.
        self.gain = [[[[1.0] * m for m in sizes] for _ in range(n)] for n in sizes]
        self.bias = [[-50.0 * ((a, i) in self.thin) for i in range(n)] for a, n in enumerate(sizes)]
        for pairs, gain in ((needless, 0.0), (forbidden, -1e6)):
            for (a, i), (b, j) in pairs:
                self.gain[a][i][b][j] = self.gain[b][j][a][i] = gain

    def rows(self, taken: Collection[Row]) -> list[Row]:
        for each in taken:
            self._mark(each)
        found: dict[Row, None] = {}
        for a, b in combinations(self.axes, 2):
            for i, j in product(range(self.sizes[a]), range(self.sizes[b])):
                if self.gain[a][i][b][j] > 0 and (row := self._row({a: i, b: j})):
                    found[row] = None
                    self._mark(row)
        return list(found)

    def _row(self, fixed: dict[int, int]) -> Row | None:
        for attempt in range(_ATTEMPTS):
            chosen, noise = dict(fixed), 0.5 + attempt * attempt / 4
            for axis in self.axes:
                if axis not in chosen:
                    gains = [self.gain[a][i][axis] for a, i in chosen.items()]
                    totals = map(sum, zip(self.bias[axis], *gains, strict=True))
                    scores = [total + noise * self.random() for total in totals]
                    chosen[axis] = scores.index(best := max(scores))
                    if best < -1e5:
                        break
            else:
                row = tuple(chosen[axis] for axis in range(len(self.sizes)))
                if self.allowed is None or self.allowed(row):
                    return row
        return None

    def _mark(self, row: Row) -> None:
        thin = {axis for axis, level in enumerate(row) if (axis, level) in self.thin}
        for (a, i), (b, j) in combinations(enumerate(row), 2):
            if not thin or a in thin or b in thin:
                self.gain[a][i][b][j] = self.gain[b][j][a][i] = 0.0
