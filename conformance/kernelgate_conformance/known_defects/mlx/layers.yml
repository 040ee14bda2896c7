# Defects of MLX 0.32.5 on the CPU: linear algebra, layers, losses and language models.
expectations:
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
    classes: {shape: image, axis: '1'}
    failure: value
    sometimes: true
    reason: >-
      Along an axis that is not the last, a small 16-bit loss loses its digits: 0.01743 for 0.01783.
  - op: cross_entropy
    kind: forward
    classes: {shape: empty-batch}
    failure: raised
    reason: >-
      An empty batch raises in logsumexp.
  - op: [group_norm, instance_norm]
    kind: forward
    classes: {shape: empty-batch}
    failure: raised
    reason: >-
      An empty batch raises in reshape.
  - op: cholesky
    kind: forward
    dtype: float32
    classes: {refuse: not-definite}
    failure: accepted
    reason: >-
      A matrix that is not positive definite gives a result, with no error.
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
