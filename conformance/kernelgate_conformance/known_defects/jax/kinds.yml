# Defects of JAX 0.10.2 on the CPU, in gradients, composite rules and fused graphs.
expectations:
  - op: [add, addmm, conv1d, conv2d, conv2d_transpose, copysign, fmax, fmin, linear, log_softmax,
      masked_select, maximum, minimum, outer, remainder, subtract, where]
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
      The slope of 0.0 ** 0.0 is NaN, though x ** 0 is constant.
  - op: [cosh, sinh]
    kind: gradient
    dtype: [float32, float64]
    classes: {values: large}
    failure: [value, special]
    sometimes: true
    reason: >-
      Computed as exp(x - log 2), whose rounding grows with x, as in the forward op.
