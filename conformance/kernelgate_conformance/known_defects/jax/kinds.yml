# Defects of JAX 0.10.2 on the CPU, in gradients, composite rules and fused graphs.
expectations:
  - op: [add, addmm, broadcast_to, conv1d, conv2d, conv2d_transpose, copysign, expand, fmax, fmin,
      index_put, linear, log_softmax, masked_select, maximum, minimum, outer, remainder, setitem,
      subtract, where, conv3d, prelu]
    kind: gradient
    dtype: [float16, bfloat16]
    failure: [value, property]
    sometimes: true
    reason: >-
      The transpose of a broadcast sums in 16 bits: 33 float16 terms give 0.2236 for 0.2156.
  - op: scaled_dot_product_attention
    kind: gradient
    dtype: float16
    failure: raised
    reason: >-
      Under jit, float16 raises "The precision 'F16_F16_F32' is not supported".
  - op: scaled_dot_product_attention
    kind: gradient
    dtype: float64
    failure: value
    reason: >-
      The softmax is computed in float32, so float64 gradients keep at most seven digits.
  - op: hypot
    kind: gradient
    dtype: float16
    classes: {values: near-zero}
    failure: special
    sometimes: true
    reason: >-
      The derivative of its scaled formula overflows for small inputs, and gives NaN.
  - op: pow
    kind: gradient
    classes: {values: ties}
    failure: special
    sometimes: true
    reason: >-
      The derivative of 0.0 ** 0.0 is NaN, though x ** 0 is constant.
  - op: [cosh, sinh]
    kind: gradient
    dtype: [float32, float64]
    classes: {values: large}
    failure: [value, special]
    sometimes: true
    reason: >-
      Computed as exp(x - log 2), whose rounding grows with x, as in the forward op.
  - op: median
    kind: gradient
    classes: {shape: '0d', keepdim: 'true'}
    failure: raised
    reason: >-
      With keepdims, the median of a 0-d array has shape (1,), so a 0-d cotangent is refused.
  - op: cumsum
    kind: gradient
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      The backward pass keeps its running sum in 16 bits: -0.187 for -0.18604 in float16.
  - op: cumprod
    kind: gradient
    dtype: float16
    failure: special
    sometimes: true
    reason: >-
      A long float16 line gets gradients of NaN, though all its running products are finite. The
      forward op multiplies in 16 bits.
  - op: logcumsumexp
    kind: gradient
    classes: {values: masked}
    failure: special
    reason: >-
      A masked element can get a gradient of NaN, not 0, though the results that it enters are
      finite.
  - op: put_along_axis
    kind: gradient
    dtype: [float32, float64]
    classes: {reduce: [amax, amin]}
    failure: value
    sometimes: true
    reason: >-
      The gradient of an element that loses is its cotangent less one share for each update, which
      leaves -2e-16 in place of 0.
  - op: det
    kind: gradient
    classes: {shape: [empty, batch-empty-order]}
    failure: raised
    reason: >-
      The backward pass raises IndexError for a 0 by 0 matrix, which the forward op accepts.
  - op: acosh
    kind: gradient
    dtype: [complex64, complex128]
    failure: value
    reason: >-
      The derivative is 1 / sqrt(x^2 - 1), which has the wrong sign for a negative real part.
  - op: digamma
    kind: gradient
    classes: {values: large}
    failure: [value, special]
    reason: >-
      The trigamma function is wrong for large negative inputs: 1.3e33 where the gradient is -117.
  - op: i0
    kind: gradient
    failure: value
    reason: >-
      Differentiates exp(|x|) * i0e(x) by the product rule, whose terms cancel near 0.
  - op: [i0, i1]
    kind: gradient
    classes: {values: large}
    failure: special
    sometimes: true
    reason: >-
      Inherits the early overflow of the forward op: inf or NaN where the gradient is 2e37.
