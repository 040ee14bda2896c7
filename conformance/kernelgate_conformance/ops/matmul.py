"""Products of vectors and matrices."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import COMPLEX, FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import FINITE, by_signature
from kernelgate_conformance.ops._layers import (
    BOTH,
    PRODUCT_VALUES,
    in_float32,
    invalid,
    parameter,
    product,
)
from kernelgate_conformance.ops._reducing import sum_magnitude
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.spec import Context, Op

FAMILY = "linear algebra"

_INEXACT = FLOATS + COMPLEX
_INTEGERS = ("int32", "int64")
_FORMS = ("plain", "out", "after")

_MATRICES = {
    "empty-inner": ((3, 0), (0, 4)),
    "empty-outer": ((0, 3), (3, 4)),
    "one": ((5, 1), (1, 7)),
    "odd": ((17, 33), (33, 19)),
    "square": ((32, 32), (32, 32)),
    "deep": ((3, 4099), (4099, 2)),
}
_MATMUL = {
    **_MATRICES,
    "vectors": ((131,), (131,)),
    "vector-left": ((37,), (2, 37, 5)),
    "vector-right": ((2, 5, 37), (37,)),
    "folded": ((3, 5, 9), (9, 7)),
    "broadcast": ((2, 1, 5, 7), (3, 7, 9)),
    "rank6": ((2, 1, 2, 1, 3, 5), (3, 1, 2, 5, 2)),
}
_MATMUL_LARGE = {
    "tiles": ((67, 131), (131, 69)),
    "long": ((1, 70_001), (70_001, 2)),
    "tall": ((65_539, 2), (2, 1)),
    "wide": ((1, 2), (2, 65_539)),
}
#: Libraries hand these to their matrix-vector kernels.
_MATRIX_VECTOR = {"single-row": ((1, 67), (67, 35)), "single-column": ((35, 67), (67, 1))}
_BMM = {
    "empty-batch": ((0, 3, 2), (0, 2, 4)),
    "empty-inner": ((2, 3, 0), (2, 0, 4)),
    "one": ((1, 1, 9), (1, 9, 1)),
    "small": ((5, 3, 3), (5, 3, 3)),
    "odd": ((3, 17, 33), (3, 33, 19)),
    "deep": ((2, 2, 4099), (2, 4099, 2)),
}
_MV = {
    "empty-inner": ((3, 0), (0,)),
    "empty-outer": ((0, 3), (3,)),
    "one": ((1, 1), (1,)),
    "odd": ((19, 67), (67,)),
    "square": ((32, 32), (32,)),
    "deep": ((3, 4099), (4099,)),
}
_DOT = {
    name: (shape, shape)
    for name, shape in {"empty": (0,), "one": (1,), "odd": (1031,), "batch": (5, 67)}.items()
}
_OUTER = {"empty": ((0,), (3,)), "one": ((1,), (5,)), "odd": ((19,), (35,))}
_KRON = {
    "empty": ((0, 2), (3, 2)),
    "vectors": ((5,), (7,)),
    "matrices": ((3, 5), (4, 7)),
    "ranks": ((3, 2), (2, 3, 5)),
}
_LINEAR = {
    **_MATRICES,
    "vector": ((37,), (37, 5)),
    "tokens": ((2, 5, 64), (64, 24)),
}
#: The equation, and the shapes of its operands.
_EINSUM = {
    "empty": ("ij,jk->ik", [(3, 0), (0, 4)]),
    "implicit": ("kj,ji", [(9, 33), (33, 9)]),
    "attention": ("bqhd,bkhd->bhqk", [(2, 5, 3, 16), (2, 5, 3, 16)]),
    "two-axes": ("abc,cbd->da", [(3, 7, 7), (7, 7, 3)]),
    "ellipsis": ("...ij,...jk->...ik", [(2, 1, 3, 5), (4, 5, 3)]),
    "diagonal": ("iij,j->i", [(5, 5, 7), (7,)]),
    "summed-first": ("ij,k->ik", [(4, 19), (3,)]),
    "chain": ("ij,jk,kl->il", [(3, 5), (5, 5), (5, 3)]),
    "deep": ("ij,ij->i", [(2, 4099), (2, 4099)]),
}
_CROSS = {
    "empty": ((0, 3), 1),
    "vector": ((3,), 0),
    "rows": ((67, 3), -1),
    "columns": ((3, 35), 0),
    "cube": ((3, 3, 3), 1),
}
_TRACE = {
    "empty": ((0, 3), 0, 1),
    "one": ((1, 1), 0, 1),
    "wide": ((17, 33), 0, 1),
    "swapped": ((33, 17), 1, 0),
    "batch": ((5, 3, 7, 2), -2, 0),
}


def _pair(d: Draw) -> Call:
    left, right = d["shape"]
    return Call({"x": d.tensor(left), "y": d.tensor(right)})


def _flagged(d: Draw) -> Call:
    flags = d.pick("transpose_x", "transpose_y")
    x, y = (
        d.tensor((*shape[:-2], shape[-1], shape[-2]) if flag else shape)
        for shape, flag in zip(d["shape"], flags.values(), strict=True)
    )
    return Call({"x": x, "y": y}, flags)


def _contract(function: Any, operands: Sequence[Any], count: int, case: Context) -> Near:
    if not case.dtype.is_inexact:
        return Near(np.asarray(function(*operands)).astype(case.dtype.name))
    return product(case, function(*operands), function(*map(np.abs, operands)), count)


def _matmul(
    x: Any, y: Any, case: Context, transpose_x: bool = False, transpose_y: bool = False
) -> Near:
    x = np.swapaxes(x, -1, -2) if transpose_x else x
    y = np.swapaxes(y, -1, -2) if transpose_y else y
    return _contract(np.matmul, (x, y), x.shape[-1], case)


def _dot(x: Any, y: Any, case: Context) -> Near:
    return _contract(lambda a, b: np.sum(a * b, -1), (x, y), x.shape[-1], case)


def _single_product(x: Any, y: Any, case: Context) -> Near:
    if not case.dtype.is_inexact:
        return Near(x * y)
    size = np.abs(x) * np.abs(y)
    magnitude = 2 * size if case.dtype.is_complex else None
    # A 16-bit product is exact in the accumulator, and so is rounded once.
    return Near(x * y, magnitude=magnitude, products=size, signed_zero=False)


def _outer(x: Any, y: Any, case: Context) -> Near:
    return _single_product(x[:, None], y[None, :], case)


def _kron(x: Any, y: Any, case: Context) -> Near:
    rank = max(x.ndim, y.ndim)
    if not rank:
        return _single_product(x, y, case)
    x, y = (each.reshape((1,) * (rank - each.ndim) + each.shape) for each in (x, y))
    places = np.indices([m * n for m, n in zip(x.shape, y.shape, strict=True)])
    blocks, within = zip(*map(np.divmod, places, y.shape), strict=True)
    return _single_product(x[blocks], y[within], case)


def _addmm_call(d: Draw) -> Call:
    left, right = d["shape"]
    (*batch, rows, _), columns = left, right[-1]
    shapes = {"full": (*batch, rows, columns), "row": (columns,), "column": (*batch, rows, 1)}
    shape = (*[1] * len(left), *shapes[d["addend"]])[-3:] if batch else shapes[d["addend"]]
    inputs = {"input": d.tensor(shape), "x": d.tensor(left), "y": d.tensor(right)}
    return Call(inputs, d.pick("beta", "alpha"))


def _addmm(addend: Any, x: Any, y: Any, beta: float, alpha: float, case: Context) -> Near:
    size = abs(alpha) * np.matmul(np.abs(x), np.abs(y))
    # As in BLAS, a zero beta may mean that the addend is not read, even if it is NaN.
    near = product(case, alpha * np.matmul(x, y), size, x.shape[-1] + 2, beta * addend)
    near.stored = 2 * near.stored + np.abs(beta * addend) / 2
    near.free = near.free | (size > case.dtype.max * abs(alpha)) & np.isfinite(size)
    if beta == 0:
        near.also = [alpha * np.matmul(x, y)]
        near.magnitude = case.growth(2 * x.shape[-1] + 2) * size
        if case.conventions.get("zero_beta_ignores_input"):
            near.exact, near.also = near.also[0] + 0 * np.where(np.isfinite(addend), addend, 0), ()
    return near


def _linear_call(d: Draw) -> Call:
    left, right = d["shape"]
    x, weight = d.tensor(left), d.tensor(right)
    bias = parameter(d, right[1:]) if d["bias"] else None
    return Call({"x": x, "weight": weight, "bias": bias})


def _linear(x: Any, weight: Any, bias: Any, case: Context) -> Near:
    size = np.matmul(np.abs(x), np.abs(weight))
    return product(case, np.matmul(x, weight), size, x.shape[-1], bias)


def _einsum_call(d: Draw) -> Call:
    equation, shapes = d["shape"]
    return Call({"operands": [d.tensor(shape) for shape in shapes]}, {"equation": equation})


def _einsum(operands: Sequence[Any], equation: str, case: Context) -> Near:
    exact = np.einsum(equation, *operands)
    size = np.einsum(equation, *map(np.abs, operands))
    terms = equation.partition("->")[0].replace("...", "").split(",")
    lengths = {
        letter: length
        for term, each in zip(terms, operands, strict=True)
        for letter, length in zip(term[::-1], each.shape[::-1], strict=False)
    }
    letters = "".join(terms)
    kept = equation.partition("->")[2] if "->" in equation else None
    summed = [x for x in lengths if (letters.count(x) > 1 if kept is None else x not in kept)]
    near = product(case, exact, size, math.prod(lengths[letter] for letter in summed))
    if len(operands) > 2 or any(letters.count(letter) == 1 for letter in summed):
        # The equation takes two steps, and a tensor is stored between them.
        near.stored, near.free = size / 2, ~(size <= case.dtype.max)
    return near


def _cross_call(d: Draw) -> Call:
    shape, axis = d["shape"]
    return Call({"x": d.tensor(shape), "y": d.tensor(shape)}, {"axis": axis})


def _cross(x: Any, y: Any, axis: int, case: Context) -> Near:
    x, y = np.moveaxis(x, axis, -1), np.moveaxis(y, axis, -1)
    ahead, behind = [1, 2, 0], [2, 0, 1]
    plus = np.moveaxis(x[..., ahead] * y[..., behind], -1, axis)
    minus = np.moveaxis(x[..., behind] * y[..., ahead], -1, axis)
    if not case.dtype.is_inexact:
        return Near(plus - minus)
    size = np.abs(plus) + np.abs(minus)
    underflow = case.dtype.smallest_normal * case.dtype.eps
    return Near(plus - minus, magnitude=2 * size, stored=size / 2, absolute=underflow)


def _trace_call(d: Draw) -> Call:
    shape, axis1, axis2 = d["shape"]
    return Call({"x": d.tensor(shape)}, {"offset": d["offset"], "axis1": axis1, "axis2": axis2})


def _trace(x: Any, offset: int, axis1: int, axis2: int, case: Context) -> Near:
    x = np.moveaxis(x, (axis1, axis2), (-2, -1))
    diagonal = x[(..., *np.nonzero(np.eye(x.shape[-2], x.shape[-1], offset)))]
    if not case.dtype.is_inexact:
        return Near(np.sum(diagonal, -1))
    size = np.sum(np.abs(diagonal), -1)
    return Near(np.sum(diagonal, -1), magnitude=sum_magnitude(case, size, diagonal.shape[-1]))


def _op(
    name: str,
    reference: Callable[..., Any],
    shapes: Mapping[str, Any],
    refusals: Mapping[str, Build],
    *more: Grid,
    build: Build = _pair,
    integers: Sequence[str] = (),
    **attributes: Levels,
) -> Op:
    axes: dict[str, Any] = {"shape": shapes, "layout": LAYOUTS, **attributes, "call": _FORMS}
    grids = [Grid(build, dtypes=_INEXACT, values=PRODUCT_VALUES, **axes), *more]
    grids.append(in_float32(grids[0]))
    if integers:
        axes = {"shape": dict(list(shapes.items())[2:5]), **attributes}
        grids.append(Grid(build, dtypes=integers, values=("ordinary", "huge"), **axes))
    return Op(name, reference, (*integers, *_INEXACT), grids, refusals=refusals)


def _large(**shapes: Any) -> Grid:
    return Grid(_pair, dtypes=FLOATS[:3], values=("ordinary", "integers"), shape=shapes)


def _mismatched(*shapes: Sequence[int] | None, **attrs: Any) -> dict[str, Build]:
    return {"mismatched-shapes": invalid(*shapes, **attrs)}


#: With a whole tile of outputs, kernels split so long an inner axis among their blocks.
_SPLIT = Grid(
    _pair,
    dtypes=["float32"],
    depth="standard",
    values=["integers"],
    shape={"long-inner": ((1, 17, 32_771), (1, 32_771, 16))},
)
_TRANSPOSES = Grid(
    _flagged,
    dtypes=("float16", "float32", "complex64"),
    shape={name: _MATMUL[name] for name in ("odd", "square", "folded", "broadcast")},
    transpose_x=BOTH,
    transpose_y=BOTH,
    call=("plain", "after"),
)


def _bilinear_call(d: Draw) -> Call:
    rows, left, right, outputs = d["shape"]
    inputs = {"x": d.tensor((rows, left)), "y": d.tensor((rows, right))}
    bias = parameter(d, (outputs,)) if d["bias"] else None
    return Call({**inputs, "weight": parameter(d, (outputs, left, right)), "bias": bias})


def _bilinear(x: Any, y: Any, weight: Any, bias: Any, case: Context) -> Any:
    found = np.sum(np.matmul(x, weight) * y, -1).T
    return found if bias is None else found + bias


OPS = [
    by_signature(
        "bilinear",
        stepwise(_bilinear),
        FLOATS,
        _bilinear_call,
        Signature(
            pairs=lambda rows=4, left=3, right=5, outputs=2: (rows, left, right, outputs),
            lacks=dict.fromkeys(
                ("empty-left", "empty-right", "empty-outputs"), "A layer has weights."
            ),
            longest=259,
        ),
        values=FINITE,
        bias=BOTH,
    ),
    _op(
        "addmm",
        _addmm,
        _MATRICES,
        {
            **_mismatched((2, 2), (2, 3), (4, 2), beta=1.0, alpha=1.0),
            "mismatched-addend": invalid((3, 2), (2, 3), (3, 2), beta=1.0, alpha=1.0),
        },
        build=_addmm_call,
        addend=("full", "row", "column"),
        beta=(1.0, 0.0, -0.5),
        alpha=(1.0, 2.0, -0.75),
    ),
    _op(
        "baddbmm",
        _addmm,
        _BMM,
        _mismatched((2, 2, 2), (2, 2, 3), (2, 4, 2), beta=1.0, alpha=1.0),
        build=_addmm_call,
        addend=("full", "row", "column"),
        beta=(1.0, 0.0, -0.5),
        alpha=(1.0, 2.0, -0.75),
    ),
    _op(
        "bmm",
        _matmul,
        _BMM,
        _mismatched((2, 2, 3), (2, 4, 2)) | {"mismatched-batch": invalid((2, 2, 3), (3, 3, 2))},
        _large(many=((65_539, 1, 2), (65_539, 2, 1))),
        _SPLIT,
    ),
    _op(
        "cross",
        _cross,
        _CROSS,
        {"not-three": invalid((2, 4), (2, 4), axis=1)},
        build=_cross_call,
        integers=_INTEGERS,
    ),
    _op(
        "dot",
        _dot,
        _DOT,
        _mismatched((3,), (4,)),
        _large(long=((70_001,), (70_001,))),
        integers=_INTEGERS,
    ),
    _op(
        "einsum",
        _einsum,
        _EINSUM,
        {
            "mismatched-shapes": lambda d: Call(
                {"operands": [d.tensor((2, 3)), d.tensor((4, 2))]}, {"equation": "ij,jk->ik"}
            ),
            "unknown-label": lambda d: Call({"operands": [d.tensor((2,))]}, {"equation": "i->j"}),
        },
        build=_einsum_call,
    ),
    _op("kron", _kron, _KRON, {}, _large(long=((17, 16), (15, 17))), integers=_INTEGERS),
    _op(
        "linear",
        _linear,
        _LINEAR,
        _mismatched((2, 3), (4, 2), None) | {"mismatched-bias": invalid((2, 3), (3, 4), (3,))},
        build=_linear_call,
        bias=BOTH,
    ),
    _op(
        "matmul",
        _matmul,
        _MATMUL,
        _mismatched((2, 3), (4, 2)) | {"mismatched-batch": invalid((2, 2, 3), (3, 3, 2))},
        _TRANSPOSES,
        _large(**_MATMUL_LARGE),
        Grid(_pair, dtypes=FLOATS[:3], shape=_MATRIX_VECTOR, layout=LAYOUTS),
        integers=_INTEGERS,
    ),
    _op("mv", _matmul, _MV, _mismatched((2, 3), (4,)), _large(tall=((65_539, 2), (2,)))),
    _op("outer", _outer, _OUTER, {}, _large(long=((65_539,), (2,))), integers=_INTEGERS),
    _op(
        "trace",
        _trace,
        _TRACE,
        {"axis-too-large": invalid((3, 3), offset=0, axis1=0, axis2=2)},
        build=_trace_call,
        integers=("int64",),
        offset=(0, 2, -1, 40),
    ),
]

_PRODUCT = Signature(matrices=lambda rows=5, inner=7, columns=3: ((rows, inner), (inner, columns)))
_VOCABULARY = {"vocabulary": {"rows": 9219, "inner": 64, "columns": 50_304}}
_PROJECTION = {"projection": {"rows": 513, "inner": 4096, "columns": 1024}}
SIGNATURES = {
    "addmm": _PRODUCT,
    "bmm": Signature(
        batch=lambda rows=2, height=5, inner=7, width=3: (
            (rows, height, inner),
            (rows, inner, width),
        ),
        models={"attention": {"rows": 33, "height": 256, "inner": 64, "width": 256}},
    ),
    "cross": Signature(
        inner=lambda rows=5: ((rows, 3), 1),
        outer=lambda rows=5: ((3, rows), 0),
        lacks=dict.fromkeys(("empty-x", "empty-y"), "A vector has three components."),
    ),
    "dot": Signature(
        vectors=lambda length=7: ((length,), (length,)),
        batch=lambda rows=5, length=7: ((rows, length), (rows, length)),
    ),
    "einsum": Signature(
        product=lambda rows=5, inner=7, columns=3: ("ij,jk->ik", [(rows, inner), (inner, columns)]),
        total=lambda length=7: ("i,i->", [(length,), (length,)]),
        scalars=lambda: (",->", [(), ()]),
        middle_batch=lambda length=3: ("abc,bcd->abd", [(2, length, 5), (length, 5, 4)]),
        only_batch=lambda length=3: ("abc,cab->bca", [(2, length, 5), (5, 2, length)]),
        turned=lambda length=3: ("abc->cab", [(2, length, 5)]),
    ),
    "kron": Signature(
        matrices=lambda rows=2, columns=3, height=4, width=5: ((rows, columns), (height, width)),
        scalars=lambda: ((), ()),
    ),
    "linear": _PRODUCT.but(
        tokens=lambda rows=2, tokens=5, inner=7: ((rows, tokens, inner), (inner, 3)),
        rank5=lambda inner=7: ((2, 1, 3, 2, inner), (inner, 3)),
        large={"bias": True},
        deep_models=_VOCABULARY,
        models={"query-key-value": {"rows": 32_769, "inner": 768, "columns": 2304}},
    ),
    "matmul": _PRODUCT.but(
        broadcast=lambda rows=2, height=5, inner=7: ((rows, height, inner), (1, inner, 3)),
        vectors=lambda inner=7: ((inner,), (inner,)),
        vector_left=lambda rows=2, inner=7: ((inner,), (rows, inner, 3)),
        vector_right=lambda rows=5, inner=7: ((rows, inner), (inner,)),
        models=_PROJECTION,
        deep_models=_VOCABULARY,
    ),
    "mv": Signature(matrix=lambda rows=5, inner=7: ((rows, inner), (inner,))),
    "outer": Signature(vectors=lambda rows=5, columns=7: ((rows,), (columns,))),
    "trace": Signature(
        batch=lambda rows=2, height=3, width=5: ((rows, height, width), 1, 2),
        matrix=lambda height=3, width=5: ((height, width), 0, 1),
    ),
}
SIGNATURES["baddbmm"] = SIGNATURES["bmm"].but(models=None)
