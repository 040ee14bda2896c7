# Defects of PyTorch 2.13 on the CPU: linear algebra, layers, losses and language models.
expectations:
  - op: batch_norm
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      With 16-bit parameters, the mean and the deviation are rounded to 16 bits before use, so an
      offset shifts every output.
  - op: group_norm
    kind: forward
    dtype: [float32, float64]
    classes: {values: [offset, constant], channels_last: true}
    failure: [value, special]
    reason: >-
      The channels-last kernel takes the variance as E[x^2] - E[x]^2, so float32 near 4096 gives
      -280 for -0.0002.
  - op: group_norm
    kind: forward
    dtype: [float32, float64]
    classes: {values: [offset, constant], layout: channels-last}
    failure: [value, special]
    sometimes: true
    reason: >-
      A view with channels-last strides gets the same unstable kernel.
  - op: instance_norm
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      The mean and deviation are rounded to 16 bits before use, so an offset shifts every output:
      float16 near 32 gives 0 for -0.011.
  - op: instance_norm
    kind: forward
    classes: {shape: empty-batch, affine: [both, weight, bias]}
    failure: raised
    reason: >-
      An empty batch raises IndexError when there is a weight or a bias.
  - op: conv2d_transpose
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      Each tap's partial sum is rounded to 16 bits before the taps are added.
  - op: grid_sample
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      Coordinates are computed in 16 bits, so weights are coarse and nearest picks the wrong pixel.
  - op: kron
    kind: forward
    classes: {layout: [transposed, channels-last]}
    failure: raised
    sometimes: true
    reason: >-
      An operand with permuted strides raises "view size is not compatible".
  - op: matmul
    kind: forward
    classes: {shape: vector-right, call: out}
    failure: raised
    reason: >-
      A batch of matrices times a vector raises a size mismatch when out= is not contiguous.
  - op: cross_entropy
    kind: forward
    dtype: [float16, bfloat16]
    classes: {values: [ordinary, large, masked, nan, offset]}
    failure: value
    sometimes: true
    reason: >-
      log_softmax rounds its sum to 16 bits before the logarithm, so a small loss loses its digits.
  - op: [cross_entropy, nll_loss]
    kind: forward
    dtype: float16
    classes: {shape: many, reduction: mean}
    failure: special
    reason: >-
      The sum and the count are kept in float16, so the mean of 65,539 losses is NaN.
  - op: scaled_dot_product_attention
    kind: forward
    dtype: float32
    classes: {refuse: mismatched-lengths}
    failure: accepted
    reason: >-
      Four keys with three values are not refused.
