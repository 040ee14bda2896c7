"""Anchors the references of linear algebra, layers, losses and language models.

Every expected value is small enough to work out from the op's definition.
"""

from math import cos, exp, inf, log, nan, sin, tanh

import numpy as np
import pytest

from kernelgate_conformance.answers import Near
from kernelgate_conformance.catalog import all_ops
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.spec import Context

FAMILIES = ("linear algebra", "neural network", "loss", "language models")


def f(*rows):
    return np.array(rows, np.longdouble)


def i(*values):
    return np.array(values)


def conv(rank, **changes):
    attrs = {"stride": [1] * rank, "padding": [0] * rank, "dilation": [1] * rank, "groups": 1}
    return {**attrs, "channels_last": False, **changes}


def resize(mode, size=None, scale=None, align_corners=False):
    attrs = {"size": size, "scale": scale, "mode": mode, "align_corners": align_corners}
    return {**attrs, "channels_last": False}


def sample(padding_mode, align_corners=True, mode="bilinear"):
    return {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}


def no_weights(gates):
    return [np.zeros(shape, np.longdouble) for shape in [(gates, 1)] * 2 + [gates] * 2]


ONE_WAY = {"lengths": None, "bidirectional": False}
ALIGNED = {
    "label": i([1]),
    "input_lengths": i(2),
    "label_lengths": i(1),
    "blank": 0,
    "reduction": "sum",
}
#: A query, a key and a value for three tokens, whose scores are all equal.
EVEN = [f(*values).reshape(3, 1, 1) for values in ([0, 0, 0], [1, 1, 1], [1, 2, 6])]
A, B = f([1, 2], [3, 4]), f([5, 6], [7, 8])
NINE = f([[1, 2, 3], [4, 5, 6], [7, 8, 9]])[None]
LINE = f([[1, 2, 3, 4, 5]])
PAIR = f([[[0, 8]]])
WINDOW = {"kernel": [2, 2], "stride": [2, 2], "padding": [0, 0], "ceil_mode": True}
POOL = {**WINDOW, "channels_last": False}
PADDED = {**POOL, "padding": [1, 1], "divisor": None}
NORM = {"epsilon": 3, "channels_last": False}
STATISTICS = {**NORM, "mean": f(1), "variance": f(13)}
LABELS = {"weight": None, "ignore_index": -100, "reduction": "none"}
ODDS = f([0, log(3)], [log(3), 0], [0, 0])
HEADS = [f([[1]], [[1]])[None], f([[0]], [[log(3)]])[None], f([[4]], [[8]])[None]]
ATTEND = {"mask": None, "causal": False, "scale": None}
TRIANGLE = {"upper": True, "transpose": False, "unitriangular": False}
ROTATE = {"offset": 2, "base": 100.0}
ROUTED = [f([1]), f([0, log(2), log(5)]), f([[8]], [[16]], [[32]])]

#: The op, its inputs, its attributes, and each of its outputs, flattened.
FLOORED = {"ceil_mode": False, "channels_last": False}
VOLUME, PEAK = f([[[[1, 2]], [[7, 4]]]]), f([[1, 5, 3]])
DEEP = {"kernel": [2, 1, 1], "stride": [1] * 3, "padding": [0] * 3, **FLOORED}
HALVED = {"kernel": [2], "stride": [2], "padding": [1], **FLOORED}
WINDOWS = {"kernel": [1, 2], "stride": [1, 1], "padding": [0, 0], "dilation": [1, 1]}

