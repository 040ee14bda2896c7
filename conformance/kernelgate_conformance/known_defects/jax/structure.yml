expectations:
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
  - op: bernoulli
    kind: forward
    dtype: [float16, bfloat16]
    classes: {chance: [rare, mixed], shape: [short, long]}
    failure: statistics
    reason: The draw has only the bits of p's dtype, so a chance of 0.001 comes up twice as often in float16.
  - op: normal
    kind: forward
    dtype: [float16, bfloat16]
    classes: {shape: long}
    failure: statistics
    reason: A 16-bit normal is made from a 16-bit uniform, which cuts its tails; float16 never exceeds 3.25.
  - op: randint
    kind: forward
    dtype: int32
    classes: {parameters: uneven-32-bits, shape: [short, long]}
    failure: statistics
    reason: A wide interval is far from even, and 68% of the draws below 3 * 2**29 fall in its lowest 56%.
  - op: randint
    kind: forward
    classes: {refuse: reversed-range}
    failure: accepted
    reason: randint(key, shape, 5, 2) returns numbers, though its interval is empty.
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
