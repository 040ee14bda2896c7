"""Fourier transforms along one axis, or two."""

import math
from functools import partial
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near
from kernelgate_conformance.autodiff.bounded import Bounded
from kernelgate_conformance.autodiff.traced import Traced
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import COMPLEX, HAS_EXTENDED
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import by_signature
from kernelgate_conformance.ops._moving import on
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "spectral"

_REAL = ("float32", "float64")
#: x's shape, the axis and n. Each kind of length takes its own algorithm.
_SHAPES = {
    "empty-other": ((0, 8), -1, None),
    "one": ((3, 2), -1, 1),
    "power-of-two": ((3, 256), -1, None),
    "mixed-radix": ((210, 3), 0, None),
    "prime": ((2, 1031), -1, None),
    "padded": ((3, 9, 4), 1, 21),
    "cut": ((2, 33), -1, 12),
    "rank6": ((2, 3, 1, 5, 2, 3), -3, None),
    "long": ((81_920,), 0, None),
}


def error_growth(n: int) -> float:
    """The error's 2-norm over the result's, in units of eps.

    Each radix-2 level adds u + 4 sqrt(2) u, where u = eps / 2, with correctly rounded twiddle
    factors. A length with a large prime factor takes three transforms of under 4 n points.
    """
    rest = n
    for prime in (2, 3, 5, 7):
        while rest % prime == 0:
            rest //= prime
    levels = math.log2(n) if rest == 1 else 3 * math.log2(4 * n)
    return (1 + 4 * math.sqrt(2)) / 2 * levels + 1  # and the scaling


def close_in_norm(outputs: list[Array], exact: Array, allowed: Array, axis: int) -> str | None:
    error = np.sqrt(np.sum(np.abs(outputs[0] - exact) ** 2, axis, keepdims=True))
    over = error > allowed
    if not over.any():
        return None
    return f"a transform is off by {error[over][0]:.3g} in norm, {allowed[over][0]:.3g} allowed"


def _traced(name: str, x: Traced, n: int | None, axis: int, norm: str) -> Traced:
    """Each transform's transpose is another transform."""
    arithmetic, given = x.number.arithmetic, x.shape[axis]
    result = getattr(np.fft, name)(x.number.value, n, axis, norm)
    length = n or (result if name == "irfft" else x).shape[axis]

    def pull(cotangent: Bounded) -> Bounded:
        inverse = name.startswith("i")
        whole = (np.fft.ifft if inverse else np.fft.fft)(cotangent.value, length, axis, norm)  # type: ignore[arg-type]
        whole, bins = np.moveaxis(whole, axis, -1), np.arange(length)
        spread = np.sqrt(np.sum(np.abs(whole).astype(float) ** 2, -1, keepdims=True))
        # Each of irfft's inputs but the first and the middle also stands for its mirror image.
        counts = np.sign(length - 2 * bins) + (bins > 0) if name == "irfft" else np.ones(length)
        counts = np.maximum(counts, 0)
        found = Bounded(
            whole * counts,
            error_growth(length) * arithmetic.dtype.eps * spread * counts,
            arithmetic,
        )
        widths = [(0, 0)] * (whole.ndim - 1) + [(0, max(given - length, 0))]
        fitted = found.moved(lambda each: np.pad(each[..., :given], widths))
        return fitted.moved(partial(np.moveaxis, source=-1, destination=axis))

    return Traced(arithmetic.exact(result), [(x, pull)])


