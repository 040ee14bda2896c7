expectations:
  - op: repeat_interleave
    kind: forward
    classes: {refuse: negative-repeats}
    failure: accepted
    reason: jnp.repeat accepts a negative count, which NumPy refuses.
  - op: linspace
    kind: forward
    dtype: [uint8, int8, int16, int32, int64]
    classes: {shape: [whole, downward, past-float32, constant]}
    failure: value
    reason: Integer results are floored from inexact floats, so linspace(60, -8, 18) has 3 in place of 4.
  - op: linspace
    kind: forward
    dtype: [float16, bfloat16]
    classes: {shape: [whole, downward, constant, thirds, across-zero, long]}
    failure: [value, special]
    reason: The index and its share of the range are computed in 16 bits, so float16 gives NaN from element 65,520 on.
