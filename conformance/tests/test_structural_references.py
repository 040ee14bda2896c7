"""Known values anchor the references of the ops that select, move or make values."""

import math

import mpmath
import numpy as np
import pytest

from kernelgate_conformance.answers import Holds, MustRaise, Near
from kernelgate_conformance.catalog import all_ops, find_op
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.judging.bounds import compare
from kernelgate_conformance.spec import Context

A = np.array
NAN, INF = math.nan, math.inf
M = A([[1.0, 2, 3], [4, 5, 6]])
V = A([10.0, 20, 30, 40])
KEYS = A([2.0, -NAN, 1, 2, -INF])
ONE = A([1.0])
PAD = {"value": 9, "channels_last": False}
FFT = {"n": None, "axis": -1, "norm": "backward"}
STEP = {"learning_rate": 0.5, "weight_decay": 0.25}
ADAM = {**STEP, "step": 2, "betas": (0.5, 0.75), "epsilon": 1.0}
ALONG = (V, A([1, 1, 3]), A([2.0, 3, 50]))


def row(op, args, wanted, **attrs):
    return pytest.param(op, args, attrs, wanted, id=op)


KNOWN = [
    row("adagrad", [2 * ONE, 2.5 * ONE, 7 * ONE], [[1.7], [16]], **STEP, epsilon=1),
    row(
        "adadelta",
        [0 * ONE, 2 * ONE, 2 * ONE, 8 * ONE],
        [[-1.5], [3], [8.5]],
        **STEP,
        rho=0.5,
        epsilon=1,
    ),
    row("allclose", [KEYS, KEYS], [False], equal_nan=False),
    row("equal_all", [V, V], [True]),
    row("histogram", [A([-1.0, 0, 1, 2, 2.5])], [[1, 2]], bins=2, min=0, max=2),
    row("isin", [V, A([30.0, 5])], [[True, True, False, True]], invert=True),
    row("diag", [M], [[2, 6]], offset=1),
    row("diag_embed", [A([[7.0]])], [[[[0, 0], [7, 0]]]], offset=-1, dims=(-2, -1)),
    row("diagonal_scatter", [M, A([8.0, 9])], [[[1, 8, 3], [4, 5, 9]]], offset=1),
    row("fill_diagonal", [M], [[[0, 2, 3], [4, 0, 6]]], value=0),
    row("tril_indices", [2, 3], [[[0, 1, 1], [0, 0, 1]]], offset=0, dtype="int64"),
    row("triu_indices", [2, 3], [[[0, 0, 1], [1, 2, 2]]], offset=1, dtype="int64"),
    row("as_strided", [M], [[[1, 3], [2, 4]]], shape=[2, 2], stride=[1, 2]),
    row("rot90", [M[None]], [[[[3, 6], [2, 5], [1, 4]]]], k=1),
    row("sliding_windows", [V], [[[10, 20, 30], [20, 30, 40]]], axis=0, size=3, step=1),
    row("unbind", [M], [[1, 4], [2, 5], [3, 6]], axis=1),
    row("unstack", [M], [[1, 2, 3], [4, 5, 6]], axis=0),
    row("view", [M], [[[1, 2], [3, 4], [5, 6]]], shape=[3, -1]),
    row("view_dtype", [ONE], [[1023 << 52]], dtype="int64"),
    row("gather_tree", [A([[[1, 2]], [[3, 4]]]), A([[[0, 0]], [[1, 1]]])], [[[[2, 2]], [[3, 4]]]]),
    row("embedding_bag", [A([[0, 1, 1]]), M], [[[3, 4, 5]]], mode="mean"),
    row("index_fill", [M, A([2, 0])], [[[9, 2, 9], [9, 5, 9]]], axis=1, value=9),
    row("index_sample", [M, A([[2], [0]])], [[[3], [4]]]),
    row("masked_scatter", [V, A([False, True, False, True]), M], [[10, 1, 30, 2]]),
    row("segment_sum", [M.T, A([0, 2, 2])], [[[1, 4], [0, 0], [5, 11]]]),
    row("take", [M, A([3, -1])], [[4, 6]]),
    row("logspace", [0.0, 3.0, 4, 2.0, "float64"], [[1, 2, 4, 8]]),
    row("sequence_mask", [A([2, 0])], [[[1, 1, 0], [0, 0, 0]]], maxlen=3, dtype="int64"),
    row("to_tensor", [], [[[1, 2]]], data=[[1, 2]], dtype="float64"),
    row("fft2", [M[:, :2]], [[[12, -2], [-6, 0]]], norm="backward"),
    row("rfft2", [M[:, :2]], [[[6, -1], [-3, 0]]], norm="ortho"),
    row("irfft2", [A([[12, -2], [-6, 0j]])], [[[1, 2], [4, 5]]], norm="backward"),
    row("meshgrid", [[A([1.0, 2]), A([3.0])]], [[[1], [2]], [[3], [3]]]),
    row("expand_as", [A([1.0, 2])], [[[1, 2], [1, 2]]], y=np.zeros((2, 2))),
    row(
        "unique_consecutive",
        [A([2.0, 2, 1, 2])],
        [[2, 1, 2], [0, 0, 1, 2], [2, 1, 1]],
        axis=None,
        details=True,
    ),
    row(
        "rmsprop",
        [ONE, 2 * ONE, 2 * ONE, ONE, None],
        [[0], [3], [1]],
        learning_rate=0.5,
        weight_decay=0,
        rho=0.5,
        epsilon=1,
        momentum=0.5,
    ),
    row("clip_by_global_norm", [[A([3.0]), A([4.0])]], [[0.6], [0.8]], clip_norm=1),
    row("check_finite_and_unscale", [[A([4.0]), A([INF])]], [[1], [INF], [True]], scale=A([4.0])),
    row(
        "update_loss_scaling",
        [[ONE]],
        [[16], [0], [0], [1]],
        scale=A([8.0]),
        good=A([2]),
        bad=A([1]),
        found_inf=A([False]),
        growth_interval=3,
        backoff_interval=2,
        growth=2,
        backoff=0.5,
    ),
    row("all_gather", [[ONE, 2 * ONE]], [[[1], [2]]] * 2),
    row("all_reduce", [[2 * ONE, 3 * ONE]], [[6]] * 2, reduce="prod"),
    row("all_to_all", [list(M[:, :2])], [[1, 4], [2, 5]]),
    row("broadcast", [[ONE, 2 * ONE]], [[2]] * 2, source=1),
    row("reduce_scatter", [list(M[:, :2])], [5, 7], reduce="sum"),
    row("send_recv", [[ONE, 2 * ONE, 3 * ONE]], [[3], [1], [2]]),
    row("argsort", [KEYS], [[4, 2, 0, 3, 1]], axis=0, descending=False, stable=True),
    row("argsort", [KEYS], [[1, 0, 3, 2, 4]], axis=0, descending=True, stable=True),
    row("sort", [KEYS], [[NAN, 2, 2, 1, -INF]], axis=-1, descending=True, stable=False),
    row("topk", [KEYS], [[-INF, 1]], k=A(2), axis=0, largest=False, sorted=True),
    row("kthvalue", [M], [[2, 5]], k=2, axis=1, keepdim=False),
    row("nonzero", [A([[-0.0, NAN], [3, 0]])], [[[0, 1], [1, 0]]]),
    row("searchsorted", [V, A([20, NAN, 5])], [[2, 4, 0]], right=True, out_int32=False),
    row("searchsorted", [V, A([20.0])], [[1]], right=False, out_int32=False),
    row("unique", [A([3, 1, 3])], [[1, 3], [1, 0], [1, 0, 1], [1, 2]], axis=None, details=True),
    row("bincount", [A([2, 0, 2]), None], [[1, 0, 2, 0]], minlength=4),
    row("bincount", [A([2, 0, 2, 0]), V], [[60, 0, 40]], minlength=0),
    row("broadcast_to", [ONE], [[[1, 1]]], shape=[1, 2]),
    row("expand", [M[:, :1]], [[[[1, 1], [4, 4]]]], shape=A([1, -1, 2])),
    row("concat", [[M, M[:, :1]]], [[[1, 2, 3, 1], [4, 5, 6, 4]]], axis=-1),
    row("diagonal", [M], [[4]], offset=1, axis1=1, axis2=0),
    row("flatten", [M[None]], [[[1, 2, 3, 4, 5, 6]]], start_axis=-2, stop_axis=2),
    row("flip", [M], [[[3, 2, 1], [6, 5, 4]]], axis=[-1]),
    row("pad", [M[:1, :2]], [[[9, 1, 2], [9, 9, 9]]], pad=[1, 0, 0, 1], mode="constant", **PAD),
    row("pad", [V], [[30, 20, 10, 20, 30, 40, 30]], pad=[2, 1], mode="reflect", **PAD),
    row("pad", [V], [[10, 10, 20, 30, 40]], pad=[1, 0], mode="replicate", **PAD),
    row("pad", [V], [[40, 10, 20, 30, 40, 10]], pad=[1, 1], mode="circular", **PAD),
    row("repeat_interleave", [V], [[10, 10, 40]], repeats=[2, 0, 0, 1], axis=0),
    row("reshape", [M], [[[1, 2], [3, 4], [5, 6]]], shape=[-1, 2]),
    row("roll", [M], [[[6, 1, 2], [3, 4, 5]]], shifts=[1], axis=None),
    row("slice", [M], [[[2, 3], [5, 6]]], axes=[1], starts=[-2], ends=[99]),
    row("split", [V], [[10], [20, 30], [40]], num_or_sections=[1, -1, 1], axis=0),
    row("squeeze", [M[None, :1]], [[[1, 2, 3]]], axis=[-2]),
    row("stack", [list(M)], [[[1, 4], [2, 5], [3, 6]]], axis=-1),
    row("strided_slice", [V], [[40, 20]], axes=[0], starts=[9], ends=[-9], strides=[-2]),
    row("tile", [V[:2]], [[[10, 20, 10, 20]]], repeat_times=[1, 2]),
    row("transpose", [M], [[[1, 4], [2, 5], [3, 6]]], perm=[1, 0]),
    row("tril", [M], [[[1, 2, 0], [4, 5, 6]]], diagonal=1),
    row("triu", [M], [[[0, 2, 3], [0, 0, 6]]], diagonal=1),
    row("unsqueeze", [V[:2]], [[[10], [20]]], axis=[-1]),
    row("embedding", [A([1, 0]), M], [[[4, 5, 6], [1, 2, 3]]], padding_idx=0),
    row("gather", [M, A(-1)], [[3, 6]], axis=1),
    row("gather_nd", [M, A([[1, 0], [0, -1]])], [[4, 3]]),
    row("index_select", [M, A([2, 2])], [[[3, 3], [6, 6]]], axis=1),
    row("masked_select", [M, A([True, False, True])], [[1, 3, 4, 6]]),
    row("masked_fill", [V, V > 25, -INF], [[10, 20, -INF, -INF]]),
    row("one_hot", [A([2, 0])], [[[0, 0, 1], [1, 0, 0]]], num_classes=3),
    row("take_along_axis", [M, A([[2], [0]])], [[[3], [4]]], axis=1),
    row("index_add", ALONG, [[10, 25, 30, 90]], axis=0),
    row("index_put", [M, (A([0, 1]), A([-1, 0])), ONE], [[[1, 2, 1], [1, 5, 6]]], accumulate=False),
    row("scatter", ALONG, [[10, 5, 30, 50]], overwrite=False),
    row("scatter_nd_add", [V, A([[0], [0]]), V[:2]], [[40, 20, 30, 40]]),
    row("put_along_axis", ALONG, [[10, 120, 30, 2000]], axis=0, reduce="mul", include_self=True),
    row("put_along_axis", ALONG, [[10, 3, 30, 50]], axis=0, reduce="amax", include_self=False),
    row("getitem", [M, (slice(None, None, -1), A([0, -1]))], [[[4, 6], [1, 3]]]),
    row("setitem", [M, (M > 4,), 0.0], [[[1, 2, 3], [4, 0, 0]]]),
    row("arange", [], [[1, 0.75, 0.5]], start=1, end=0.25, step=-0.25, dtype=""),
    row("linspace", [], [[1, 1.5, 2]], start=1, stop=2, num=3, dtype=""),
    row("eye", [], [[[1, 0, 0], [0, 1, 0]]], num_rows=2, num_columns=3, dtype=""),
    row("full", [], [[7, 7]], shape=[2], fill_value=7, dtype=""),
    row("full_like", [ONE], [[7]], fill_value=7, dtype=None),
    row("fft", [V], [[100, -20 + 20j, -20, -20 - 20j]], **FFT),
    row("ifft", [V], [[25, -5 - 5j, -5, -5 + 5j]], **FFT),
    row("rfft", [V], [[50, -10 + 10j, -10]], **{**FFT, "norm": "ortho"}),
    row("irfft", [A([100 + 7j, -20 + 20j, -20 + 3j])], [V], **FFT),
    row("sgd", [4 * ONE, ONE], [[3]], **STEP),
    row("momentum", [4 * ONE, ONE, 4 * ONE], [[2], [4]], momentum=0.5, use_nesterov=False, **STEP),
    row(
        "momentum", [4 * ONE, ONE, 2 * ONE], [[2.25], [3]], momentum=0.5, use_nesterov=True, **STEP
    ),
    # The corrected moments are 4 and 4, so the step is 0.5 * 4 / (2 + 1).
    row("adam", [4 * ONE, ONE, 4 * ONE, ONE, None], [[4 - 2 / 3], [3], [1.75]], **ADAM),
    row("adamw", [4 * ONE, 2 * ONE, 4 * ONE, ONE, 7 * ONE], [[3.1], [3], [1.75], [7]], **ADAM),
]