KNOWN = [
    ("adaptive_avg_pool3d", [VOLUME], {"size": [1, 1, 2], "channels_last": False}, [4, 3]),
    ("adaptive_max_pool2d", [PEAK[None]], {"size": [1, 2], "indices": True}, [5, 5], [1, 1]),
    ("avg_pool1d", [PEAK], {**HALVED, "exclusive": False, "divisor": None}, [0.5, 4]),
    ("avg_pool3d", [VOLUME], {**DEEP, "exclusive": True, "divisor": None}, [4, 3]),
    ("max_pool1d", [PEAK], {**HALVED, "indices": True}, [1, 5], [0, 1]),
    ("max_pool3d", [VOLUME], {**DEEP, "indices": True}, [7, 4], [2, 3]),
    ("max_unpool2d", [f([[[7]]]), i([[[2]]])], {}, [0, 0, 7, 0]),
    ("conv1d_transpose", [PEAK, f([[1, 10]]), None], conv(1, output_padding=[0]), [1, 15, 53, 30]),
    (
        "conv3d_transpose",
        [VOLUME, f([[[[1]], [[10]]]]), None],
        conv(3, output_padding=[0] * 3),
        [1, 2, 17, 24, 70, 40],
    ),
    (
        "channel_shuffle",
        [f([0, 1, 2, 3, 4, 5])],
        {"groups": 2, "channels_last": False},
        [0, 3, 1, 4, 2, 5],
    ),
    (
        "pixel_unshuffle",
        [f([[[1, 2, 3, 4], [5, 6, 7, 8]]])],
        {"factor": 2, "channels_last": False},
        [1, 3, 2, 4, 5, 7, 6, 8],
    ),
    ("fold", [f([[1, 2], [10, 20]])], {"size": [1, 3], **WINDOWS}, [1, 12, 20]),
    (
        "local_response_norm",
        [f([[[1]], [[2]]])],
        {"size": 3, "alpha": 3, "beta": 0.5, "k": 4},
        [1 / 3, 2 / 3],
    ),
    (
        "affine_grid",
        [f([[2, 0, 1], [0, 1, 0]])],
        {"size": [1, 1, 1, 2], "align_corners": False},
        [0, 0, 2, 0],
    ),
    ("bilinear", [f([1, 2]), f([3]), f([[10], [100]]), f(5)], {}, [635]),
    ("cdist", [f([0, 0]), f([3, 4], [0, 1])], {"p": 2}, [5, 1]),
    ("dist", [f(3, -4), f(0)], {"p": 1}, [7]),
    ("cosine_similarity", [f(3, 4), f(0, 2)], {"axis": 0}, [0.8]),
    ("matrix_norm", [f([1, -2], [3, 4])], {"p": 1, "keepdim": False}, [6]),
    ("matrix_power", [f([1, 1], [1, 0])], {"n": 3}, [3, 2, 2, 1]),
    ("slogdet", [f([0, 2], [3, 1])], {}, [-1], [np.log(6)]),
    ("cholesky_solve", [f([6], [4]), f([2, 0], [1, 1])], {"upper": False}, [1, 1]),
    ("eigh", [f([2, 99], [1, 2])], {"UPLO": "L"}, [1, 3]),
    ("matmul", [A, B], {}, [19, 22, 43, 50]),
    ("matmul", [A, B], {"transpose_x": True}, [26, 30, 38, 44]),
    ("bmm", [A[None], B[None]], {}, [19, 22, 43, 50]),
    ("mv", [A, f(1, -1)], {}, [-1, -1]),
    ("dot", [A, B], {}, [17, 53]),
    ("outer", [f(1, 2), f(3, 4)], {}, [3, 4, 6, 8]),
    ("kron", [f([1, 2]), f([1, 10], [3, 0])], {}, [1, 10, 2, 20, 3, 0, 6, 0]),
    ("addmm", [f(1, 2), A, B], {"beta": -2, "alpha": 0.5}, [7.5, 7, 19.5, 21]),
    ("linear", [f(1, -1), B, f(10, 20)], {}, [8, 18]),
    ("einsum", [[A, B]], {"equation": "ij,kj->ki"}, [17, 39, 23, 53]),
    ("cross", [f(1, 2, 3), f(4, 5, 6)], {"axis": 0}, [-3, 6, -3]),
    ("trace", [NINE[0, 0]], {"offset": 1, "axis1": 1, "axis2": 0}, [12]),
    ("det", [A], {}, [-2]),
    ("det", [f([0, 0], [1, 2])], {}, [0]),
    ("inv", [A], {}, [-2, 1, 1.5, -0.5]),
    ("solve", [f([0, 2], [4, 1]), f(6, 7)], {}, [1, 3]),
    ("cholesky", [f([4, 2], [2, 10])], {"upper": True}, [2, 1, 0, 3]),
    ("triangular_solve", [f([1, 2], [nan, 4]), f([5], [8])], TRIANGLE, [1, 2]),
    (
        "triangular_solve",
        [f([nan, 2], [nan, nan]), f([5], [8])],
        {**TRIANGLE, "transpose": True, "unitriangular": True},
        [5, -2],
    ),
    ("conv1d", [LINE, f([[1, 10]]), f(100)], conv(1, dilation=[2]), [131, 142, 153]),
    ("conv1d", [LINE, f([[1, 10]]), None], conv(1, padding="same"), [21, 32, 43, 54, 5]),
    ("conv1d", [A[None], f([[2]], [[3]]), None], conv(1, groups=2), [2, 4, 9, 12]),
    (
        "conv1d",
        [A[None], f([[2]], [[3]]), None],
        conv(1, groups=2, channels_last=True),
        [2, 6, 6, 12],
    ),
    (
        "conv2d",
        [NINE, A[None, None], None],
        conv(2, stride=[2, 2], padding=[1, 1]),
        [4, 18, 36, 77],
    ),
    ("conv3d", [NINE[None], A[None, None, None], None], conv(3), [37, 47, 67, 77]),
    (
        "conv2d_transpose",
        [f([[[1, 2]]]), f([[[1, 10, 100]]]), None],
        conv(2, stride=[1, 2], padding=[0, 1], output_padding=[0, 1]),
        [10, 102, 20, 200],
    ),
    (
        "unfold",
        [NINE],
        {"kernel": [1, 2], "stride": [2, 1], "padding": [0, 0], "dilation": [1, 2]},
        [1, 7, 3, 9],
    ),
    (
        "pixel_shuffle",
        [f(*range(8)).reshape(1, 4, 1, 2)],
        {"factor": 2, "channels_last": False},
        [0, 2, 1, 3, 4, 6, 5, 7],
    ),
    ("avg_pool2d", [NINE], {**POOL, "exclusive": False, "divisor": None}, [3, 4.5, 7.5, 9]),
    ("avg_pool2d", [NINE], {**POOL, "exclusive": True, "divisor": 2}, [6, 4.5, 7.5, 4.5]),
    ("avg_pool2d", [NINE], {**PADDED, "exclusive": True}, [1, 2.5, 5.5, 7]),
    ("avg_pool2d", [NINE], {**PADDED, "exclusive": False}, [0.25, 1.25, 2.75, 7]),
    ("max_pool2d", [-NINE], {**POOL, "indices": True}, [-1, -3, -7, -9], [0, 2, 6, 8]),
    ("adaptive_avg_pool2d", [NINE], {"size": [1, 2], "channels_last": False}, [4.5, 5.5]),
    ("layer_norm", [f(1, 3), f(2, 4), f(1, 1)], {"shape": [2], "epsilon": 3}, [0, 3]),
    ("rms_norm", [f(1, 7), f(6, 12)], {"shape": [2], "epsilon": 11}, [1, 14]),
    ("group_norm", [f([[1], [3], [5], [7]]), None, None], {**NORM, "groups": 2}, [-0.5, 0.5] * 2),
    ("instance_norm", [A[None], f(2, 4), None], {**NORM, "epsilon": 0.75}, [-1, 1, -2, 2]),
    (
        "batch_norm",
        [f([1], [3]), None, None],
        {**STATISTICS, "training": False, "momentum": None},
        [0, 0.5],
    ),
    (
        "batch_norm",
        [f([1], [3]), None, None],
        {**STATISTICS, "training": True, "momentum": 0.75},
        *([-0.5, 0.5], [1.25], [10.25]),
    ),
    ("normalize", [f([3, 4], [0.3, 0])], {"axis": 1, "p": 2, "epsilon": 0.5}, [0.6, 0.8, 0.6, 0]),
    ("interpolate", [LINE], resize("nearest", size=[3]), [1, 2, 4]),
    ("interpolate", [PAIR[0]], resize("linear", scale=[2.0]), [0, 2, 6, 8]),
    ("interpolate", [PAIR[0]], resize("linear", [5], align_corners=True), [0, 2, 4, 6, 8]),
    ("interpolate", [PAIR], resize("cubic", [1, 4]), [-0.84375, 1.8125, 6.1875, 8.84375]),
    ("grid_sample", [PAIR, f([[[0.5, 0], [2, 0]]])], sample("zeros"), [6, 4]),
    ("grid_sample", [PAIR, f([[[0.25, 0], [2, 0]]])], sample("border", False), [6, 8]),
    ("grid_sample", [PAIR, f([[[2.5, 0], [-1.5, 0]]])], sample("reflection"), [2, 2]),
    ("grid_sample", [PAIR, f([[[0.2, 0], [-0.2, 0]]])], sample("zeros", mode="nearest"), [8, 0]),
    ("l1_loss", [f(1, 5), f(2, 2)], {"reduction": "mean"}, [2]),
    ("mse_loss", [f(1, 5), f(2, 2)], {"reduction": "sum"}, [10]),
    *(
        ("smooth_l1_loss", [f(1, 5), f(2, 2)], {"reduction": "none", "delta": 2, **form}, wanted)
        for form, wanted in [({"is_huber": True}, [0.5, 4]), ({"is_huber": False}, [0.25, 2])]
    ),
    (
        "binary_cross_entropy_with_logits",
        [f(log(3), -800, 800)],
        {"label": f(0.5, 1, 0), "weight": f(2), "pos_weight": f(3), "reduction": "none"},
        [3 * log(4 / 3) + log(4), 4800, 1600],
    ),
    (
        "kl_div",
        [f([-1, -2], [-3, -4])],
        {"label": f([1, 0], [0.5, 0.5]), "log_target": False, "reduction": "batchmean"},
        [(4.5 - log(2)) / 2],
    ),
    ("kl_div", [f(-3)], {"label": f(-1), "log_target": True, "reduction": "sum"}, [2 * exp(-1)]),
    (
        "nll_loss",
        [-NINE[0, 0], i(2, 1, 0)],
        {"weight": f(1, 9, 3), "ignore_index": 1, "reduction": "mean"},
        [4],
    ),
    ("cross_entropy", [ODDS + 900, i(0, 0, -100)], {**LABELS, "axis": 1}, [log(4), log(4 / 3), 0]),
    (
        "cross_entropy",
        [ODDS[:1], i(0)],
        {**LABELS, "axis": -1, "label_smoothing": 0.5},
        [0.75 * log(4) + 0.25 * log(4 / 3)],
    ),
    ("scaled_dot_product_attention", HEADS, ATTEND, [7, 7]),
    ("scaled_dot_product_attention", HEADS, {**ATTEND, "scale": 2}, [7.6] * 2),
    (
        "scaled_dot_product_attention",
        HEADS,
        {**ATTEND, "causal": True},
        [4, 7],
    ),
    (
        "scaled_dot_product_attention",
        HEADS,
        {**ATTEND, "mask": f([-inf, 0], [log(3), 0])},
        [8, 6],
    ),
    (
        "rotary_embedding",
        [f([[[1, 0, 0, 1]]])],
        {**ROTATE, "interleaved": True},
        [cos(2), sin(2), -sin(0.2), cos(0.2)],
    ),
    (
        "rotary_embedding",
        [f([[[1, 0, 0, 1]]])],
        {**ROTATE, "interleaved": False},
        [cos(2), -sin(0.2), sin(2), cos(0.2)],
    ),
    (
        "baddbmm",
        [f([[1, 1], [1, 1]]), A[None], B[None]],
        {"beta": 2, "alpha": -1},
        [-17, -20, -41, -48],
    ),
    ("eigvalsh", [f([2, 99], [1, 2])], {"UPLO": "L"}, [1, 3]),
    ("svd", [f([0, -3], [4, 0], [0, 0])], {"full_matrices": False}, [4, 3]),
    ("lstsq", [f([1], [1]), f([1], [3])], {}, [2]),
    (
        "binary_cross_entropy",
        [f(0.25, 0)],
        {"label": f(0, 1), "weight": None, "reduction": "none"},
        [-log(0.75), 100],
    ),
    ("label_smooth", [f([1, 0])], {"prior_dist": None, "epsilon": 0.5}, [0.75, 0.25]),
    # Of the four paths through two steps, three spell the one label.
    ("ctc_loss", [f([[0, 0]], [[0, 0]])], ALIGNED, [-log(3 / 4)]),
    # The label comes at either step, on a path of three even choices.
    ("rnnt_loss", [np.zeros((1, 2, 2, 2), np.longdouble)], ALIGNED, [-log(2 / 8)]),
    # With no weights every gate is a half, and every candidate is 0.
    ("gru", [f([[1]]), [f([[4]])], no_weights(3)], ONE_WAY, [2], [2]),
    (
        "lstm",
        [f([[1]]), [f([[9]]), f([[4]])], no_weights(4)],
        ONE_WAY,
        [tanh(2) / 2],
        [tanh(2) / 2],
        [2],
    ),
    (
        "deform_conv2d",
        [PAIR, f([[[0, 0]], [[0.25, 0.5]]]), f([[[2]]]), f(1), None],
        {"stride": 1, "padding": 0, "dilation": 1, "deformable_groups": 1, "groups": 1},
        [5, 9],
    ),
    (
        "roi_align",
        [NINE],
        {
            "boxes": f([0, 0, 2, 2]),
            "boxes_num": i(1),
            "output_size": (1, 2),
            "spatial_scale": 1,
            "sampling_ratio": 1,
            "aligned": False,
        },
        [4.5, 5.5],
    ),
    # The second query does not see the first key.
    (
        "flashmask_attention",
        [x[None] for x in EVEN],
        {"bounds": i([[[1], [3], [3]]]), "causal": True},
        [1, 2, 4],
    ),
    ("varlen_attention", EVEN, {"starts": i(0, 1, 3), "causal": False, "scale": 1}, [1, 4, 4]),
    (
        "paged_attention",
        [EVEN[0][:1], *(x[..., None] for x in EVEN[1:])],
        {"table": i([2, 0, 1]), "lengths": i(2)},
        [3.5],
    ),
    ("fused_bias_act", [f(0, 3), f(1, 1)], {"activation": "swiglu"}, [4 / (1 + exp(-1))]),
    (
        "fused_layer_norm",
        [f(0, 1), f(2, 2), f(1, 1), f(0, 1), f(1, 1)],
        {"epsilon": 3},
        [0, 2],
        [1, 3],
    ),
    (
        "fused_rms_norm",
        [f(0, 1), f(3, 3), f(1, 1), f(0, 1), f(1, 1)],
        {"epsilon": 4},
        [2, 4],
        [1, 3],
    ),
    ("fused_linear", [f([1, 1]), A, f(10, 20)], {"transpose_weight": True}, [13, 27]),
    (
        "fused_feedforward",
        [f([5, 5]), [A, B], [f(-9, 0), f(1, 2)], [f(1, 1), f(1, 1)]],
        {"activation": "relu", "pre_layer_norm": True},
        [48, 55],
    ),
    (
        "moe_permute",
        [f([1], [2])],
        {
            "routes": i([1, 0], [1, -1]),
            "gates": f([3, 4], [5, 0]),
            "counts": [1, 2],
            "alignment": 2,
        },
        [1, 0, 1, 2],
        [0, 2, -1, 3],
        [4, 0, 3, 5],
    ),
    (
        "moe_unpermute",
        [f([1], [9], [2], [4])],
        {"places": i([0, 2], [-1, 3]), "routes": i([1, 0], [1, -1]), "gates": f(4, 0, 3, 5)},
        [3, 4],
        [3, 4, 5, 0],
    ),
    # 448 and the least subnormal, times 1 and -2.
    (
        "scaled_matmul",
        [i([126, 1]), i([56, -64])],
        {
            "x_scale": f([2]),
            "y_scale": f([4]),
            "bias": None,
            "format": "float8_e4m3fn",
            "dtype": "",
        },
        [8 * (448 - 2**-8)],
    ),
    ("moe_dispatch_combine", ROUTED, {"k": 2, "renormalize": False}, [24]),
    ("moe_dispatch_combine", ROUTED, {"k": 2, "renormalize": True}, [192 / 7]),
    ("weight_quantize", [f([-14, 1], [3, 7])], {"bits": 4, "group_size": -1}, [2, 1]),
    (
        "weight_only_linear",
        [f([1, 2])],
        {"weight": i([3], [-7]), "scale": f([2], [0.5]), "bias": f(10), "bits": 4, "group_size": 1},
        [9],
    ),
]


