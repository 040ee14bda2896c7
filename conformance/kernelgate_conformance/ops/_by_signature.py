"""Ops whose shapes all come from their signatures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature, usual_sizes
from kernelgate_conformance.spec import Op

#: For a formula that is bounded step by step, which says nothing of NaN or of an overflow.
FINITE = ("ordinary", "near-zero", "offset", "ties")


def by_signature(
    name: str,
    reference: Callable[..., Any],
    dtypes: Sequence[str],
    build: Build,
    signature: Signature,
    *,
    where: Callable[[dict[str, Any]], bool] | None = None,
    refusals: Mapping[str, Build] | None = None,
    **axes: Levels | None,
) -> Op:
    """Each form comes at larger sizes than its usual ones. An axis that is None is left out."""
    shapes = {label: form(**_grown(usual_sizes(form))) for label, form in signature.forms.items()}
    grid = Grid(build, where=where, shape=shapes, layout=LAYOUTS).but(**axes)
    op = Op(name, reference, dtypes, [grid], refusals=refusals or {}, signatures=[signature])
    return op.but(judges_given_calls=False)


def _grown(sizes: Mapping[str, int]) -> dict[str, int]:
    """So that a tensor has a few hundred elements."""
    return {name: 3 * n + 2 if len(sizes) < 4 else n + 1 for name, n in sizes.items()}


def taking(*attributes: str, shape: str = "") -> Build:
    """A call of one tensor. A level of `shape` is its shape, and then those named in `shape`."""

    def build(d: Draw) -> Call:
        size, *rest = d["shape"] if shape else [d["shape"]]
        given = dict(zip(shape.split(), rest, strict=True))
        return Call({"x": d.tensor(size)}, given | d.pick(*attributes))

    return build


def taking_two(*attributes: str) -> Build:
    """A level of `shape` is the shapes of both."""
    return lambda d: Call(
        dict(zip("xy", map(d.tensor, d["shape"]), strict=True)), d.pick(*attributes)
    )
