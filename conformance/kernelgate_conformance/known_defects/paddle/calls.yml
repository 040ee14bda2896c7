# Defects that only calls from outside have shown. calls.jsonl, beside this file, reproduces each.
expectations:
  - op: masked_fill
    kind: gradient
    classes: {vary: [none, float32, transposed, ties]}
    failure: value
    sometimes: true
    reason: The gradient of a value that is a tensor is 0.
  - op: lerp
    kind: gradient
    classes: {vary: [none, float32, transposed, ties]}
    failure: value
    sometimes: true
    reason: A weight that is a tensor gets no gradient.
  - op: [pca_lowrank, svd_lowrank]
    kind: gradient
    classes: {vary: [none, float32, transposed, ties]}
    failure: crash
    sometimes: true
    reason: The gradient of qr reads a null pointer when R is not used.
  - op: deform_conv2d
    kind: gradient
    classes: {vary: [none, float32, transposed, ties]}
    failure: crash
    sometimes: true
    reason: With a mask, the gradient reads a null pointer unless every input needs one.
  - op: prelu
    kind: gradient
    classes: {vary: [none, float32, transposed, ties]}
    failure: crash
    sometimes: true
    reason: The gradient of the weight alone reads a null pointer.
  - op: hsigmoid_loss
    kind: gradient
    classes: {vary: [none, float32, transposed, ties]}
    failure: crash
    sometimes: true
    reason: With is_sparse and a table of paths, the gradient reads a null pointer.
  - op: transpose
    kind: [forward, gradient]
    classes: {vary: [none, float32, transposed, ties]}
    failure: raised
    sometimes: true
    reason: The view kernel accepts a perm that is shorter than the rank, and the dense one refuses it.
  - op: pow
    kind: [forward, gradient]
    dtype: float64
    classes: {vary: [none, float32, transposed, ties]}
    failure: value
    sometimes: true
    max_ulps: 1.0e+11
    reason: A Python exponent is rounded to float32, even for a float64 base.
  - op: vector_norm
    kind: gradient
    dtype: float64
    classes: {vary: [none, float32, transposed, ties]}
    failure: value
    sometimes: true
    max_ulps: 1.0e+7
    reason: The gradient is off by one part in 1e12, which shows in float64.
  - op: box_coder
    kind: forward
    classes: {vary: [none, float32, transposed, ties]}
    failure: value
    sometimes: true
    reason: With variances in a list, the float32 and float64 kernels give quite different boxes.
