# Defects of PyTorch 2.13 on the CPU.
expectations:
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
    classes: {values: [near-zero, subnormal, wide, edges, every]}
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
  - op: median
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
  - op: remainder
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
