"""The readers of traced lines and recordings, on any text at all."""

import contextlib
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from kernelgate_conformance.calls import files, recordings, traced, values
from kernelgate_conformance.calls.given import Unreadable
from kernelgate_conformance.device.calls.summaries import summary

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)

_PIECES = (
    *("Tensor(", "list[", "tuple(", "slice(", "Dtype(", "type(", "complex(", "numpy.int8(", ")"),
    *("]", "[", ",", "2", "-1", "1e999", '"float32"', "float16", "None", "x=", "strides=", "-"),
    *("math.inf", "paddle.Size(", "Place(gpu:0)", "**", "lambda:", "...", "[2, 3]", "\0", '"'),
)
_KEYS = st.sampled_from(
    "tensor tuple slice dtype float complex constant shape strides range values masked true".split()  # noqa: SIM905
)
_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["float32", "inf", "device", True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=8,
)


@seeded
@given(st.lists(st.sampled_from(_PIECES), max_size=10))
def test_a_traced_line_is_read_or_refused(pieces):
    with contextlib.suppress(Unreadable):
        assert traced.read_line(f"paddle.f({''.join(pieces)})").key


@seeded
@given(_JSON, st.dictionaries(_KEYS, _JSON, max_size=2))
def test_a_recorded_line_is_read_or_refused(argument, fields):
    tensor = {"tensor": {"shape": [2], "dtype": "float32", **fields}}
    with contextlib.suppress(Unreadable):
        line = json.dumps({"function": "torch.f", "args": [argument, tensor]})
        assert recordings.read_line(line).key


def test_every_form_of_a_traced_argument():
    call = traced.read_line(
        'paddle.Tensor.__radd__(Tensor(paddle.Size([2, 3]),"uint16",place=Place(gpu:0),'
        'is_contiguous=False,strides=[1, 2]), list[], "list[a]", tuple(1,), -math.inf, '
        "complex(1,-2), VarType(FP16), numpy.bool_(True), slice(None,3,None), name='n', )"
    )
    form, *rest = call.args
    assert (call.op, repr(form), call.kwargs) == ("add", "bfloat16[2, 3] strides [1, 2]", {})
    assert rest == [[], "list[a]", (1,), -math.inf, 1 - 2j, "float16", True, slice(3)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_repeated_lines_are_counted_however_the_file_was_saved(tmp_path, encoding):
    line = 'paddle.abs(Tensor([2],"float32"), )\r\n'
    (tmp_path / "a.txt").write_bytes(f"\r\n{line}# a comment\r\n  {line}".encode(encoding))
    (call,) = files.read_calls(tmp_path / "a.txt")
    assert (call.count, call.source) == (2, "a.txt:2")


@seeded
@given(arrays.arrays(st.sampled_from(["int8", "int64", "bool"]), arrays.array_shapes(max_side=6)))
def test_indices_and_masks_are_drawn_again_within_what_was_seen(seen):
    tensor = {"shape": seen.shape, "dtype": seen.dtype.name, **summary(seen)}
    call = recordings.read_line(json.dumps({"function": "torch.f", "args": [{"tensor": tensor}]}))
    rng, recipe = np.random.default_rng(0), next(values.recipes(call, None))
    drawn = values.with_values(call, [], recipe, rng).args[0].data
    assert (drawn.shape, drawn.dtype) == (seen.shape, seen.dtype)
    assert seen.min() <= drawn.min() <= drawn.max() <= seen.max()
    if seen.dtype == bool:
        assert drawn.sum() == seen.sum()
    elif np.unique(seen).size == seen.size and "masked" not in tensor:
        assert np.unique(drawn).size == drawn.size
