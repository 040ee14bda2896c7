# Defects of MLX 0.32 on the CPU.
expectations:
  # Elementwise ops, activations, reductions and scans
  - op: [argmax, argmin]
    kind: forward
    classes: {shape: [empty-other, "*empty-rows"]}
    failure: raised
    reason: >-
      Refuses any empty tensor, even when the reduced axis is not empty.
  - op: [celu, elu, selu]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    failure: value
    reason: >-
      Uses exp(x) - 1 in place of expm1, so a small negative input loses all its digits.
  - op: [cumprod, cumsum, logcumsumexp]
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      The running result is kept in 16 bits, so errors pile up and long scans stall.
  - op: erf
    kind: forward
    dtype: [float16, bfloat16, float32]
    failure: [value, zero-sign]
    reason: >-
      Has only an absolute error bound: erf(0.0024) is 1,180 ulps off in float32, and erf(0) is
      -0.
  - op: erfinv
    kind: forward
    dtype: float64
    failure: [value, special]
    reason: >-
      float64 is computed in float32.
  - op: exp
    kind: forward
    dtype: [bfloat16, float32]
    failure: [value, special]
    reason: >-
      A fast approximation: exp(6.19) is 4.1 ulps off, and the error grows with the input.
  - op: [floor_divide, logaddexp]
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      Intermediates are rounded to 16 bits: 6.6e-5 // -26784 is -0 in float16, not -1.
  - op: gelu
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      Computed step by step in 16 bits: gelu(-3.84) is -0 in float16, not -2.4e-4.
  - op: [gelu, hardswish]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: [huge, wide, every]}
    failure: special
    reason: >-
      Overflows before dividing: hardswish(13288) is inf in float16.
  - op: [glu, mish, sigmoid, silu, swiglu, swish]
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      Intermediates are rounded to 16 bits, and overflow there: sigmoid(-11.1) is 0 in float16,
      not 1.5e-5.
  - op: [glu, log_sigmoid, mish, sigmoid, silu, softplus, swiglu, swish]
    kind: forward
    dtype: float32
    failure: value
    max_ulps: 200
    reason: >-
      Inherits the fast exp, some 50 ulps off for large negative inputs.
  - op: logsumexp
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {shape: "*empty*"}
    failure: raised
    reason: >-
      Refuses any empty tensor.
  - op: log_softmax
    kind: forward
    classes: {shape: one}
    skip: true
    reason: >-
      Under mx.compile, as shipped, an axis of length 1 crashes or hangs the process: log_softmax of
      a [5, 1, 3] array along axis 1.
  - op: log_softmax
    kind: forward
    classes: {shape: "*empty*"}
    failure: [raised, shape]
    sometimes: true
    reason: >-
      An empty tensor raises, unless a call of the same rank was compiled before. Then shape [3, 0]
      gives three NaNs.
  - op: [log_softmax, softmax]
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      Intermediates are rounded to 16 bits, so small probabilities are several ulps off.
  - op: logsumexp
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    sometimes: true
    reason: >-
      Along an outer axis, intermediates are rounded to 16 bits.
  - op: [mean, std, var, vector_norm]
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      The sum is rounded to 16 bits before the division or root, and overflows there: a float16
      mean of 659 is inf.
  - op: [prod, sum]
    kind: forward
    dtype: [bool, uint8, int8, int16]
    classes: {shape: 0d}
    failure: dtype
    reason: >-
      A 0-d input keeps its dtype, where every other shape widens to 32 bits.
  - op: sin
    kind: forward
    dtype: [float16, bfloat16, float32]
    classes: {values: [special, edges, ties, every]}
    failure: zero-sign
    reason: >-
      sin(-0.0) is 0.0.
  - op: [cos, sin]
    kind: forward
    dtype: float32
    classes: {values: wide}
    failure: value
    sometimes: true
    reason: >-
      Large arguments are reduced inexactly: sin(5406759.5) is 25 ulps off.

  # Sorting, shapes, indexing, creation, spectral, optimizer and random ops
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
  - op: [put_along_axis, index_add]
    kind: forward
    classes: {shape: [empty-other, "*empty-rows"]}
    failure: raised
    sometimes: true
    reason: >-
      x.at[i, j].add(y) on an empty array raises "Updates ... are too large", though there are none.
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

  # Linear algebra, layers, losses and language models
  - op: avg_pool2d
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    max_ulps: 4
    sometimes: true
    reason: >-
      The sum and the reciprocal of the window's size are each rounded to 16 bits.
  - op: batch_norm
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      The statistics are computed and applied in 16 bits, and their float16 sums overflow.
  - op: [binary_cross_entropy_with_logits, cross_entropy, l1_loss, mse_loss, nll_loss, smooth_l1_loss]
    kind: forward
    dtype: float16
    classes: {shape: [long, many], reduction: mean}
    failure: special
    reason: >-
      The sum is stored in float16 before it is divided, so the mean of 70,000 losses near 2 is inf.
  - op: cross_entropy
    kind: forward
    dtype: float16
    classes: {labels: [smoothed, soft-smoothed], shape: vocabulary}
    failure: [value, special]
    sometimes: true
    reason: >-
      Label smoothing sums the logits in float16, which overflows over a vocabulary.
  - op: cross_entropy
    kind: forward
    dtype: [float16, bfloat16]
    classes: {shape: [image, "image-*"], axis: 1}
    failure: value
    sometimes: true
    reason: >-
      Along an axis that is not the last, a small 16-bit loss loses its digits: 0.01743 for 0.01783.
  - op: cross_entropy
    kind: forward
    classes: {shape: "*empty*"}
    failure: raised
    reason: >-
      An empty batch raises in logsumexp.
  - op: [group_norm, instance_norm]
    kind: forward
    classes: {shape: "*empty*"}
    failure: raised
    reason: >-
      An empty batch raises in reshape.
  - op: [conv1d, conv2d, conv2d_transpose]
    kind: forward
    dtype: float64
    classes: {dilation: '1'}
    failure: value
    reason: >-
      The undilated path multiplies in float32, so float64 results keep about seven digits.
  - op: [group_norm, instance_norm, layer_norm, rms_norm]
    kind: forward
    dtype: float64
    failure: value
    reason: >-
      float64 is normalised in float32, so results keep about seven digits, and none under a large
      offset.
  - op: interpolate
    kind: forward
    dtype: [float16, bfloat16]
    classes: {mode: [linear, cubic]}
    failure: dtype
    reason: >-
      Linear and cubic upsampling of 16-bit input returns float32.
  - op: interpolate
    kind: forward
    dtype: float64
    classes: {mode: [linear, cubic]}
    failure: value
    reason: >-
      Coordinates and weights are computed in float32, so float64 results keep about seven digits.
  - op: scaled_dot_product_attention
    kind: forward
    dtype: float64
    classes: {scale: none}
    failure: value
    reason: >-
      The scale is rounded to float32, so float64 results keep about seven digits.
  - op: solve
    kind: forward
    dtype: [float32, float64]
    classes: {values: ill-conditioned}
    failure: property
    sometimes: true
    reason: >-
      Multiplies by the inverses of the LU factors, which is not backward stable: an ill-conditioned
      system leaves 19 times the residual of LAPACK's solver.
  - op: [linear, vector_norm]
    kind: forward
    classes: {shape: ["*-empty-inner", "*-empty-others"]}
    failure: raised
    reason: >-
      Some empty inputs raise "Cannot infer the shape of an empty array".
  - op: [sum, vector_norm]
    kind: forward
    classes: {length: past-float32}
    failure: value
    reason: >-
      The terms go into a few running float32 sums, so the sum of 25 million elements is 5% low.
