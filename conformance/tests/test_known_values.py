"""Anchors each reference of the elementwise and reducing families to something outside NumPy."""

import math
from math import inf, nan

import mpmath as mp
import numpy as np
import pytest

from kernelgate_conformance.catalog import all_ops
from kernelgate_conformance.dtypes import DTYPES, HAS_EXTENDED
from kernelgate_conformance.spec import Context


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def gelu_tanh(x):
    return x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))


SAME = "acos asin asinh atan atanh cos cosh digamma erf erfinv exp expm1 log1p sin sinh tan tanh"
ROW = {"axis": 0, "keepdim": False}

#: op, its definition, attributes, and the points at which to compare.
DEFINITIONS = [
    *((name, getattr(mp, name), {}, (-0.75, 1e-9, 0.3)) for name in SAME.split()),
    *((name, getattr(mp, name), {}, (1.5, 1e20)) for name in ("acosh", "log", "log10", "sqrt")),
    ("erfc", mp.erfc, {}, (-0.75, 5.0)),
    ("exp2", lambda x: 2**x, {}, (-0.75, 30.5)),
    ("i0e", lambda x: mp.besseli(0, x) / mp.exp(abs(x)), {}, (-0.75, 30.5)),
    ("i1e", lambda x: mp.besseli(1, x) / mp.exp(abs(x)), {}, (-0.75, 30.5)),
    ("log2", lambda x: mp.log(x, 2), {}, (0.3, 1e20)),
    ("deg2rad", mp.radians, {}, (-37.0,)),
    ("rad2deg", mp.degrees, {}, (-0.3,)),
    ("i0", lambda x: mp.besseli(0, x), {}, (-0.3, 50.0)),
    ("i1", lambda x: mp.besseli(1, x), {}, (-0.3, 50.0)),
    ("lgamma", lambda x: mp.log(abs(mp.gamma(x))), {}, (-2.5, 0.3, 50.0)),
    ("logit", lambda x: mp.log(x / (1 - x)), {"eps": None}, (0.1, 0.9)),
    ("reciprocal", lambda x: 1 / x, {}, (-0.3,)),
    ("rsqrt", lambda x: 1 / mp.sqrt(x), {}, (0.3,)),
    ("sinc", mp.sincpi, {}, (0.0, -0.3, 1000.4)),
    ("celu", lambda x: 2 * mp.expm1(x / 2), {"alpha": 2.0}, (-0.3, -1e-9)),
    ("elu", lambda x: 2 * mp.expm1(x), {"alpha": 2.0}, (-0.3, -1e-9)),
    ("gelu", lambda x: x * mp.ncdf(x), {"approximate": False}, (-1.3, 0.3)),
    ("gelu", gelu_tanh, {"approximate": True}, (-1.3, 0.3)),
    ("hardsigmoid", lambda x: (x + 3) / 6, {}, (0.3,)),
    ("hardswish", lambda x: x * (x + 3) / 6, {}, (0.3,)),
    ("log_sigmoid", lambda x: mp.log(sigmoid(x)), {}, (-800.0, 0.3, 30.0)),
    ("mish", lambda x: x * mp.tanh(mp.log1p(mp.exp(x))), {}, (-30.0, 0.3)),
    ("selu", lambda x: mp.mpf("1.050700987355480493419335") * x, {}, (0.3,)),
    ("selu", lambda x: mp.mpf("1.758099340847376859940218") * mp.expm1(x), {}, (-0.3,)),
    ("sigmoid", sigmoid, {}, (-30.0, 0.3)),
    *((name, lambda x: x * sigmoid(x), {}, (-30.0, 0.3)) for name in ("silu", "swish")),
    (
        "softplus",
        lambda x: mp.log1p(mp.exp(2 * x)) / 2,
        {"beta": 2.0, "threshold": 5.0},
        (-30.0, 2.0),
    ),
    ("softsign", lambda x: x / (1 + abs(x)), {}, (-0.3,)),
    ("stanh", lambda x: 3 * mp.tanh(x / 2), {"scale_a": 0.5, "scale_b": 3.0}, (-0.3,)),
    ("tanhshrink", lambda x: x - mp.tanh(x), {}, (-2.3,)),
]