def _transform(name: str, dtypes: tuple[str, ...]) -> Op:
    def reference(x: Any, n: int | None, axis: int, norm: str, case: Context) -> Any:
        exact = getattr(np.fft, name)(x, n, axis, norm)
        length = n or (exact if name == "irfft" else x).shape[axis]
        unscaled = norm == ("forward" if name.startswith("i") else "backward")
        scale = length**-0.5 if norm == "ortho" else 1 if unscaled else 1 / length
        # By Parseval, the norm of the whole spectrum. irfft's input stands for its mirror too.
        used = min(x.shape[axis], length // 2 + 1 if name == "irfft" else length)
        energy = np.sum(np.abs(np.take(x, np.arange(used), axis)) ** 2, axis, keepdims=True)
        size = error_growth(length) * scale * np.sqrt(length * energy * (1 + (name == "irfft")))
        double = case.dtype.precision == 53
        allowed = case.dtype.eps * size * (2 if double and not HAS_EXTENDED else 1)
        dtype = (_REAL if name == "irfft" else COMPLEX)[double]
        return Near(exact, magnitude=size, dtype=dtype), Holds(close_in_norm, exact, allowed, axis)

    def build(d: Draw) -> Call:
        size, axis, n = d["shape"]
        return Call({"x": d.tensor(size)}, {"n": n, "axis": axis, "norm": d["norm"]})

    grid = Grid(
        build,
        values=("ordinary", "near-zero", "zeros", "positive", "offset"),
        shape=_SHAPES,
        layout=LAYOUTS,
        norm=["backward", "ortho", "forward"],
        call=("plain", "after"),
    )
    refusals = {
        "zero-length": on((3, 4), n=0, axis=-1, norm="backward"),
        "axis-too-large": on((3, 4), n=None, axis=2, norm="backward"),
    }
    gradient = Gradient(definition=partial(_traced, name))
    return Op(name, reference, dtypes, [grid], refusals=refusals, gradient=gradient)


def _planar(name: str, dtypes: tuple[str, ...]) -> Op:
    """Over the last two axes. The errors of the two passes add."""

    def reference(x: Any, norm: str, case: Context) -> Near:
        exact = getattr(np.fft, name)(x, norm=norm)
        real = name == "irfft2"
        height, width = (exact if real else x).shape[-2:]
        energy = np.sum(np.abs(x) ** 2, (-2, -1), keepdims=True) * (1 + real)
        unscaled = norm == ("forward" if name.startswith("i") else "backward")
        gain = (height * width) ** (0 if norm == "ortho" else 0.5 if unscaled else -0.5)
        size = (error_growth(height) + error_growth(width)) * gain * np.sqrt(energy)
        return Near(
            exact, magnitude=size, dtype=(_REAL if real else COMPLEX)[case.dtype.precision == 53]
        )

    def build(d: Draw) -> Call:
        """What irfft2 makes of a spectrum that no real image has is not defined."""
        rows, height, width = d["shape"]
        if name != "irfft2":
            return Call({"x": d.tensor(d["shape"])}, d.pick("norm"))
        image = d.values((rows, height, 2 * width)).real
        return Call({"x": d.wrap(np.fft.rfft2(image))}, d.pick("norm"))

    planes = Signature(
        batch=lambda rows=2, height=3, width=4: (rows, height, width),
        lacks=dict.fromkeys(("empty-height", "empty-width"), "A transform has at least one point."),
    )
    axes: dict[str, Any] = {
        "values": ("ordinary", "offset"),
        "norm": ["backward", "ortho", "forward"],
    }
    return by_signature(name, reference, dtypes, build, planes, **axes).but(gradient=None)


OPS = [
    _planar("fft2", _REAL + COMPLEX),
    _planar("irfft2", COMPLEX),
    _planar("rfft2", _REAL),
    _transform("fft", _REAL + COMPLEX),
    _transform("ifft", _REAL + COMPLEX),
    _transform("irfft", COMPLEX),
    _transform("rfft", _REAL),
]

_LINES = Signature(
    inner=lambda rows=5, length=7: ((rows, length), -1, None),
    outer=lambda rows=5, length=7: ((length, rows), 0, None),
    padded=lambda length=7: ((length,), 0, 8),
    lacks={"empty-length": "A transform has at least one point."},
    models={"spectrogram": {"rows": 3003, "length": 400}},
)
SIGNATURES = {
    **dict.fromkeys(("fft", "ifft", "rfft"), _LINES),
    "irfft": _LINES.but(lacks={**_LINES.lacks, "one-length": "One bin stands for no points."}),
}
