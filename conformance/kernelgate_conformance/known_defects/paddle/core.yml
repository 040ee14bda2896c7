# Defects of Paddle 3.3.1 on the CPU.
expectations:
  - op: [argmax, argmin]
    kind: forward
    dtype: [float32, float64]
    classes: {values: [nan, special]}
    failure: value
    reason: >-
      NaN wins only if it comes first; elsewhere it is skipped, although max and min return it.
  - op: [argmax, argmin]
    kind: forward
    dtype: float32
    classes: {refuse: empty-axis}
    failure: accepted
    reason: >-
      An empty axis is not refused, and the result names an element that does not exist.
  - op: cast
    kind: forward
    dtype: [bfloat16, float32, float64]
    classes: {to: float16}
    failure: value
    reason: >-
      Tiny values convert to float16 wrongly: -6.2e-24 becomes -1.1e-4, not -0.
  - op: [celu, elu]
    kind: forward
    dtype: [float32, float64]
    failure: value
    reason: >-
      Uses exp(x) - 1 in place of expm1, so a small negative input loses all its digits.
  - op: clip
    kind: forward
    dtype: [int32, int64]
    failure: [value, raised]
    reason: >-
      Bounds pass through float32: with no upper bound 2147483647 becomes 2147483519, and an
      in-place int64 call raises.
  - op: clip
    kind: forward
    dtype: [float32, float64]
    classes: {values: [special, huge, wide]}
    failure: [special, value]
    sometimes: true
    reason: >-
      A missing bound is replaced by a large finite one, so clip(inf, min=0) is finite.
  - op: [deg2rad, rad2deg, negative, multiply]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    failure: zero-sign
    reason: >-
      Multiplying by a number also adds a bias of 0, which loses a negative zero: negative(0.0) is
      0.0.
  - op: [equal, not_equal]
    kind: forward
    dtype: [bfloat16, float32, float64, complex64, complex128]
    failure: value
    reason: >-
      Floats closer than 1e-8 compare as equal: equal(9.5e-36, -1.1e-23) is True.
  - op: erf
    kind: forward
    dtype: float32
    classes: {values: [edges, subnormal, wide]}
    failure: value
    reason: >-
      Inaccurate next to the smallest normal number: erf(2.07e-38) is 35 ulps off.
  - op: erfinv
    kind: forward
    dtype: [float32, float64]
    failure: [value, special, zero-sign]
    reason: >-
      Has only an absolute error bound, so erfinv(5e-150) is 0, and gives an infinity in place of
      NaN outside [-1, 1].
  - op: exp
    kind: forward
    dtype: [float16, float32, float64]
    classes: {values: [edges, huge, large, special, wide, every]}
    failure: value
    reason: >-
      Never underflows to 0: exp(-4.5e209) is 5.6e-309. In float16, the faulty cast turns that
      into a visible value.
  - op: exp
    kind: forward
    dtype: complex128
    failure: value
    reason: >-
      complex128 is computed with float32's accuracy.
  - op: [fmax, fmin]
    kind: forward
    dtype: [int32, int64]
    classes: {values: [huge, offset, wide]}
    failure: value
    reason: >-
      Integers pass through a float: fmax(2**63 - 1, -12) is -2**63.
  - op: gelu
    kind: forward
    dtype: float32
    classes: {values: [huge, wide]}
    failure: special
    reason: >-
      Overflows before halving: gelu(2.8e38) is inf.
  - op: hardshrink
    kind: forward
    dtype: [float32, float64]
    classes: {values: [edges, special, ties]}
    failure: value
    reason: >-
      Keeps an input that equals the threshold, which its documentation sets to 0.
  - op: hardsigmoid
    kind: forward
    dtype: float64
    failure: value
    reason: >-
      The slope is stored as float32, so float64 results have 7 digits.
  - op: hardswish
    kind: forward
    dtype: [float32, float64]
    classes: {values: [huge, wide]}
    failure: special
    reason: >-
      Multiplies by 6 before dividing by it, so hardswish(7e37) is inf.
  - op: hypot
    kind: forward
    dtype: [float32, float64]
    classes: {values: [edges, huge, special, subnormal, wide]}
    failure: [value, special]
    reason: >-
      Squares its inputs unscaled: hypot(5e22, 6e27) is inf in float32, and hypot(0, 4e-308) is 0.
  - op: [i0, i1]
    kind: forward
    dtype: [float32, float64]
    classes: {values: [edges, large, special, wide]}
    failure: special
    reason: >-
      Gives NaN at infinity, and inf from where exp overflows although the result is finite.
  - op: isclose
    kind: forward
    dtype: [float32, float64]
    failure: value
    sometimes: true
    reason: >-
      Values closer than about 1e-15 are close even when both tolerances are 0.
  - op: lcm
    kind: forward
    dtype: [int32, int64]
    classes: {values: [huge, offset, wide]}
    failure: value
    reason: >-
      Multiplies before dividing, and so overflows: lcm(2**62, 2) is -2**62.
  - op: log_sigmoid
    kind: forward
    dtype: [float32, float64]
    failure: [value, special]
    reason: >-
      Uses log in place of log1p, so log_sigmoid(20) is 0 in float32, and gives NaN at -inf.
  - op: [log_softmax, softmax]
    kind: forward
    dtype: [float32, float64]
    classes: {values: [huge, inf, large, masked, nan, wide]}
    failure: [value, special]
    reason: >-
      Clips x - max at -64: a masked entry gets a probability of 1.6e-28 and a log-probability of
      -64. NaN is not always passed on.
  - op: logaddexp
    kind: forward
    dtype: [float32, float64]
    classes: {values: special}
    failure: special
    reason: >-
      logaddexp(-inf, -inf) is NaN, not -inf.
  - op: logcumsumexp
    kind: forward
    dtype: [float32, float64]
    classes: {values: [inf, masked, nan]}
    failure: special
    reason: >-
      Starts from the least finite number, so a leading -inf or NaN comes out as -3.4e38.
  - op: logit
    kind: forward
    dtype: [float32, float64]
    classes: {values: [subnormal, edges]}
    failure: value
    reason: >-
      Takes a subnormal input for the smallest normal number: logit(5e-324) is -708, not -744.
  - op: logsumexp
    kind: forward
    dtype: [float32, float64]
    classes: {values: [inf, masked]}
    failure: special
    reason: >-
      Gives NaN if the largest element is infinite: logsumexp([-inf]).
  - op: logsumexp
    kind: forward
    dtype: [float32, float64]
    classes: {shape: rank6}
    failure: raised
    reason: >-
      Refuses tensors of more than 4 dimensions.
  - op: [mish, softplus]
    kind: forward
    dtype: [float32, float64]
    failure: value
    reason: >-
      Uses log(1 + exp(x)) in place of log1p, so softplus(-17) is 0 in float32.
  - op: pow
    kind: forward
    dtype: [int32, int64]
    failure: value
    reason: >-
      Integers pass through a float, so results past 2**53, or that wrap, are wrong.
  - op: pow
    kind: forward
    dtype: [float32, float64]
    classes: {values: special}
    failure: [special, zero-sign]
    reason: >-
      Loses the sign of an infinite or zero base: pow(-inf, 3) is inf.
  - op: relu
    kind: forward
    dtype: [float32, float64]
    classes: {values: special}
    failure: special
    reason: >-
      relu(NaN) is 0 in the scalar loop and NaN in the vector loop.
  - op: [rsqrt, sqrt]
    kind: forward
    dtype: float32
    classes: {values: [special, subnormal, edges]}
    failure: [value, special, zero-sign]
    reason: >-
      The vector kernel treats subnormals as 0, and sqrt(inf) is NaN.
  - op: scale
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    reason: >-
      Rounds the product to 16 bits before adding the bias: -5.34375 * 0.375 + 2 is 0 in bfloat16,
      not -0.0039.
  - op: selu
    kind: forward
    dtype: [float32, float64]
    failure: value
    reason: >-
      Uses exp(x) - 1 in place of expm1, and float32 constants even for float64.
  - op: sinc
    kind: forward
    dtype: [float32, float64]
    classes: {values: special}
    failure: special
    reason: >-
      sinc(NaN) and sinc(inf) are 1.
  - op: [softshrink, thresholded_relu]
    kind: forward
    dtype: [float32, float64]
    classes: {values: special}
    failure: special
    reason: >-
      Selects by multiplying with a mask, so an infinite input gives NaN.
  - op: [std, var]
    kind: forward
    dtype: [float32, float64]
    classes: {shape: 0d}
    failure: special
    sometimes: true
    reason: >-
      The variance of a 0-d NaN or infinity is 0.
  - op: vector_norm
    kind: forward
    dtype: float64
    classes: {p: 3.0}
    failure: value
    reason: >-
      The exponent 1/p is float32, so float64 results have 7 digits.
  - op: vector_norm
    kind: forward
    dtype: [float32, float64]
    classes: {values: nan, p: [inf, -inf]}
    failure: special
    sometimes: true
    reason: >-
      The infinity norms skip NaN.
