import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate_conformance.device import wire
from kernelgate_conformance.device.messages import Response, Tensor


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    dtype=st.sampled_from(["bool", "int8", "float16", "float32", "int64", "complex128"]),
    rows=st.integers(1, 3),
    columns=st.integers(4 * wire.PERIOD, 6 * wire.PERIOD),
    changed=st.none() | st.integers(-2000, 2000),
)
def test_a_repeating_array_travels_short_and_any_array_arrives_whole(dtype, rows, columns, changed):
    period = np.random.default_rng(0).integers(0, 2, wire.PERIOD).astype(dtype)
    array = np.resize(period, (rows, columns))
    if changed is not None:
        array.flat[changed] = not array.flat[changed]
    frame = wire.encode(array)
    back = wire.receive(io.BytesIO(frame))
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert back.flags.writeable
    assert (len(frame) < array.nbytes) == (changed is None)


def test_a_digest_survives_the_wire_and_changes_with_any_part_of_a_response():
    one, other = (Tensor(np.array([[1, last]], "int32"), "int32") for last in (2, 3))
    turned = Tensor(one.data.T, "int32")
    responses = [
        Response("ok", outputs=[one]),
        Response("ok", outputs=[other]),
        Response("ok", outputs=[turned]),
        Response("ok", outputs=[one, one]),
        Response("ok", outputs=[one], again=[one]),
        Response("ok", outputs=[one], again=[]),
        Response("ok", outputs=[one], overwritten="input 1"),
        Response("ok", outputs=[one], notes={"fused": "no"}),
        Response("ok", outputs=[Tensor(np.zeros((0, 2), "complex64"), "complex64")]),
        Response("ok", outputs=[Tensor(np.array(True), "bool")]),
        Response("raised", "\udc80"),
    ]
    digests = [wire.digest(each) for each in responses]
    assert len(set(digests)) == len(responses)
    assert digests == [wire.digest(wire.receive(io.BytesIO(wire.encode(x)))) for x in responses]
