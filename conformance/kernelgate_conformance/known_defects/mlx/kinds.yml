# Defects of MLX 0.32.5 on the CPU, in gradients, composite rules and fused graphs.
expectations:
  - op: celu
    kind: gradient
    classes: {values: ties}
    failure: value
    reason: >-
      The derivative at 0 is 0, though the function is smooth there with a slope of 1.
  - op: prelu
    kind: gradient
    classes: {values: ties}
    failure: value
    sometimes: true
    reason: >-
      The derivative at 0 is 1 + weight, which is no subgradient.
  - op: [elu, selu]
    kind: gradient
    classes: {values: [large, offset]}
    failure: special
    reason: >-
      The unused branch overflows, so the gradient of a large positive input is NaN.
  - op: [exp, glu, kl_div, log_sigmoid, mish, sigmoid, silu, softplus, swiglu, swish]
    kind: gradient
    dtype: float32
    failure: value
    sometimes: true
    reason: >-
      Inherits the fast exp, some 50 ulps off for large inputs.
  - op: [cross_entropy, group_norm, instance_norm, log_softmax, logsumexp, linear, prod,
      vector_norm]
    kind: gradient
    classes: {shape: "*empty*"}
    failure: raised
    sometimes: true
    reason: >-
      An empty input raises, as in the forward op.
  - op: [avg_pool2d, diagonal, index_select, interpolate, max_pool2d, put_along_axis, trace,
      index_add, moe_dispatch_combine]
    kind: gradient
    classes: {shape: "*empty*"}
    failure: raised
    reason: >-
      The backward pass of an empty input raises "Updates ... are too large".
  - op: [cumsum, logcumsumexp, softmax]
    kind: gradient
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    reason: >-
      The backward pass keeps its running sum in 16 bits.
  - op: scaled_dot_product_attention
    kind: gradient
    dtype: float64
    classes: {scale: none}
    failure: value
    reason: >-
      The scale is rounded to float32, so float64 gradients keep about seven digits.
  - op: pow
    kind: gradient
    classes: {values: ties}
    failure: special
    sometimes: true
    reason: >-
      The derivative of 0 ** 0 is NaN, though x ** 0 is constant.
  - op: [conv1d, conv2d, conv2d_transpose]
    kind: gradient
    dtype: float64
    failure: value
    sometimes: true
    reason: >-
      The undilated path multiplies in float32, so float64 gradients keep about seven digits.
  - op: [erfinv, group_norm, instance_norm, layer_norm, rms_norm]
    kind: gradient
    dtype: float64
    failure: [value, special]
    reason: >-
      float64 is computed in float32, as in the forward op.
  - op: [log10, log2]
    kind: gradient
    dtype: float64
    failure: value
    reason: >-
      The constant factor is a float32, so a float64 gradient has seven digits.
  - op: smooth_l1_loss
    kind: gradient
    classes: {is_huber: 'true'}
    failure: value
    reason: >-
      The Huber loss's derivative adds and subtracts delta, so a small error gets a gradient of 0.
  - op: cumprod
    kind: gradient
    dtype: complex64
    failure: value
    reason: >-
      The complex gradient is not conjugated.
  - op: solve
    kind: gradient
    classes: {shape: one}
    skip: true
    reason: >-
      The backward pass of a 1 x 1 system can write past the end of a one-element buffer, which
      aborts some later call. An allocator that guards each block shows it at once.
  - op: batch_norm
    kind: gradient
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    reason: >-
      The statistics are computed and applied in 16 bits, as in the forward op.
  - op: conv2d
    kind: gradient
    classes: {layer: whole-image}
    failure: timeout
    sometimes: true
    reason: >-
      The input's gradient visits every tap for every pixel, so a filter as large as its image can
      pass the time limit.
  - op: linear
    kind: gradient
    classes: {extent: query-key-value}
    failure: timeout
    sometimes: true
    reason: >-
      Large products are slow on x86-64, and can pass the time limit.
