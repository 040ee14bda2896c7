expectations:
  - op: [embedding, gather, gather_nd, getitem, index_add, index_put, index_select, put_along_axis, scatter, scatter_nd_add, setitem, take_along_axis]
    kind: forward
    classes: {refuse: [index-too-large, index-too-small, integer-too-large]}
    skip: true
    reason: MLX documents that it does not check indices, so these calls touch memory outside the array and could spoil later cases.
  - op: arange
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {shape: [far, tenths]}
    failure: value
    reason: The values are a running sum in the output's dtype, so arange(0, 4096, 1) in float16 stops growing at 2048.
  - op: arange
    kind: forward
    dtype: int64
    classes: {shape: past-float64}
    failure: value
    reason: The start and the step pass through float64, so arange(2**53 + 1, 2**53 + 60, 3) steps by 4.
  - op: linspace
    kind: forward
    dtype: [uint8, int8, int16, int32, int64]
    classes: {shape: [whole, downward, past-float32, constant]}
    failure: value
    reason: Integer results are truncated from float32, so linspace(3, 102, 34) has 53 in place of 54.
  - op: [adam, adamw]
    kind: forward
    dtype: float64
    failure: value
    reason: The bias correction is computed in float32, so a float64 step has about seven good digits.
  - op: put_along_axis
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: special, reduce: [amax, amin]}
    failure: special
    sometimes: true
    reason: x.at[i].maximum(y) and minimum(y) can drop a NaN that mx.maximum keeps.
  - op: put_along_axis
    kind: forward
    classes: {shape: empty-other, reduce: [add, mul, amax, amin]}
    failure: raised
    reason: x.at[i, j].add(y) on an empty array raises "Updates ... are too large", though there are none.
  - op: randint
    kind: forward
    classes: {refuse: reversed-range}
    failure: accepted
    reason: randint(5, 2) returns numbers, though its interval is empty.
  - op: roll
    kind: forward
    classes: {refuse: mismatched-lengths}
    failure: accepted
    reason: Three shifts for two axes are accepted, and the last is ignored.
  - op: strided_slice
    kind: forward
    classes: {refuse: zero-stride}
    failure: [crash, accepted, timeout]
    reason: A step of zero, as in x[:, 0:4:0], kills the process with SIGFPE.