@pytest.mark.parametrize("row", KNOWN, ids=lambda row: row[0])
def test_a_reference_gives_the_known_value(row):
    name, inputs, attrs, *wanted = row
    answers = all_ops()[name].evaluate(inputs, attrs, Context(DTYPES["float64"]))
    got = [np.ravel(each.exact).astype(float) for each in answers if isinstance(each, Near)]
    assert len(got) == len(wanted)
    for values, expected in zip(got, wanted, strict=True):
        assert values.tolist() == pytest.approx(expected, rel=1e-13, abs=1e-14)


def test_every_op_of_these_families_has_a_known_value():
    names = {op.name for op in all_ops().values() if op.family in FAMILIES and not op.only_kind}
    assert names == {row[0] for row in KNOWN} | {"lu", "qr"}


@pytest.mark.parametrize(
    ("name", "attrs", "factors", "right"),
    [
        ("qr", {"mode": "reduced"}, [[[0.6, -0.8], [0.8, 0.6]], [[5, 2], [0, -1]]], True),
        ("qr", {"mode": "reduced"}, [[[-0.6, -0.8], [-0.8, 0.6]], [[-5, -2], [0, -1]]], True),
        ("qr", {"mode": "reduced"}, [[[3, 2], [4, 1]], [[1, 0], [0, 1]]], False),
        ("qr", {"mode": "reduced"}, [[[1, 0], [0, 1]], [[3, 2], [4, 1]]], False),
        ("lu", {}, [[[4, 1], [0.75, 1.25]], [2, 2]], True),
        ("lu", {}, [[[4, 1], [0.75, 1.25]], [1, 2]], False),
        ("lu", {}, [[[3, 2], [4 / 3, -5 / 3]], [1, 2]], False),
    ],
)
def test_any_valid_factors_pass_and_no_others(name, attrs, factors, right):
    *_, holds = all_ops()[name].evaluate([f([3, 2], [4, 1])], attrs, Context(DTYPES["float64"]))
    assert (holds.check([*map(np.array, factors)], *holds.arguments) is None) == right
