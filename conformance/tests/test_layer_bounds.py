"""The bounds of products and layers pass a right kernel and fail the usual wrong one."""

import numpy as np
import pytest

from kernelgate_conformance.answers import Holds, Near
from kernelgate_conformance.catalog import find_kind, find_op
from kernelgate_conformance.device.messages import Tensor, map_leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.judging.bounds import compare


def accepted(name, kernel, dtype="float32", **classes):
    """For each of the op's cases in those classes, whether the kernel's answer is accepted."""
    kind, verdicts = find_kind("forward"), []
    for case in kind.cases(find_op(name)):
        wanted = all(case.classes.get(axis) in labels for axis, labels in classes.items())
        if case.dtype != dtype or not wanted:
            continue
        call = kind.call(case)
        args, attrs = map_leaves(
            lambda x: x.data if isinstance(x, Tensor) else x, (call.args, call.attrs)
        )
        with np.errstate(all="ignore"):
            got = DTYPES[dtype].round(kernel(*args, **attrs))
        verdicts.append(all(holds(got, each, dtype) for each in kind.answers(case, call, {})))
    assert verdicts
    return verdicts


def holds(got, answer, dtype):
    if isinstance(answer, Holds):
        return answer.check([got], *answer.arguments) is None
    assert isinstance(answer, Near)
    return compare(got, answer, DTYPES[dtype]).ok.all()


def running_sum(accumulator):
    def matmul(x, y):
        products = x.astype(accumulator)[:, :, None] * y.astype(accumulator)
        return np.cumsum(products, 1, dtype=accumulator)[:, -1]

    return matmul


def tf32(x):
    return (np.ascontiguousarray(x).view(np.uint32) & 0xFFFFE000).view(np.float32)


def layer_norm(variance, deviation=lambda variance, epsilon: np.sqrt(variance + epsilon)):
    def kernel(x, weight, bias, shape, epsilon):
        axes = tuple(range(-len(shape), 0))
        mean = x.mean(axes, keepdims=True)
        y = (x - mean) / deviation(variance(x, mean, axes), epsilon)
        return y * (1 if weight is None else weight) + (0 if bias is None else bias)

    return kernel


def two_pass(x, mean, axes):
    return ((x - mean) ** 2).mean(axes, keepdims=True)


def one_pass(x, mean, axes):
    return (x * x).mean(axes, keepdims=True) - mean * mean


def attention(shifted):
    def kernel(query, key, value, mask, causal, scale):
        key, value = (np.repeat(x, query.shape[2] // x.shape[2], 2) for x in (key, value))
        scores = np.einsum("bqhd,bkhd->bhqk", query, key) * (scale or query.shape[-1] ** -0.5)
        powers = np.exp(scores - shifted * scores.max(-1, keepdims=True))
        return np.einsum("bhqk,bkhd->bqhd", powers / powers.sum(-1, keepdims=True), value)

    return kernel


def by_inverse(a, b):
    return np.linalg.inv(a) @ b


FINITE = ["ordinary", "offset", "positive", "integers"]
MATRICES = {"shape": ["odd", "square", "deep", "tiles"], "values": FINITE}
ROWS = {"shape": ["odd", "blocks", "two-axes"]}
SCENARIOS = {
    "half accumulator": (
        *("matmul", running_sum(np.float32), running_sum(np.float16)),
        {"dtype": "float16", **MATRICES},
    ),
    "TF32": ("matmul", running_sum(np.float32), lambda x, y: tf32(x) @ tf32(y), MATRICES),
    "last term dropped": (
        *("matmul", np.matmul, lambda x, y: x[:, :-1] @ y[:-1]),
        {"shape": ["long"], "values": ["integers", "ordinary"]},
    ),
    "one-pass variance": (
        *("layer_norm", layer_norm(two_pass), layer_norm(one_pass)),
        {"values": ["offset"], **ROWS},
    ),
    "epsilon outside the root": (
        *("layer_norm", layer_norm(two_pass), layer_norm(two_pass, lambda v, e: np.sqrt(v) + e)),
        {"values": ["thousandths"], **ROWS},
    ),
    "unshifted softmax": (
        *("scaled_dot_product_attention", attention(1), attention(0)),
        {"values": ["high-scores", "low-scores"], "mask": ["none"]},
    ),
    "solving by the inverse": (
        *("solve", np.linalg.solve, by_inverse),
        {"values": ["ill-conditioned"]},
    ),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_bound_separates_right_from_wrong(scenario):
    name, right, wrong, classes = SCENARIOS[scenario]
    assert all(accepted(name, right, **classes))
    assert not all(accepted(name, wrong, **classes))


@pytest.mark.parametrize(("rounding", "passes"), [(np.round, True), (np.trunc, False)])
def test_quantised_codes_must_be_the_nearest(rounding, passes):
    kind = find_kind("forward")
    case = next(
        x for x in kind.cases(find_op("weight_quantize")) if x.classes["values"] == "ordinary"
    )
    call = kind.call(case)
    _, scale, codes = kind.answers(case, call, {})
    x = call.inputs["x"].data
    got = rounding(x / np.repeat(scale.exact, len(x) // len(scale.exact), 0)).astype(np.int8)
    assert (codes.check([got], *codes.arguments) is None) is passes
