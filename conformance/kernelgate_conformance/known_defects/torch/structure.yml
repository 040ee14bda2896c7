expectations:
  - op: gather
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {shape: rows, index_dtype: int32}
    failure: [value, special, zero-sign, raised, unstable, accepted]
    sometimes: true
    reason: torch.gather along axis 0 returns the wrong rows when an int32 index is expanded over the other axis. An int64 index is right.
  - op: take_along_axis
    kind: forward
    classes: {refuse: [index-too-large, index-too-small]}
    failure: accepted
    reason: take_along_dim wraps an index that is out of range, so index 3 of three elements reads the first.
  - op: bincount
    kind: forward
    dtype: [float32, float64]
    classes: {shape: empty}
    failure: dtype
    reason: With no elements the result is int64, whatever the dtype of the weights.
  - op: [arange, linspace]
    kind: forward
    dtype: [float16, bfloat16]
    classes: {shape: [tenths, thirds, across-zero, long]}
    failure: [value, special]
    reason: The step or a block's first value is rounded to 16 bits, so linspace(0, 1, 4) in float16 has 0.667 for 0.6665.
  - op: [fft, ifft, irfft, rfft]
    kind: forward
    classes: {shape: empty-other}
    failure: raised
    sometimes: true
    reason: In builds with MKL, an empty batch raises "Inconsistent configuration parameters".
  - op: pad
    kind: forward
    dtype: int64
    classes: {value: fine}
    failure: value
    reason: The value passes through float64, so 2**53 + 1 becomes 2**53.
