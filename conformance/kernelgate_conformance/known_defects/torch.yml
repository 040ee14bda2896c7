# Defects of PyTorch 2.13 on the CPU.
expectations:
  # Elementwise ops, activations, reductions and scans
  - op: [cosh, sinh]
    kind: forward
    dtype: [bfloat16, float32, float64]
    classes: {values: [edges, large, wide]}
    failure: special
    reason: >-
      Overflows early, as exp does: cosh(89) is inf, not 2.2e38.
  - op: digamma
    kind: forward
    dtype: float64
    failure: value
    reason: >-
      Loses all accuracy near the negative poles: digamma(-1.9999999999999998) is -3.1e15, not
      -4.5e15.
  - op: erf
    kind: forward
    dtype: [float16, bfloat16]
    classes: {values: [near-zero, subnormal, wide, edges, ordinary, every]}
    failure: value
    max_ulps: 300
    reason: >-
      The 16-bit kernel has only an absolute error bound, so erf(-4.5e-29) is -0 in bfloat16.
  - op: floor_divide
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    max_ulps: 4
    reason: >-
      The quotient is rounded to 16 bits before it is floored: 143.125 // -0.1654 is -867, not
      -866.
  - op: gelu
    kind: forward
    dtype: [bfloat16, float32]
    classes: {values: [huge, wide, special], approximate: "false"}
    failure: special
    sometimes: true
    reason: With AVX-512, a contiguous tensor gives inf for 3e38, and NaN for inf.
  - op: gelu
    kind: forward
    dtype: bfloat16
    classes: {values: [edges, wide, subnormal], approximate: "false"}
    failure: value
    sometimes: true
    max_ulps: 128
    reason: With AVX-512, a contiguous tensor's subnormal results are flushed to zero.
  - op: hardswish
    kind: forward
    dtype: [bfloat16, float32, float64]
    classes: {values: [wide, huge, every]}
    failure: special
    reason: >-
      Multiplies by 6 before dividing by it, so hardswish(7.5e37) is inf.
  - op: [i0, i1]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: [special, edges, large, wide, every]}
    failure: special
    reason: >-
      Gives NaN at infinity, and inf from where exp overflows although the result is finite.
  - op: lgamma
    kind: forward
    dtype: [bfloat16, float32, float64]
    classes: {values: [huge, wide]}
    failure: special
    sometimes: true
    reason: >-
      Overflows a little early: lgamma(4.04e36) is inf, not 3.37e38.
  - op: log_softmax
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      The sum of exponentials is stored in 16 bits: 70,001 float16 values near zero give -inf, and
      a result of -1.9e-5 comes out as 0.
  - op: logit
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      Computes x / (1 - x) in 16 bits: logit(0.49829) is -0.00735 in float16, not -0.00684.
  - op: logsumexp
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      Intermediates are stored in 16 bits: 70,001 float16 values near zero give inf, not 11.156.
  - op: [median, nanmedian]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {layout: expanded}
    failure: [value, special, unstable]
    sometimes: true
    reason: >-
      Along an axis of stride 0 it reads other rows and memory past the tensor, and returns those
      values.
  - op: [nanmean, nansum]
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      Partial sums are rounded to 16 bits: a bfloat16 sum of 0.984 comes out as 1, and a finite
      float16 mean as -inf.
  - op: prod
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      Partial products are rounded to 16 bits, and overflow there: a float16 product of 11558
      comes out as inf.
  - op: [remainder, fmod]
    kind: forward
    dtype: [bfloat16, float32, float64]
    classes: {values: [huge, subnormal, wide, edges]}
    failure: special
    reason: >-
      The vector kernel gives NaN when x / y overflows: remainder(-3.4e38, 0.0173) in bfloat16.
  - op: scale
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    reason: >-
      torch.add(a, x, alpha=s) rounds s * x to 16 bits in its scalar loop only: -6 - 3 * -2.0156
      is 0.0625 in bfloat16, not 0.0469.
  - op: tanhshrink
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      Rounds tanh(x) to 16 bits before subtracting: tanhshrink(-0.065) is -1.22e-4 in float16, not
      -9.17e-5.

  # Sorting, shapes, indexing, creation, spectral, optimizer and random ops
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
    classes: {shape: [empty, vector-empty-count]}
    failure: dtype
    reason: With no elements the result is int64, whatever the dtype of the weights.
  - op: [arange, linspace]
    kind: forward
    dtype: [float16, bfloat16]
    classes: {shape: [tenths, thirds, across-zero, long]}
    failure: [value, special]
    reason: The step or a block's first value is rounded to 16 bits, so linspace(0, 1, 4) in float16 has 0.667 for 0.6665.
  - op: [fft, ifft, irfft, rfft, fft2, irfft2, rfft2]
    kind: forward
    classes: {shape: [empty-other, inner-empty-rows, outer-empty-rows, batch-empty-rows]}
    failure: raised
    sometimes: true
    reason: >-
      In builds with MKL, an empty batch raises "Inconsistent configuration parameters".
  - op: irfft
    kind: forward
    dtype: complex128
    classes: {shape: prime}
    failure: property
    sometimes: true
    reason: >-
      With AVX-512, MKL's transform of 2,060 = 20 * 103 points is off by 139 eps in norm, where
      its AVX2 code is off by 1.5.

  # Linear algebra, layers, losses and language models
  - op: [addmm, baddbmm, bmm, einsum, fused_linear, linear, matmul, mv]
    kind: forward
    dtype: bfloat16
    classes: {values: inf}
    failure: special
    sometimes: true
    reason: >-
      With AVX-512, oneDNN's bfloat16 matrix product gives NaN where an infinite factor should
      give an infinity.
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
  - op: instance_norm
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      The mean and deviation are rounded to 16 bits before use, so an offset shifts every output:
      float16 near 32 gives 0 for -0.011.
  - op: instance_norm
    kind: forward
    classes: {shape: [empty-batch, image-empty-rows], affine: [both, weight, bias]}
    failure: raised
    reason: >-
      An empty batch raises IndexError when there is a weight or a bias.
  - op: [conv1d, conv2d, conv3d, conv2d_transpose, conv1d_transpose, conv3d_transpose]
    kind: forward
    dtype: bfloat16
    classes: {values: [nan, inf]}
    failure: special
    sometimes: true
    reason: >-
      With AVX-512, a NaN or an infinity can spoil an output whose window does not hold it: one NaN
      under a kernel of three taps gives four.
  - op: [conv2d_transpose, conv1d_transpose, conv3d_transpose]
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
    classes:
      shape: [vector-right, vector-left-empty-inner, vector-left-one-inner, vector-left-usual]
      call: out
    failure: raised
    reason: >-
      The product of a batch of matrices and a vector raises a size mismatch when out= is not contiguous.
  - op: cross_entropy
    kind: forward
    dtype: [float16, bfloat16]
    classes: {values: [ordinary, large, masked, nan, offset]}
    failure: value
    sometimes: true
    reason: >-
      log_softmax rounds its sum to 16 bits before the logarithm, so a small loss loses its digits.
  - op: cross_entropy
    kind: forward
    dtype: float16
    classes: {shape: vocabulary, labels: smoothed}
    failure: special
    reason: >-
      Label smoothing sums all the log-probabilities in float16 before dividing, so three rows of
      4,099 classes give inf, not 22.7.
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
  - op: kron
    kind: forward
    classes:
      layouts: [contiguous+transposed, transposed+contiguous, transposed+stepped,
        transposed+expanded, stepped+transposed, expanded+transposed]
    failure: raised
    reason: >-
      An operand with permuted strides raises "view size is not compatible".
  - op: gather
    kind: forward
    classes: {extent: outer-many-rows, index_dtype: int32}
    failure: value
    reason: >-
      torch.gather along axis 0 returns the wrong rows when an int32 index is expanded over the
      other axis. An int64 index is right.
  - op: pixel_unshuffle
    kind: forward
    classes: {shape: image-empty-rows}
    failure: shape
    sometimes: true
    reason: >-
      An empty batch is returned in the shape that it came in.
  - op: adaptive_avg_pool3d
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      A window is summed in 16 bits, so a bfloat16 average of 0 comes out as -0.33.
  - op: i0e
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      The series is evaluated in 16 bits: i0e(-0.036) is 0.9619 in float16, not 0.9647.
  - op: [log2, log10]
    kind: forward
    classes: {parts: not-finite}
    failure: property
    sometimes: true
    reason: >-
      With no vector instructions, the complex logarithm is divided as a complex number, so log2(inf
      * 1j) has an imaginary part of NaN.
