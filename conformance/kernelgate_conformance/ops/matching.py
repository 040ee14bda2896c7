"""Ops that say whether, or how often, values match others."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import BOOL, FLOATS, REALS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import by_signature
from kernelgate_conformance.ops._elementwise import ONE_OPERAND
from kernelgate_conformance.ops._layers import BOTH

FAMILY = "sorting and search"

_WHOLE = ONE_OPERAND.but(lacks={"large": "Its result depends on every row."})
#: Where the two differ, as a share of the way through them.
_PLACES = {"nowhere": None, "first": 0, "middle": 0.5, "last": 1}


def _almost_alike(d: Draw) -> Call:
    x = d.values(d["shape"])
    y = x.copy()
    if x.size and d["differs"] is not None:
        place = int(d["differs"] * (x.size - 1))
        y.flat[place] = x.flat[place] == 0
    return Call({"x": d.wrap(x), "y": d.wrap(y)}, d.pick(*{"equal_nan"} & d.row.keys()))


def _allclose(x: Any, y: Any, equal_nan: bool) -> Any:
    return np.array(np.allclose(x, y, equal_nan=equal_nan))


def _candidates(d: Draw) -> Call:
    size, count = d["shape"]
    x, others = d.values(size), d.values((count,))
    shared = min(x.size, count // 2)
    others[:shared] = d.rng.permutation(x.ravel())[:shared]
    return Call({"x": d.wrap(x), "test_x": d.wrap(others)}, d.pick("invert"))


def _samples(d: Draw) -> Call:
    """Sixty-fourths, so that no rounding decides a bin."""
    x = np.round(d.values(d["shape"]) * 64) / 64
    return Call({"x": d.wrap(x)}, {"bins": d["bins"], "min": -4.0, "max": 4.0})


def _histogram(x: Any, bins: int, min: float, max: float) -> Near:
    return Near(np.histogram(x.astype(float), bins, (min, max))[0], dtype="int64")


OPS = [
    by_signature(
        "allclose",
        _allclose,
        FLOATS,
        _almost_alike,
        _WHOLE,
        values=("positive", "nan", "inf"),
        differs=_PLACES,
        equal_nan=BOTH,
    ),
    by_signature(
        "equal_all",
        lambda x, y: np.array(np.array_equal(x, y)),
        BOOL + REALS,
        _almost_alike,
        _WHOLE,
        values=("ordinary", "huge", "nan"),
        differs=_PLACES,
    ),
    by_signature(
        "histogram",
        _histogram,
        FLOATS[2:],
        _samples,
        _WHOLE,
        values=("ordinary", "ties", "constant"),
        bins=(16, 1, 4096),
    ),
    by_signature(
        "isin",
        lambda x, test_x, invert: np.isin(x, test_x, invert=invert),
        REALS,
        _candidates,
        Signature(
            matrix=lambda rows=5, columns=7, count=4: ((rows, columns), count),
            scalar=lambda count=4: ((), count),
            lacks={"large": "Its candidates are drawn from all its rows."},
        ),
        values=("ordinary", "huge", "ties", "nan"),
        invert=BOTH,
    ),
]
OPS = [op.but(gradient=None) for op in OPS]