#: op, inputs, attributes, result.
VALUES = [
    ("abs", [[-2.5, -0.0]], {}, [2.5, 0]),
    ("ceil", [[-1.5, 1.25]], {}, [-1, 2]),
    ("floor", [[-1.5, 1.25]], {}, [-2, 1]),
    ("trunc", [[-1.5, 1.75]], {}, [-1, 1]),
    ("frac", [[-1.5, 1.75]], {}, [-0.5, 0.75]),
    ("round", [[0.5, 1.5, 2.5, -2.5]], {}, [0, 2, 2, -2]),
    ("negative", [[1.5]], {}, [-1.5]),
    ("square", [[-1.5]], {}, [2.25]),
    ("sign", [[-3.0, 0.0, nan]], {}, [-1, 0, nan]),
    ("signbit", [[-0.0, 0.0]], {}, [True, False]),
    ("isfinite", [[1.0, inf, nan]], {}, [True, False, False]),
    ("isinf", [[1.0, -inf, nan]], {}, [False, True, False]),
    ("isnan", [[1.0, inf, nan]], {}, [False, False, True]),
    ("lgamma", [[-inf, 0.0, -3.0]], {}, [inf, inf, inf]),
    ("logit", [[0.0]], {"eps": 0.25}, [-math.log(3)]),
    ("cast", [[-1.75, 1.75]], {"dtype": "int8"}, [-1, 1]),
    ("cast", [[2049.0, 2051.0, 65520.0]], {"dtype": "float16"}, [2048, 2052, inf]),
    ("cast", [[257, 259]], {"dtype": "bfloat16"}, [256, 260]),
    ("clip", [[-3.0, 0.5, 3.0, nan]], {"min": -1, "max": 2}, [-1, 0.5, 2, nan]),
    ("nan_to_num", [[nan, inf, -inf]], {"nan": 1.0, "posinf": 2.0, "neginf": 3.0}, [1, 2, 3]),
    ("scale", [[2.0]], {"scale": 3.0, "bias": 1.0, "bias_after_scale": False}, [9]),
    ("glu", [[4.0, 0.0]], {"axis": 0}, [2]),
    ("swiglu", [[1.0], [3.0]], {}, [3 / (1 + 1 / math.e)]),
    ("prelu", [[[-2.0, -2.0]], [0.5, 3.0]], {"data_format": "NCHW"}, [[-1, -6]]),
    ("hardshrink", [[-0.5, 0.75]], {"threshold": 0.5}, [0, 0.75]),
    ("softshrink", [[-0.5, -0.75]], {"threshold": 0.5}, [0, -0.25]),
    ("hardtanh", [[-3.0, 3.0]], {"min": -1.0, "max": 2.0}, [-1, 2]),
    ("leaky_relu", [[-2.0, 2.0]], {"negative_slope": 0.25}, [-0.5, 2]),
    ("relu", [[-2.0, 2.0, nan]], {}, [0, 2, nan]),
    ("relu6", [[-2.0, 7.0]], {}, [0, 6]),
    ("softplus", [[3.0]], {"beta": 2.0, "threshold": 5.0}, [3]),
    ("thresholded_relu", [[1.0, 1.5]], {"threshold": 1.0, "value": 9.0}, [9, 1.5]),
    ("softmax", [[0.0, math.log(3), -inf]], {"axis": 0}, [0.25, 0.75, 0]),
    ("log_softmax", [[900.0, 900.0]], {"axis": 0}, [-math.log(2)] * 2),
    ("add", [[1.5], [2.0]], {}, [3.5]),
    ("subtract", [[1.5], [2.0]], {}, [-0.5]),
    ("multiply", [[1.5], [-2.0]], {}, [-3]),
    ("divide", [[1.0, 1.0], [4.0, -0.0]], {}, [0.25, -inf]),
    ("floor_divide", [[-7, 7], [2, -2]], {}, [-4, -4]),
    ("remainder", [[-7.0, 7.0], [3.0, -3.0]], {}, [2, -2]),
    ("pow", [[-2.0, nan, -inf], [3.0, 0.0, 0.5]], {}, [-8, 1, inf]),
    ("atan2", [[1.0, -0.0], [-1.0, -1.0]], {}, [0.75 * math.pi, -math.pi]),
    ("copysign", [[2.0], [-0.0]], {}, [-2]),
    ("fmax", [[nan, 1.0], [2.0, 0.0]], {}, [2, 1]),
    ("fmin", [[nan, 1.0], [2.0, 0.0]], {}, [2, 0]),
    ("maximum", [[nan, 1.0], [2.0, 0.0]], {}, [nan, 1]),
    ("minimum", [[nan, 1.0], [2.0, 0.0]], {}, [nan, 0]),
    ("gcd", [[-12, 0], [18, 5]], {}, [6, 5]),
    ("lcm", [[-4, 0], [6, 5]], {}, [12, 0]),
    ("heaviside", [[-1.0, 0.0, 1.0], [0.5] * 3], {}, [0, 0.5, 1]),
    ("hypot", [[3e200, inf], [4e200, nan]], {}, [5e200, inf]),
    ("lerp", [[2.0], [10.0], [0.25]], {}, [4]),
    ("logaddexp", [[900.0, -inf], [900.0, -inf]], {}, [900 + math.log(2), -inf]),
    ("nextafter", [[0.0], [-1.0]], {}, [-5e-324]),
    ("where", [[True, False], [1.0, 2.0], [3.0, 4.0]], {}, [1, 4]),
    *(
        (name, [[1.0, 2.0, 3.0, nan], [2.0] * 4], {}, truth)
        for name, truth in {
            "equal": [0, 1, 0, 0],
            "not_equal": [1, 0, 1, 1],
            "greater_equal": [0, 1, 1, 0],
            "greater_than": [0, 0, 1, 0],
            "less_equal": [1, 1, 0, 0],
            "less_than": [1, 0, 0, 0],
        }.items()
    ),
    ("isclose", [[3.1, 4.0], [4.0, 3.1]], {"rtol": 0.25, "atol": 0, "equal_nan": False}, [1, 0]),
    ("logical_and", [[2, 0], [1, 1]], {}, [1, 0]),
    ("logical_or", [[2, 0], [0, 0]], {}, [1, 0]),
    ("logical_xor", [[2, 0], [1, 1]], {}, [0, 1]),
    ("logical_not", [[nan, -0.0]], {}, [0, 1]),
    ("bitwise_and", [[12], [10]], {}, [8]),
    ("bitwise_or", [[12], [10]], {}, [14]),
    ("bitwise_xor", [[12], [10]], {}, [6]),
    ("bitwise_not", [[12]], {}, [-13]),
    ("bitwise_left_shift", [[-3], [2]], {}, [-12]),
    ("bitwise_right_shift", [[-3], [1]], {}, [-2]),
    ("all", [[]], ROW, True),
    ("any", [[]], ROW, False),
    ("prod", [[]], ROW, 1),
    ("prod", [[2.0, -3.0]], ROW, -6),
    ("argmax", [[1.0, 5.0, 5.0]], ROW, 1),
    ("argmin", [[1.0, nan, 0.0]], ROW, 1),
    ("count_nonzero", [[nan, -0.0, 2.0]], ROW, 2),
    ("logsumexp", [[900.0, 900.0, -inf]], ROW, 900 + math.log(2)),
    ("max", [[-2.0, -1.0]], ROW, -1),
    ("min", [[-2.0, nan]], ROW, nan),
    ("mean", [[1.0, 2.0]], ROW, 1.5),
    ("median", [[9.0, 1.0, 2.0, 4.0]], ROW, 3),
    ("nanmean", [[1.0, nan, 2.0]], ROW, 1.5),
    ("nansum", [[1.0, nan, 2.0]], ROW, 3),
    ("sum", [[2**53, 1]], ROW, 2**53 + 1),
    ("var", [[1.0, 2.0, 6.0]], {**ROW, "unbiased": True}, 7),
    ("std", [[1.0, 5.0]], {**ROW, "unbiased": False}, 2),
    ("vector_norm", [[3.0, -4.0, 5.0]], {**ROW, "p": 3.0}, 6),
    ("addcmul", [[1.0], [2.0], [3.0]], {"value": -0.5}, [-2]),
    ("fmod", [[-7.0, 7.0], [3.0, -3.0]], {}, [-1, 1]),
    ("ldexp", [[3.0, 3.0], [2, -1]], {}, [12, 1.5]),
    ("xlogy", [[0.0, 2.0, 0.0], [0.0, math.e, nan]], {}, [0, 2, nan]),
    ("angle", [[-1 + 0j, 1 - 1j]], {}, [math.pi, -math.pi / 4]),
    ("as_real", [[1 + 2j]], {}, [[1, 2]]),
    ("nanmedian", [[4.0, nan, 1.0, 9.0, 6.0]], ROW, 4),
    ("quantile", [[30.0, 10.0, 20.0]], {**ROW, "q": 0.375, "interpolation": "linear"}, 17.5),
    ("cummax", [[1.0, 3.0, 2.0, nan, 9.0]], {"axis": 0}, [1, 3, 3, nan, nan]),
    ("cummin", [[2.0, 3.0, 1.0]], {"axis": 0}, [2, 2, 1]),
    ("cumprod", [[2, 3, -1]], {"axis": 0}, [2, 6, -6]),
    ("cumsum", [[2.0, 3.0, -1.0]], {"axis": 0}, [2, 5, 4]),
    ("logcumsumexp", [[-inf, 0.0, 0.0]], {"axis": 0}, [-inf, 0, math.log(2)]),
]


