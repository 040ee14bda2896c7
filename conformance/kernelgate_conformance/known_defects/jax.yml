# Defects of JAX 0.10 on the CPU.
expectations:
  # Elementwise ops, activations, reductions and scans
  - op: selu
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    max_ulps: 8
    reason: >-
      Computed step by step in 16 bits: selu(-5.3e-5) is 2.9 ulps off in float16.
  - op: celu
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    max_ulps: 6
    reason: >-
      Computed step by step in 16 bits: celu(-0.0575, alpha=0.75) is 2.7 ulps off in float16.
  - op: [atan2, pow]
    kind: forward
    dtype: [bfloat16, float32, float64]
    classes: {values: [subnormal, edges, ties, special]}
    failure: [value, special]
    reason: >-
      Subnormals are flushed in some steps and not in others: atan2(-5e-44, -5e-44) is NaN, and
      pow(5e-310, -0.93) is 2e300, not 1e287.
  - op: [atanh, log1p]
    kind: forward
    dtype: float64
    failure: value
    max_ulps: 600
    reason: >-
      The float64 log1p is over 100 ulps off near -0.41, and atanh is built on it.
  - op: [log, log10, log2]
    kind: forward
    dtype: complex128
    failure: value
    max_ulps: 600
    reason: >-
      Inherits the inaccurate float64 log1p: log(0.76+0.098j) is 77 ulps off.
  - op: [cosh, sinh]
    kind: forward
    dtype: [float32, float64]
    failure: [value, special]
    reason: >-
      Computed as exp(x - log 2), whose rounding grows with x: cosh(709.8) is 496 ulps off.
  - op: sinh
    kind: forward
    dtype: [complex64, complex128]
    failure: value
    reason: >-
      Subtracts two exponentials, so sinh(1.4e-17+1.4e-18j) has a real part of 0.
  - op: [cumprod, cumsum, logcumsumexp, nanmean]
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      The running result is kept in 16 bits, so errors pile up and a finite float16 mean
      overflows.
  - op: divide
    kind: forward
    dtype: [bfloat16, float32, float64]
    classes: {values: [huge, wide, edges, subnormal]}
    failure: [value, special]
    reason: >-
      A broadcast divisor becomes a reciprocal, which is flushed: 3.4e38 / 3.4e38 is 0.
  - op: divide
    kind: forward
    dtype: float16
    failure: value
    sometimes: true
    max_ulps: 6
    reason: >-
      The reciprocal of a broadcast divisor is rounded to float16, where it can be subnormal: 6368 /
      52192 is 3 ulps off.
  - op: divide
    kind: forward
    dtype: float16
    classes: {values: subnormal}
    failure: special
    reason: >-
      The reciprocal of a broadcast divisor overflows float16: 3e-7 / 4.2e-7 is inf.
  - op: floor_divide
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    failure: [value, special]
    reason: >-
      The quotient is rounded to 16 bits, or taken with a flushed reciprocal: -1.8e308 // -1.8e308
      is 0.
  - op: erfinv
    kind: forward
    dtype: [float32, float64]
    failure: value
    reason: >-
      Loses accuracy near 1: erfinv(0.9999999925) is 500,000 ulps off in float64.
  - op: [exp, expm1]
    kind: forward
    dtype: float32
    failure: value
    max_ulps: 8
    reason: >-
      Up to 4.5 ulps off, where OpenCL allows 3: expm1(0.0601).
  - op: [gelu, log_softmax, logaddexp, logit, logsumexp, sinc, softmax]
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      Computed step by step in 16 bits, where the steps cancel: gelu(-3.76) is -0 in float16, not
      -2.1e-4.
  - op: [glu, mish, sigmoid, silu, swiglu, swish]
    kind: forward
    dtype: [float16, bfloat16]
    failure: value
    reason: >-
      Intermediates overflow or underflow in 16 bits: sigmoid(-11.1) is 0 in float16, not 1.5e-5.
  - op: [i0, i1]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: [edges, large, special, wide, every]}
    failure: [special, value]
    reason: >-
      Gives NaN at infinity, and inf from where exp overflows in the dtype: i0(11.2) in float16,
      not 8847.
  - op: lgamma
    kind: forward
    dtype: [float32, float64]
    failure: value
    reason: >-
      Has only an absolute error bound near its zeros: lgamma(2.08) is 357 ulps off. Near 0 and
      the negative poles it is far worse.
  - op: [max, min]
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: [nan, special]}
    failure: special
    sometimes: true
    reason: >-
      Over a short axis of a large array, NaN is dropped.
  - op: vector_norm
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: nan, p: [inf, -inf]}
    failure: special
    sometimes: true
    reason: >-
      Inherits max and min's dropping of NaN.
  - op: median
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {shape: 0d}
    failure: shape
    reason: >-
      With keepdims, the median of a 0-d array has shape (1,).
  - op: median
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: [huge, wide]}
    failure: special
    sometimes: true
    reason: >-
      Adds the middle element to itself before halving, so the median of [1.8e308] is inf.
  - op: [std, vector_norm]
    kind: forward
    dtype: [float16, bfloat16]
    failure: [value, special]
    reason: >-
      The sum of powers is rounded to 16 bits before the root: a float16 deviation of 27493 is
      inf.
  - op: tan
    kind: forward
    dtype: [complex64, complex128]
    failure: value
    sometimes: true
    reason: >-
      Loses accuracy near the poles: tan(1.5719+0.0015j) is 46 ulps off.
  - op: cosh
    kind: forward
    dtype: [complex64, complex128]
    classes: {values: ordinary}
    failure: value
    sometimes: true
    reason: >-
      Loses accuracy near its zeros: cosh(0.0018-1.5694j) is 147 ulps off in complex128.
  - op: expm1
    kind: forward
    dtype: float64
    failure: value
    max_ulps: 8
    sometimes: true
    reason: >-
      A little past the budget of 3 ulps for some small inputs: expm1(0.014278) is 3.7 ulps off.
  - op: tanh
    kind: forward
    dtype: float64
    classes: {values: [edges, large]}
    failure: value
    max_ulps: 14
    reason: >-
      Stops short of 1 before it saturates: tanh(19.9999998) is 0.9999999999999992, 7 ulps off.
  - op: remainder
    kind: forward
    dtype: [bfloat16, float32, float64]
    classes: {values: [subnormal, edges, wide]}
    failure: value
    sometimes: true
    reason: >-
      A subnormal intermediate is flushed in the sign test only, so remainder(-3.97, 2.3e-308) is
      negative.

  # Sorting, shapes, indexing, creation, spectral, optimizer and random ops
  - op: repeat_interleave
    kind: forward
    classes: {refuse: negative-repeats}
    failure: accepted
    reason: jnp.repeat accepts a negative count, which NumPy refuses.
  - op: linspace
    kind: forward
    dtype: [uint8, int8, int16, int32, int64]
    classes: {shape: [whole, downward, past-float32, constant]}
    failure: value
    reason: Integer results are floored from inexact floats, so linspace(60, -8, 18) has 3 in place of 4.
  - op: linspace
    kind: forward
    dtype: [float16, bfloat16]
    classes: {shape: [whole, downward, constant, thirds, across-zero, long]}
    failure: [value, special]
    reason: The index and its share of the range are computed in 16 bits, so float16 gives NaN from element 65,520 on.
  - op: adam
    kind: forward
    dtype: [float16, bfloat16]
    classes: {betas: 0.9x0.999}
    failure: [value, special]
    reason: The bias correction rounds the betas to 16 bits, and 0.999 is 1 in bfloat16.
  - op: normal
    kind: forward
    dtype: [float16, bfloat16]
    classes: {shape: long}
    failure: statistics
    reason: A 16-bit normal is made from a 16-bit uniform, which cuts its tails; float16 never exceeds 3.25.
  - op: randperm
    kind: forward
    classes: {refuse: negative-size}
    failure: accepted
    reason: permutation(key, -1) returns a result.
  - op: bincount
    kind: forward
    dtype: [int8, int16]
    classes: {shape: [sparse, long]}
    failure: raised
    reason: The dtype's largest value, such as 127 in int8, raises OverflowError.
  - op: sort
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: [special, zeros], descending: "true", stable: "true"}
    failure: zero-sign
    sometimes: true
    reason: A descending sort reverses the ascending one, so it is not stable, and 0.0 and -0.0 change places.
  - op: topk
    kind: forward
    dtype: [float16, bfloat16, float32, float64]
    classes: {values: special}
    failure: [value, special, property]
    sometimes: true
    reason: lax.top_k ranks a NaN whose sign bit is set below every number, while jnp.sort ranks it above.

  # Linear algebra, layers, losses and language models
  - op: [conv1d, conv2d]
    kind: forward
    dtype: float64
    classes: {values: [inf, nan], groups: ['2', '3']}
    failure: special
    sometimes: true
    reason: >-
      An infinity or NaN in one group's input makes other groups' outputs NaN.
  - op: einsum
    kind: forward
    dtype: [float16, bfloat16]
    classes: {shape: summed-first}
    failure: value
    sometimes: true
    reason: >-
      A label that only one operand has is summed in 16 bits.
  - op: scaled_dot_product_attention
    kind: forward
    dtype: float16
    failure: raised
    reason: >-
      Under jit, float16 raises "The precision 'F16_F16_F32' is not supported".
  - op: scaled_dot_product_attention
    kind: forward
    dtype: float64
    failure: value
    reason: >-
      The softmax is computed in float32, so float64 results keep at most seven digits.
  - op: [acos, acosh, asin, asinh, atan, atanh, cos, cosh, exp, log, log10, log2, sin, sinh, sqrt,
      tan, tanh]
    kind: forward
    classes: {parts: not-finite}
    failure: property
    reason: >-
      A complex number with an infinite or NaN part can give NaN in both parts, where C's Annex G
      gives a number: cos(inf + 0j) is nan + nanj.
  - op: pow
    kind: forward
    dtype: int32
    classes: {number: x, shape: scalars}
    failure: dtype
    reason: >-
      A Python number to the power of a 0-d int32 gives an int64.
