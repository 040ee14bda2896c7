"""Random ops. A call returns `draws` results in a row, so a generator that stands still shows.

`seed` is for frameworks that take a key; the others' generators are seeded before the call.
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near, Shaped
from kernelgate_conformance.device.messages import DTypeName
from kernelgate_conformance.dtypes import DTYPES, FLOATS, INTEGERS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops import _statistics as tests
from kernelgate_conformance.ops._moving import GIVEN, LONG, given, plain
from kernelgate_conformance.spec import Context, Op

FAMILY = "random"

#: The output's shape and the number of calls. Short outputs often take another code path.
_SHAPES = {
    "0d": ((), 2),
    "empty": ((3, 0), 2),
    "short": ((3, 5), 64),
    "long": ((LONG,), 2),
}
_MILLION = ((2**20,), 2)
_QUANTILES = np.array([0.001, 0.01, *(np.arange(1, 16) / 16), 0.99, 0.999])
_DEVIATIONS = np.array([-3.25, -3, -2.5, *(np.arange(-8, 9) / 4), 2.5, 3, 3.25])
_INTERVALS = {
    "coin": (0, 2),
    "dice": (1, 7),
    "signed": (-100, 28),
    "past-16-bits": (0, 3 * 2**16),
    # A 32-bit word modulo this favours the lower two thirds.
    "uneven-32-bits": (0, 3 * 2**29),
    "past-32-bits": (-(2**40), 2**41),
    "past-float64": (2**60, 2**60 + 1000),
}


def _statistical(check: Callable[..., str | None], *arguments: Any) -> Holds:
    return Holds(check, *arguments, failure="statistics")


def _drawing(d: Draw, draws: int, **attrs: Any) -> dict[str, Any]:
    return {**attrs, "draws": draws, "seed": int(d.rng.integers(2**31))}


def _sampling(*names: str) -> Build:
    def build(d: Draw) -> Call:
        size, draws = d["shape"]
        attrs = dict(zip(names, d["parameters"], strict=True))
        shape = given(d, list(size)) if size else []
        return Call({}, _drawing(d, draws, shape=shape, dtype=DTypeName(d.dtype.name), **attrs))

    return build


def _uniform(shape: Any, min: float, max: float, draws: int, case: Context, **_: Any) -> Any:
    """Rounding may give `max` itself. A unit draw, its scaling and its shift each round once."""
    width, eps = max - min, case.dtype.eps
    slack = eps * (1.5 + np.abs([min, max]).max() / width / 2)
    low, high = np.clip(_QUANTILES - slack, 0, 1), np.clip(_QUANTILES + slack, 0, 1)
    return [
        *[Shaped(plain(shape))] * draws,
        Holds(tests.stays_within, min, max),
        _statistical(tests.follows, min + width * _QUANTILES, low, high),
        _statistical(tests.seldom_collides, 2 * slack),
    ]


def _normal(shape: Any, mean: float, std: float, draws: int, case: Context, **_: Any) -> Any:
    """The unit draw comes from the accumulator's precision; it, its scaling and its shift may
    each be rounded to the dtype."""
    slack = case.dtype.eps * (1.5 * np.abs(_DEVIATIONS) + abs(mean) / std / 2) + 2.0**-20
    low, high = (
        np.array([NormalDist().cdf(z) for z in _DEVIATIONS + sign * slack]) for sign in (-1, 1)
    )
    # Fewer than one in 1e20 draws lies further out.
    return [
        *[Shaped(plain(shape))] * draws,
        _statistical(tests.stays_within, mean - 10 * std, mean + 10 * std),
        _statistical(tests.follows, mean + std * _DEVIATIONS, low, high),
    ]


def _randint(shape: Any, low: int, high: int, draws: int, case: Context, **_: Any) -> Any:
    width = high - low
    below = sorted({1, width - 1, *(math.ceil(width * share) for share in _QUANTILES)})
    shares = np.array([count / width for count in below])
    # A word of N values modulo the width leaves a rest r, and moves a share by r (width - r) /
    # (width N), which is at most width / 4 N.
    words = 2 ** max(32, 8 * case.dtype.storage.itemsize)
    bias = width / words / 4 if case.conventions.get("takes_modulus") else 0
    return [
        *[Shaped(plain(shape))] * draws,
        Holds(tests.stays_within, low, high - 1),
        _statistical(
            tests.follows, np.array(below) + (low - 1), shares, np.minimum(shares + bias, 1)
        ),
        _statistical(tests.is_odd_by_half),
        _statistical(tests.seldom_collides, 1 / width),
    ]


def _fits(row: dict[str, Any]) -> bool:
    dtype, (low, high) = DTYPES[row["dtype"]], row["parameters"]
    return bool(dtype.min <= low and high <= dtype.max)


def _permuting(d: Draw) -> Call:
    n, draws = d["shape"]
    return Call({}, _drawing(d, draws, n=n, dtype=DTypeName(d.dtype.name)))


def _randperm(n: int, draws: int, **_: Any) -> Any:
    checks = Holds(tests.are_permutations), _statistical(tests.are_shuffled)
    return [*[Shaped((n,))] * draws, *checks]


def _chances(d: Draw) -> Call:
    size, draws = d["shape"]
    return Call({"x": d.wrap(d.rng.choice(d["chance"], size), expand=True)}, _drawing(d, draws))


def _bernoulli(x: Any, draws: int, seed: int, case: Context) -> Any:
    dtype, slack = case.conventions.get("result"), DTYPES["float32"].eps
    certain = Near((x == 1).astype(x.dtype), also=[x > 0], dtype=dtype)
    chances = x.astype(float)
    if case.conventions.get("draws_in_dtype"):  # the uniform draw is a multiple of its epsilon
        chances = np.ceil(chances / case.dtype.eps) * case.dtype.eps
    return [*[certain] * draws, _statistical(tests.are_coin_flips, chances, slack)]


def _dropping(d: Draw) -> Call:
    size, draws = d["shape"]
    signed = d.values(size, "positive") * d.rng.choice([-1, 1], size)
    attrs = {"p": float(np.float32(d["p"])), **d.pick("training", "mode")}
    return Call({"x": d.wrap(signed, expand=True)}, _drawing(d, draws, **attrs))


def _dropout(x: Any, p: float, training: bool, mode: str, draws: int, seed: int) -> Any:
    """1 - p and its reciprocal may each be rounded to the dtype."""
    keep, upscales = x.dtype.type(1) - p, mode == "upscale_in_train"
    if not training:
        return [x if upscales else Near(x * keep, stored=x * keep, signed_zero=False)] * draws
    kept = x / keep if upscales and p < 1 else x
    each = Near(kept * (p < 1), stored=kept, also=[0] if p else [], signed_zero=False)
    chances = np.full(x.shape, 1 - p)
    return [*[each] * draws, _statistical(tests.are_coin_flips, chances, DTYPES["float32"].eps)]


def _exponential(shape: Any, rate: float, draws: int, case: Context, **_: Any) -> Any:
    """The unit draw, its logarithm and the quotient may each be rounded to the dtype."""
    low, high = (np.clip(_QUANTILES + sign * 2 * case.dtype.eps, 0, 1) for sign in (-1, 1))
    return [
        *[Shaped(plain(shape))] * draws,
        _statistical(tests.stays_within, 0, 50 / rate),
        _statistical(tests.follows, -np.log1p(-_QUANTILES) / rate, low, high),
    ]


def _rates(d: Draw) -> Call:
    size, draws = d["shape"]
    return Call({"x": d.wrap(np.full(size, d["rate"]))}, _drawing(d, draws))


def _poisson(x: Any, draws: int, seed: int) -> Any:
    rate = float(x.max(initial=0.5))
    counts = np.arange(int(rate + 3 * rate**0.5) + 1)
    shares = np.cumsum([math.exp(n * math.log(rate) - rate - math.lgamma(n + 1)) for n in counts])
    # A kernel may sum the terms in float32.
    low, high = (np.clip(shares + sign * 2.0**-16, 0, 1) for sign in (-1, 1))
    return [
        *[Shaped(x.shape)] * draws,
        _statistical(tests.stays_within, 0, 4 * rate + 50),
        _statistical(tests.follows, counts, low, high),
    ]


def _random(name: str, reference: Any, dtypes: Sequence[str], grid: Grid, **refusals: Build) -> Op:
    invalid = {label.replace("_", "-"): build for label, build in refusals.items()}
    return Op(name, reference, dtypes, [grid], refusals=invalid, random=True)


def _invalid(**attrs: Any) -> Build:
    return lambda d: Call({}, _drawing(d, 2, dtype=DTypeName(d.dtype.name), **attrs))


OPS = [
    _random(
        "bernoulli",
        _bernoulli,
        FLOATS,
        Grid(
            _chances,
            shape=_SHAPES,
            layout=LAYOUTS[:6],
            chance={"half": [0.5], "rare": [0.001], "mixed": [0, 0.1, 0.5, 0.9, 1]},
        ),
        chance_too_large=lambda d: Call({"x": d.wrap([0.5, 1.5])}, _drawing(d, 2)),
        chance_negative=lambda d: Call({"x": d.wrap([0.5, -0.5])}, _drawing(d, 2)),
    ),
    _random(
        "dropout",
        _dropout,
        FLOATS,
        Grid(
            _dropping,
            where=lambda row: row["training"] or row["p"] in (0.1, 1),
            shape=_SHAPES,
            layout=LAYOUTS[:6],
            p=[0, 0.1, 0.5, 0.9, 1],
            training=[True, False],
            mode=["upscale_in_train", "downscale_in_infer"],
        ),
        p_too_large=lambda d: Call(
            {"x": d.tensor((3, 4))},
            _drawing(d, 2, p=1.5, training=True, mode="upscale_in_train"),
        ),
    ).with_gradient(self_adjoint=True),
    _random(
        "exponential",
        _exponential,
        FLOATS,
        Grid(_sampling("rate"), shape=_SHAPES, parameters={"unit": [1.0], "fast": [6.0]}),
    ),
    # Kernels change algorithm as the rate grows.
    _random("poisson", _poisson, FLOATS[2:], Grid(_rates, shape=_SHAPES, rate=(0.5, 8.0, 100.0))),
    _random(
        "normal",
        _normal,
        FLOATS,
        Grid(
            _sampling("mean", "std"),
            # Telling the tails of a sum of uniforms from a normal's takes a million draws.
            where=lambda row: (
                row["shape"] != _MILLION or (row["dtype"], row["parameters"]) == ("float32", (0, 1))
            ),
            shape={**_SHAPES, "million": _MILLION},
            parameters={"standard": (0.0, 1.0), "wide": (-3.0, 5.0), "narrow": (0.0, 1 / 64)},
            full=True,
        ),
        negative_size=_invalid(shape=[2, -3], mean=0.0, std=1.0),
    ),
    _random(
        "randint",
        _randint,
        INTEGERS,
        Grid(
            _sampling("low", "high"), where=_fits, shape=_SHAPES, parameters=_INTERVALS, full=True
        ),
        reversed_range=_invalid(shape=[3], low=5, high=2),
    ),
    _random(
        "randperm",
        _randperm,
        ("int32", "int64", "float32", "float64"),
        Grid(
            _permuting,
            shape={
                "empty": [0, 2],
                "one": [1, 2],
                "short": [4, 160],
                "odd": [1031, 2],
                "long": [LONG, 2],
            },
        ),
        negative_size=_invalid(n=-1),
    ),
    _random(
        "uniform",
        _uniform,
        FLOATS,
        Grid(
            _sampling("min", "max"),
            shape=_SHAPES,
            parameters={"unit": (0.0, 1.0), "signed": (-3.0, 5.0), "negative": (-2.5, -2.0)},
            given=GIVEN,
        ),
        negative_size=_invalid(shape=[2, -3], min=0.0, max=1.0),
    ),
]

_DRAWN = Signature(matrix=lambda rows=5, columns=7: ((rows, columns), 2))
_MASKS = _DRAWN.but(models={"hidden-states": {"rows": 1025, "columns": 4096}})
SIGNATURES = {
    **dict.fromkeys(("bernoulli", "exponential", "normal", "poisson", "randint"), _DRAWN),
    "dropout": _MASKS.but(large={"p": 0.1}),
    "randperm": Signature(
        vector=lambda count=7: [count, 2], lacks={"large": "A permutation has no rows."}
    ),
    "uniform": _MASKS,
}
