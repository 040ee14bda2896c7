# Defects of MLX 0.32 on the CPU.
expectations:
  - op: [argmax, argmin]
    kind: forward
    classes: {shape: empty-other}
    failure: raised
    reason: >-
      Refuses any empty tensor, even when the reduced axis is not empty.
  - op: [celu, elu]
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
  - op: [hardshrink, softshrink]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: [special, every]}
    failure: special
    reason: >-
      NaN becomes 0.
  - op: leaky_relu
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {negative_slope: 1.5}
    failure: [value, special]
    reason: >-
      Computed as max(slope * x, x), which is wrong for a slope above 1.
  - op: [log_softmax, logsumexp]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {shape: [empty-other, empty-axis]}
    failure: raised
    reason: >-
      Refuses any empty tensor.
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
  - op: selu
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    failure: value
    reason: >-
      Its constants have only 5 digits, and it uses exp(x) - 1 in place of expm1.
  - op: sin
    kind: forward
    dtype: [float16, bfloat16, float32]
    classes: {values: [special, edges, ties, every]}
    failure: zero-sign
    reason: >-
      sin(-0.0) is 0.0.
