"""The gradients that kernels are held to, checked without any framework."""

import random
from dataclasses import replace

import numpy as np
import pytest

from kernelgate_conformance import catalog
from kernelgate_conformance.answers import Near, Shaped
from kernelgate_conformance.autodiff.bounded import Arithmetic, Ratio
from kernelgate_conformance.autodiff.derivatives import DERIVATIVES
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.messages import Declaration, Response, Tensor, leaves, map_leaves
from kernelgate_conformance.dtypes import DTYPES, HAS_EXTENDED
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.kinds.gradient import KIND, differentiated, is_differentiable
from kernelgate_conformance.spec import widen

STEP, TOLERANCE = (1e-9, 1e-6) if HAS_EXTENDED else (1e-6, 1e-3)
# A lookup's true derivative reaches its padding row.
CONVENTIONS = {"trains_padding": True}
# cast's reference is a staircase, and its gradient the identity by convention.
OPS = [
    name
    for name, op in catalog.all_ops().items()
    if is_differentiable(op) and name != "cast" and not op.random
]
BACKEND = Declaration({}, list(DTYPES), ["int64"], [], "", {}, {})


def cases_of(op):
    """Small cases that between them hold every level of every attribute, and complex numbers."""
    grid, choose = KIND.grids(op)[0], random.Random(0).choice
    dtypes = [name for name in ("float64", "complex128") if name in op.dtypes] or ["float32"]
    fixed = {
        "values": next(iter(grid.axes.get("values", [""]))),
        "layout": "contiguous",
        "wrt": "all",
    }
    seen = set()
    for _ in range(60):
        dtype = choose(dtypes)
        row = {axis: fixed.get(axis) or choose(list(each)) for axis, each in grid.axes.items()}
        marks = {dtype, *(each for each in row.items() if each[0] != "shape")}
        if marks <= seen or not grid.allows(dtype, row):
            continue
        case = Case(op, KIND, dtype, grid, row)
        call = grid.build(case.draw())
        sizes = [each.data.size for each in leaves(call.args) if isinstance(each, Tensor)]
        slow = op.name in ("digamma", "erfinv", "i0", "i0e", "i1", "i1e", "lgamma")
        if 1 < max(sizes) < (500 if slow else 5000) and min(sizes):
            seen |= marks
            yield case, call


def noise(rng, like):
    found = rng.standard_normal(like.shape)
    return found + 1j * rng.standard_normal(like.shape) if like.dtype.kind == "c" else found


def weighted_outputs(case, call, args):
    answers = case.op.evaluate(args, widen(call.attrs), case.context(CONVENTIONS))
    outputs = [each for each in answers if isinstance(each, Near | Shaped)]
    pairs = zip(outputs, widen(call.options["cotangents"]), strict=False)
    return [np.real(np.conj(g) * output.exact) for output, g in pairs if g is not None]


def derivative_along(case, call, directions):
    def shifted(step):
        stream = iter(range(len(leaves(call.args))))

        def move(leaf):
            direction = directions.get(next(stream))
            return leaf if direction is None else leaf + step * direction.astype(leaf.dtype)

        return weighted_outputs(case, call, map_leaves(move, widen(call.args)))

    step = STEP if DTYPES[case.dtype].precision == 53 else 1e-6
    gaps = [above - below for above, below in zip(shifted(step), shifted(-step), strict=True)]
    return sum(np.sum(gap, where=np.isfinite(gap)) for gap in gaps) / (2 * step)


@pytest.mark.parametrize("name", OPS)
@np.errstate(all="ignore")
def test_the_reference_agrees_with_central_differences(name):
    rng, checked = np.random.default_rng(0), 0

    def off_kinks(tensor):
        if not DTYPES[tensor.dtype].is_inexact:
            return tensor
        moved = tensor.data + 1e-3 * noise(rng, tensor.data)
        return replace(tensor, data=DTYPES[tensor.dtype].round(moved))

    for case, call in cases_of(catalog.find_op(name)):
        call = differentiated(case, call.map_tensors(off_kinks))
        answers = [each for each in KIND.answers(case, call, CONVENTIONS) if isinstance(each, Near)]
        for position, answer in zip(call.options["wrt"], answers, strict=True):
            direction = np.where(answer.free, 0, noise(rng, answer.exact))
            terms = np.where(answer.free, 0, np.real(np.conj(answer.exact) * direction))
            allowed = TOLERANCE * (np.sum(np.abs(terms)) + 1e-3)
            numerical = derivative_along(case, call, {position: direction})
            assert abs(np.sum(terms) - numerical) <= allowed, (case.id, position)
            checked += np.count_nonzero(direction)
    assert checked


