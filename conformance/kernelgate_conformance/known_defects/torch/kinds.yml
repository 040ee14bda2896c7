# Defects of PyTorch 2.13 on the CPU, in gradients, composite rules and fused graphs.
expectations:
  - op: hardsigmoid
    kind: gradient
    dtype: float64
    failure: value
    reason: >-
      The derivative 1/6 is a float32, so a float64 gradient has seven digits.
  - op: digamma
    kind: [gradient, composite]
    dtype: float64
    failure: value
    reason: >-
      The float64 trigamma is a short series with about nine digits.
  - op: [cosh, sinh, i0, i1]
    kind: [gradient, composite]
    dtype: [bfloat16, float32, float64]
    classes: {values: large}
    failure: special
    sometimes: true
    reason: >-
      Inherits the early overflow of the forward kernels: the derivative of cosh(89) is inf.
  - op: tanhshrink
    kind: composite
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    reason: >-
      The rule rounds tanh(x) to 16 bits before subtracting, as the kernel does.
  - op: [conv1d, conv2d, conv3d, layer_norm, instance_norm, group_norm, batch_norm,
      fused_feedforward, fused_layer_norm, conv1d_transpose, conv2d_transpose, conv3d_transpose,
      bilinear]
    kind: gradient
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    reason: >-
      The gradient of a bias or a weight is summed in 16 bits: 0.21875 for 0.21973 in float16.
  - op: [pixel_shuffle, pixel_unshuffle]
    kind: gradient
    classes: {shape: [empty-batch, image-empty-rows]}
    failure: raised
    reason: >-
      The backward pass of an empty batch returns a gradient of the wrong shape, and raises.
  - op: gather
    kind: [gradient, composite]
    classes: {shape: rows, index_dtype: int32}
    failure: [raised, value]
    sometimes: true
    reason: >-
      With int32 indices along axis 0, the backward pass raises "expected scalar type Long", and the
      forward kernel returns the wrong rows.
  - op: [index_add, index_select, scatter]
    kind: composite
    classes: {index: negative}
    failure: accepted
    sometimes: true
    reason: >-
      The rule accepts a negative index, which the kernel refuses.
  - op: mse_loss
    kind: composite
    classes: {shape: empty, reduction: mean}
    failure: raised
    reason: >-
      The backward rule divides by the number of elements, and raises ZeroDivisionError for none.
  - op: nll_loss
    kind: gradient
    classes: {shape: [image, image-one-height, image-one-width, image-usual]}
    failure: raised
    reason: >-
      For images that are not contiguous, the backward pass raises "grad_input must be contiguous".
  - op: group_norm
    kind: gradient
    classes: {wrt: rest}
    failure: crash
    sometimes: true
    reason: >-
      With channels-last strides and an input that needs no gradient, the backward pass crashes.
  - op: group_norm
    kind: [gradient, composite]
    classes: {affine: bias}
    failure: raised
    reason: >-
      With a bias and no weight, the backward pass raises "tensor does not have a device".
  - op: group_norm
    kind: [gradient, composite]
    dtype: [float32, float64]
    classes: {values: offset}
    failure: [value, special]
    sometimes: true
    reason: >-
      The channels-last kernel takes the variance as E[x^2] - E[x]^2, so a gradient of 0.0075 comes
      out as 1e7.
  - op: instance_norm
    kind: gradient
    classes: {shape: [plane, image-one-rows, image-one], layout: channels-last}
    failure: value
    sometimes: true
    reason: >-
      For a batch of one with channels-last strides, the gradient is wrong in its first digit.
  - op: instance_norm
    kind: [gradient, composite]
    classes: {shape: [empty-batch, image-empty-rows]}
    failure: raised
    reason: >-
      An empty batch raises IndexError when there is a weight or a bias.
  - op: max_pool2d
    kind: composite
    classes: {shape: empty-batch}
    failure: raised
    sometimes: true
    reason: >-
      The rule raises for an empty batch, which it cannot reshape.
  - op: [fft, ifft, irfft, rfft]
    kind: [gradient, composite]
    classes: {shape: [empty-other, inner-empty-rows, outer-empty-rows]}
    failure: raised
    sometimes: true
    reason: >-
      In builds with MKL, an empty batch raises "Inconsistent configuration parameters".
  - op: kron
    kind: gradient
    failure: raised
    reason: >-
      An operand with permuted strides raises "view size is not compatible".
  - op: ldexp
    kind: [gradient, composite]
    failure: value
    reason: >-
      The backward pass raises 2 to the exponent in integers, so a negative exponent gives a
      gradient of 0.
  - op: as_real
    kind: gradient
    classes: {shape: [scalar, scalar-one]}
    failure: raised
    reason: >-
      The backward pass raises for a cotangent that starts at an odd place in its buffer.
  - op: max_unpool2d
    kind: gradient
    classes: {layout: [transposed, sliced, stepped, reversed, expanded, channels-last]}
    failure: raised
    sometimes: true
    reason: >-
      With indices that are not contiguous, the backward pass raises "view size is not compatible".
  - op: [median, nanmedian]
    kind: gradient
    classes: {layout: expanded}
    failure: [value, unstable, property]
    sometimes: true
    reason: >-
      Along an axis of stride 0 the forward kernel reads other memory, and may name any element.
  - op: max_pool3d
    kind: gradient
    classes: {values: masked}
    failure: [value, property]
    sometimes: true
    reason: >-
      With channels-last strides, a window that is all -inf gets an index in the first plane of the
      volume, so its gradient goes there.
  - op: [batch_norm, layer_norm]
    kind: gradient
    classes: {derivative: second, affine: bias}
    failure: raised
    reason: >-
      With a bias and no weight, the second derivative raises "Expected a proper Tensor".
  - op: [conv1d_transpose, conv2d_transpose, conv3d_transpose]
    kind: composite
    dtype: [float16, bfloat16]
    failure: value
    sometimes: true
    reason: >-
      Each tap's partial sum is rounded to 16 bits, as in the kernel.
  - op: [max_pool1d, max_pool2d, max_pool3d]
    kind: composite
    classes: {values: masked, indices: "true"}
    failure: value
    sometimes: true
    reason: >-
      For a window that is all -inf, the rule gives an index in the padding, such as -1.
  - op: put_along_axis
    kind: gradient
    classes: {reduce: [amax, amin], include_self: "false"}
    failure: [value, property]
    sometimes: true
    reason: >-
      With include_self off, an update that equals the element it replaces shares its gradient with
      that element, and so gets half.