def answers(op, args, dtype="float64", conventions=None, /, **attrs):
    return find_op(op).evaluate(args, attrs, Context(DTYPES[dtype], {}, conventions or {}))


def accepts(found, outputs, dtype="float32"):
    near = [each for each in found if not isinstance(each, Holds)]
    values = all(
        compare(A(got), want, DTYPES[dtype]).ok.all()
        for got, want in zip(outputs, near, strict=True)
        if isinstance(want, Near)
    )
    holds = [each for each in found if isinstance(each, Holds)]
    return values and not any(x.check([*map(A, outputs)], *x.arguments) for x in holds)


@pytest.mark.parametrize(("op", "args", "attrs", "wanted"), KNOWN)
def test_a_reference_gives_the_known_value(op, args, attrs, wanted):
    found = [each.exact for each in answers(op, args, **attrs) if isinstance(each, Near)]
    for exact, want in zip(found, wanted, strict=True):
        assert np.shape(exact) == np.shape(want)
        np.testing.assert_allclose(exact, want, rtol=1e-15)


def test_every_op_has_a_known_value():
    families = {find_op(each.id).family for each in KNOWN}
    ops = {op.name for op in all_ops().values() if op.family in families and not op.only_kind}
    assert ops == {each.id for each in KNOWN}


@pytest.mark.parametrize(
    ("indices", "right"),
    [([0, 3], True), ([3, 0], True), ([0, 0], False), ([0, 1], False), ([0, 4], False)],
)
def test_any_tie_may_win_topk_but_only_once(indices, right):
    found = answers("topk", [A([2.0, 1, 0, 2])], k=2, axis=0, largest=True, sorted=True)
    assert accepts(found, [[2.0, 2.0], indices]) == right


