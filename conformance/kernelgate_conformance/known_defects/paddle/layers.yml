# Defects of Paddle 3.3.1 on the CPU: linear algebra, layers, losses and language models.
expectations:
  - op: nll_loss
    classes: {reduction: [mean, sum], ignore: [negative, class-0, '255']}
    skip: true
    reason: >-
      With a reduction, each ignored label writes a zero past the end of the one-element result,
      which corrupts the heap.
  - op: nll_loss
    classes: {call: after}
    skip: true
    reason: >-
      The calls before this one ignore labels under a reduction, which corrupts the heap.
  - op: [adaptive_avg_pool2d, avg_pool2d, trace]
    kind: forward
    dtype: float16
    failure: [value, special]
    reason: >-
      float16 is summed in float16: the average of 66,563 values near 1.85 is 0.
  - op: avg_pool2d
    kind: forward
    classes: {divisor: '5'}
    failure: value
    reason: >-
      divisor_override rescales the usual average by the kernel's area, which is wrong for a window
      that is cut short.
  - op: [batch_norm, layer_norm]
    kind: forward
    dtype: float64
    classes: {epsilon: '1e-05'}
    failure: value
    reason: >-
      epsilon and the momentum are rounded to float32, so float64 results keep about eight digits
      where epsilon matters.
  - op: [bmm, matmul, outer]
    kind: forward
    classes: {call: out}
    failure: [memory, value, special]
    reason: >-
      out= ignores the strides of a view, and writes over the memory around it.
  - op: bmm
    kind: forward
    classes: {shape: empty-inner}
    failure: [unstable, value, special]
    sometimes: true
    reason: >-
      With an empty inner axis the result is left unwritten, where it should be zeros.
  - op: [conv1d, conv2d, conv3d]
    kind: forward
    classes: {padding: same, dilation: ['2', uneven]}
    failure: [value, special]
    reason: >-
      padding="SAME" silently resets the dilation to 1.
  - op: conv2d
    kind: forward
    dtype: float32
    classes: {refuse: kernel-too-large}
    failure: crash
    reason: >-
      A kernel larger than the padded image crashes the process.
  - op: einsum
    kind: forward
    classes: {shape: diagonal}
    failure: raised
    reason: >-
      A label repeated in one of two operands, as in "iij,j->i", raises an error about a reduce
      axis.
  - op: group_norm
    kind: forward
    classes: {values: [offset, constant]}
    failure: [value, special]
    reason: >-
      The variance is E[x^2] - E[x]^2, so a large offset cancels all its digits.
  - op: interpolate
    kind: forward
    dtype: float64
    classes: {mode: [linear, cubic]}
    failure: value
    reason: >-
      Coordinates and weights are computed in float32, so float64 results keep about seven digits.
  - op: interpolate
    kind: forward
    classes: {target: mixed, mode: [linear, cubic], align_corners: false}
    failure: value
    reason: >-
      An axis resized to length 1 takes the first pixel, not the middle of the axis.
  - op: cross_entropy
    kind: forward
    classes: {ignore: negative, reduction: mean, weight: false}
    failure: value
    sometimes: true
    reason: >-
      With a negative ignore_index, the default included, the mean divides by all labels, not by
      those counted.
  - op: cross_entropy
    kind: forward
    dtype: float64
    classes: {labels: smoothed}
    failure: value
    reason: >-
      Hard labels are smoothed in float32, so float64 results keep about seven digits.
  - op: matmul
    kind: forward
    dtype: [int32, int64]
    classes: {values: huge}
    failure: value
    reason: >-
      Integers are multiplied through floating point, so a large product loses bits or saturates.
  - op: max_pool2d
    kind: forward
    classes: {values: [nan, masked, huge]}
    failure: [value, special]
    reason: >-
      NaN is skipped, and the maximum starts from the lowest float32, so a window of -inf gives
      -3.4e38 and index -1.
  - op: normalize
    kind: forward
    dtype: float64
    classes: {p: '3.0'}
    failure: value
    reason: >-
      The exponent 1/p is rounded to float32, so float64 results keep about seven digits.
  - op: triangular_solve
    kind: forward
    dtype: float32
    classes: {refuse: mismatched-shapes}
    failure: accepted
    reason: >-
      A right-hand side with more rows than the matrix is not refused.
  - op: cross_entropy
    kind: forward
    classes: {values: large}
    failure: value
    reason: >-
      Log-probabilities are clipped at -64, so no loss exceeds 64 and a confident mistake has the
      wrong loss.
  - op: cross_entropy
    kind: forward
    classes: {labels: [smoothed, soft-smoothed], shape: image, axis: '1'}
    failure: [raised, value]
    reason: >-
      Label smoothing takes the classes from the last axis, whatever axis says.