def judged(case_id, backward):
    trial = Trial(catalog.find_case(case_id), BACKEND)
    inputs, (cotangent,) = [x.data for x in trial.call.args], trial.call.options["cotangents"]
    dtype = DTYPES[trial.case.dtype]
    outputs = [Tensor(dtype.round(each), dtype.name) for each in backward(*inputs, cotangent.data)]
    return [failure.kind for failure in trial.judge(Response("ok", outputs=outputs)).failures]


@pytest.mark.parametrize(
    ("derivative", "failures"), [(0, []), (0.3, []), (1, []), (1.01, ["value"]), (-0.01, ["value"])]
)
def test_at_a_kink_any_subgradient_is_accepted_and_nothing_else(derivative, failures):
    case = "relu/gradient/float32/values=ties,shape=odd,layout=contiguous,wrt=all"
    assert judged(case, lambda x, g: [g * np.where(x == 0, derivative, x > 0)]) == failures


@pytest.mark.parametrize(
    ("share", "failures"),
    [
        (lambda tied: tied / tied.sum(-1, keepdims=True), []),
        (lambda tied: tied & (tied.cumsum(-1) == 1), []),
        (lambda tied: tied, ["property"]),
        (lambda tied: tied * (tied.sum(-1, keepdims=True) == 1), ["property"]),
    ],
    ids=["evenly", "to the first", "whole to each", "to none"],
)
def test_tied_maxima_share_one_gradient(share, failures):
    case = "max/gradient/float32/values=ties,shape=inner,layout=contiguous,keepdim=true,wrt=all"
    assert judged(case, lambda x, g: [g * share(x == x.max(-1, keepdims=True))]) == failures


@pytest.mark.parametrize(("accumulator", "failures"), [("float32", []), ("float16", ["value"])])
def test_a_broadcast_must_be_summed_in_a_wide_accumulator(accumulator, failures):
    case = "add/gradient/float16/values=ordinary,shape=row,layout=contiguous,wrt=rest"
    assert judged(case, lambda x, y, g: [np.cumsum(g, 0, accumulator)[-1]]) == failures


@pytest.mark.parametrize(("constant", "failures"), [(np.float64, []), (np.float32, ["value"])])
def test_float64_is_held_to_float64(constant, failures):
    case = "erf/gradient/float64/values=ordinary,shape=odd,layout=contiguous,wrt=all"
    scale = float(constant(2 / np.sqrt(np.pi)))
    assert judged(case, lambda x, g: [g * scale * np.exp(-x * x)]) == failures


@pytest.mark.parametrize(
    ("kept", "scale", "failures"), [(0.5, 2, []), (0.5, 1, ["value"]), (1, 2, ["statistics"])]
)
def test_the_gradient_of_dropout_is_masked_and_scaled(kept, scale, failures):
    classes = "shape=long,layout=contiguous,p=0.5,training=true,mode=upscale_in_train,wrt=all"
    draw = np.random.default_rng(0).random
    found = judged(
        f"dropout/gradient/float32/{classes}", lambda x, g: [g * scale * (draw(g.shape) < kept)]
    )
    assert found == failures


def test_each_of_numpys_real_functions_has_its_derivative():
    functions = [x for x in vars(np).values() if isinstance(x, np.ufunc) and not x.signature]
    real = {x for x in functions if {"d->d", "dd->d"} & {*x.types}}
    lacking = {x.__name__ for x in real - DERIVATIVES.keys()}
    assert lacking == {"conjugate", "floor_divide", "nextafter", "spacing"}
    arithmetic, step = Arithmetic(DTYPES["float64"], np.sqrt), np.longdouble(2) ** -20
    for function, derivative in DERIVATIVES.items():
        point = np.longdouble([1.3 if function is np.acosh else 0.7, 0.3])[: function.nin]
        found = derivative(*map(arithmetic.exact, point))
        for place, each in enumerate(found if isinstance(found, tuple) else [found]):
            each = each.top / each.bottom if isinstance(each, Ratio) else each
            shift = step * (np.arange(function.nin) == place)
            wanted = (function(*point + shift) - function(*point - shift)) / (2 * step)
            assert float(getattr(each, "value", each)) == pytest.approx(wanted, abs=1e-8), function
