"""What products, layers and losses share: operands, refusals and the bound of a product."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.device.messages import Tensor
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Build, Grid
from kernelgate_conformance.ops._reducing import sum_magnitude
from kernelgate_conformance.spec import Context

PRODUCT_VALUES = ("ordinary", "near-zero", "offset", "positive", "integers", "nan", "inf")
BOTH = (False, True)
NO_PIXELS = "Frameworks take an image that is empty only along its batch."
#: For a signature whose image has these dimensions.
WHOLE_IMAGES = dict.fromkeys(("empty-channels", "empty-height", "empty-width"), NO_PIXELS)
FEATURE_MAPS = {"feature-maps": {"rows": 33, "channels": 64, "height": 56, "width": 56}}

#: Ordinary values, scaled so that their squares overflow float16, match an epsilon or vanish by it.
_SCALES = {"hundreds": 2.0**8, "thousandths": 2.0**-10, "minute": 2.0**-36}


def operand(d: Draw, shape: Sequence[int]) -> Tensor:
    """Like `d.tensor`, with the scaled classes too."""
    scale = _SCALES.get(d.row.get("values", ""))
    return d.wrap(d.values(shape, "ordinary") * scale, expand=True) if scale else d.tensor(shape)


def parameter(d: Draw, shape: Sequence[int]) -> Tensor:
    """A weight or bias. It is finite, since kernels may or may not multiply it by padding."""
    return d.tensor(shape, "integers" if d.row.get("values") == "integers" else "ordinary")


def invalid(*shapes: Sequence[int] | None, **attrs: Any) -> Build:
    """A call with tensors of those shapes, for a table of refusals."""

    def build(d: Draw) -> Call:
        tensors = (None if shape is None else d.tensor(shape) for shape in shapes)
        return Call({f"x{number}": each for number, each in enumerate(tensors)}, attrs)

    return build


def in_float32(grid: Grid, *values: str) -> Grid:
    """The grid's shapes and attributes again, on values and in a dtype that hide no mistake.

    A pair of attributes might otherwise meet only beside a NaN, or in a dtype that a device lacks.
    """
    shapes = {name: each for name, each in grid.axes["shape"].items() if "empty" not in name}
    plain = grid.but(values=("ordinary", *values), shape=shapes, layout=None, call=None)
    plain.dtypes = ("float32",)
    return plain


def once(grid: Grid) -> Grid:
    """The first level of each axis, in 16 and 32 bits: a base for cases too large to repeat."""
    first: dict[str, Any] = {x: dict([next(iter(each.items()))]) for x, each in grid.axes.items()}
    return Grid(grid.build, dtypes=FLOATS[:3], **first)


def product(case: Context, exact: Any, size: Any, count: Any, bias: Any = None) -> Near:
    """A sum of `count` products whose sizes add up to `size`.

    A kernel may round that sum to the output's dtype before it adds a bias.
    """
    if case.dtype.is_complex:
        count = 2 * count + 2
    if bias is None:
        magnitude = sum_magnitude(case, size, count)
        return Near(exact, magnitude=magnitude, products=size, peak=size)
    magnitude = sum_magnitude(case, size + np.abs(bias), count + 1)
    stored = np.abs(exact) / 2
    overflows = np.isfinite(exact) & (np.abs(exact) > case.dtype.max)
    return Near(
        exact + bias, magnitude=magnitude, stored=stored, products=size, peak=size, free=overflows
    )


def channels(shape: Sequence[int], last: bool) -> tuple[int, ...]:
    """A shape given as (batch, channels, ...), with the channels moved to the end if asked."""
    return (shape[0], *shape[2:], shape[1]) if last else tuple(shape)


def to_first(x: Any, channels_last: bool) -> Any:
    return np.moveaxis(x, -1, 1) if channels_last else x


def from_first(near: Near, channels_last: bool) -> Near:
    """Moves the channels of an answer, and of every term of its bound, to the end if asked."""
    if not channels_last:
        return near
    rank = near.exact.ndim

    def moved(term: Any) -> Any:
        if isinstance(term, list | tuple):
            return [moved(each) for each in term]
        if not getattr(term, "ndim", 0):
            return term
        return np.moveaxis(term.reshape((1,) * (rank - term.ndim) + term.shape), 1, -1)

    return Near(**{name: moved(term) for name, term in vars(near).items()})