@pytest.mark.parametrize(("kept", "right"), [(2, True), (3, True), (5, False), (20, False)])
def test_a_contested_place_holds_one_of_its_updates(kept, right):
    assert accepts(answers("scatter", ALONG, overwrite=True), [[10.0, kept, 30, 50]]) == right


def test_a_backend_without_negative_indices_must_refuse_them():
    declared = {"no_negative_indices": True}
    assert answers("gather", [V, A([-1])], "float64", declared, axis=0) == [
        MustRaise("negative-index")
    ]


def test_a_running_sum_is_not_a_range():
    step = np.float32(0.1)
    found = answers("arange", [], "float32", start=0, end=99.95, step=float(step), dtype="")
    assert accepts(found, [np.arange(1000, dtype=np.float32) * step])
    assert not accepts(found, [np.cumsum(np.full(1000, step)) - step])


def test_a_transform_needs_twiddle_factors_of_full_precision():
    x = np.random.default_rng(0).standard_normal(256).astype(np.float32)
    found = answers("fft", [x.astype(float)], "float32", **FFT)
    twiddles = np.exp(-2j * np.pi * np.outer(np.arange(256), np.arange(256)) / 256)
    coarse = twiddles.real.astype(np.float16) + 1j * twiddles.imag.astype(np.float16)
    assert accepts(found, [np.fft.fft(x)], "complex64")
    assert not accepts(found, [(coarse @ x).astype(np.complex64)], "complex64")


def test_the_transform_is_as_fine_as_long_double():
    x = np.random.default_rng(0).standard_normal(13)
    got = answers("fft", [x.astype(np.longdouble)], **FFT)[0].exact[5].real
    with mpmath.workdps(40):
        exact = mpmath.fsum(x[j] * mpmath.cospi(mpmath.mpf(10 * j) / 13) for j in range(13))
        error = mpmath.mpf(float(got)) + float(got - float(got)) - exact
    assert abs(error) < 8 * float(np.finfo(np.longdouble).eps) * np.abs(x).sum()