def exact(name, inputs, attrs, wide=np.longdouble):
    arrays = [np.array(each) for each in inputs]
    case = Context(DTYPES["int64" if arrays[0].dtype.kind == "i" else "float64"])
    arrays = [each.astype(wide) if each.dtype.kind == "f" else each for each in arrays]
    return np.asarray(all_ops()[name].evaluate(arrays, attrs, case)[0].exact)


@pytest.mark.parametrize(("name", "definition", "attrs", "points"), DEFINITIONS)
def test_a_reference_is_finer_than_the_kernels_it_judges(name, definition, attrs, points):
    for wide, error in ((np.longdouble, 2.0**-59 if HAS_EXTENDED else 1e-14), (np.float64, 1e-14)):
        with mp.workprec(150):
            for x, found in zip(points, exact(name, [points], attrs, wide), strict=True):
                top, bottom = found.as_integer_ratio()
                assert abs(mp.mpf(top) / bottom / definition(mp.mpf(x)) - 1) < error


@pytest.mark.parametrize(("name", "inputs", "attrs", "result"), VALUES)
def test_a_reference_gives_the_known_value(name, inputs, attrs, result):
    found = exact(name, inputs, attrs)
    if found.dtype.kind == "f":
        np.testing.assert_allclose(found.astype(float), result, rtol=1e-15, strict=False)
    else:
        assert found.tolist() == result
