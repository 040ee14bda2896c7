# Defects of JAX 0.10.2 on the CPU: linear algebra, layers, losses and language models.
expectations:
  - op: [conv1d, conv2d, conv2d_transpose, conv3d]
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
