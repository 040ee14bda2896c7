# Defects of Paddle 3.3.1 on the CPU, in gradients, composite rules and fused graphs.
expectations:
  - op: add_layer_norm
    kind: fusion
    dtype: bfloat16
    failure: raised
    sometimes: true
    reason: >-
      With AVX-512, oneDNN's layer_norm takes bfloat16 but reads its weight as float32, and raises
      an internal error.
  - op: add_rms_norm
    kind: fusion
    dtype: float32
    failure: value
    reason: >-
      Under oneDNN, Paddle Inference's default on the CPU, pow overwrites an input that later ops
      still read, so the norm of [2, 3, 4, 5] is that of its squares.
  - op: [max, min, log_softmax]
    kind: gradient
    classes: {shape: long}
    skip: true
    reason: >-
      The backward pass takes time in the square of the length: 0.15 s for 8,000 elements of max, so
      70,001 time out.
  - op: index_select
    kind: [gradient, composite]
    classes: {index: negative}
    skip: true
    reason: >-
      The backward pass does not wrap a negative index, and writes before its buffer, which corrupts
      the heap.
  - op: nll_loss
    kind: [gradient, composite]
    classes: {reduction: [mean, sum], ignore: [negative, class-0, '255']}
    skip: true
    reason: >-
      With a reduction, each ignored label writes past the end of the result, which corrupts the
      heap.
  - op: [celu, elu]
    kind: [gradient, composite]
    dtype: [float32, float64]
    classes: {values: [large, offset]}
    failure: special
    sometimes: true
    reason: >-
      Multiplies exp(x) by a mask, so the gradient is NaN once exp overflows: celu at 4096, and the
      prim rule of elu.
  - op: elu
    kind: composite
    dtype: [float32, float64]
    classes: {direction: forward}
    failure: value
    reason: >-
      The rule uses exp(x) - 1 in place of expm1, as the kernel does.
  - op: [hardsigmoid, selu]
    kind: [gradient, composite]
    dtype: float64
    failure: value
    reason: >-
      The constants are float32, so float64 results have seven digits.
  - op: [hardsigmoid, hardswish, leaky_relu, relu, relu6, logaddexp, maximum, minimum]
    kind: composite
    classes: {shape: '0d', direction: backward}
    failure: shape
    reason: >-
      The backward rule gives a 0-d input a gradient of shape [1].
  - op: [softmax, log_softmax]
    kind: composite
    classes: {shape: empty-axis}
    failure: raised
    reason: >-
      The rule takes a maximum, which raises for an empty axis that the kernel accepts.
  - op: prelu
    kind: gradient
    classes: {wrt: rest}
    failure: crash
    reason: >-
      The backward pass crashes when only the weight needs a gradient.
  - op: stack
    kind: gradient
    classes: {shape: empty, wrt: [first, rest]}
    failure: crash
    reason: >-
      The backward pass crashes on empty inputs of which one needs no gradient.
  - op: [relu6, maximum, minimum, logaddexp]
    kind: composite
    dtype: [float32, float64]
    classes: {values: [edges, near-zero], direction: backward}
    failure: [value, property]
    sometimes: true
    reason: >-
      The backward rule compares with equal, which takes floats within 1e-8 as equal, so both sides
      get the whole gradient.
  - op: silu
    kind: gradient
    dtype: [float32, float64]
    classes: {values: large}
    failure: special
    sometimes: true
    reason: >-
      The gradient is NaN where exp(-x) overflows, as at -89 in float32.
  - op: softmax
    kind: gradient
    dtype: [float32, float64]
    classes: {values: [large, masked]}
    failure: value
    sometimes: true
    reason: >-
      The forward kernel clips x - max at -64, so a masked entry gets a gradient of about 1e-27, not
      0.
  - op: scaled_dot_product_attention
    kind: [gradient, composite]
    dtype: [float32, float64]
    failure: value
    reason: >-
      Inherits softmax's clipping at -64, so masked and far keys get gradients of about 1e-25, not
      0.
  - op: [atan2, batch_norm, group_norm, index_add, index_put, layer_norm, linear, matmul,
      scaled_dot_product_attention, bmm]
    kind: gradient
    classes: {wrt: [first, rest], shape: "*empty*"}
    failure: raised
    sometimes: true
    reason: >-
      With an empty input, and another that needs no gradient, the backward pass raises an error
      about a null pointer.
  - op: lerp
    kind: gradient
    dtype: [float32, float64]
    classes: {weight: tensor, wrt: [all, rest]}
    failure: value
    reason: >-
      A tensor of weights silently gets no gradient.
  - op: [conv1d, conv2d, conv3d]
    kind: [gradient, composite]
    classes: {padding: same, dilation: ['2', uneven]}
    failure: [value, special]
    sometimes: true
    reason: >-
      padding="SAME" silently resets the dilation to 1.
  - op: full_like
    kind: composite
    classes: {fill: zero}
    failure: zero-sign
    reason: >-
      A fill value of -0.0 gives 0.0.
  - op: gather
    kind: composite
    classes: {shape: '0d', direction: backward}
    failure: raised
    reason: >-
      The backward rule raises for a 0-d index.
  - op: put_along_axis
    kind: [gradient, composite]
    classes: {index: negative}
    skip: true
    reason: >-
      The backward pass does not wrap a negative index, and corrupts the heap.
  - op: [max_pool1d, max_pool2d, max_pool3d]
    kind: [gradient, composite]
    classes: {values: masked, indices: "true"}
    skip: true
    reason: >-
      A window of -inf gets the index -1, through which the backward pass corrupts the heap.
  - op: setitem
    kind: gradient
    classes: {shape: [array, outer, apart, mask, inner-mask, long], layout: [transposed, sliced,
      stepped, reversed, expanded, channels-last]}
    skip: true
    reason: >-
      With an index array on a view, the backward pass ignores the strides, and reads and writes
      outside the tensor.
  - op: [addmm, cross, grid_sample, solve]
    kind: gradient
    classes: {wrt: [first, rest]}
    failure: crash
    reason: >-
      The backward pass crashes when one input needs no gradient.
  - op: triangular_solve
    kind: gradient
    classes: {wrt: first}
    failure: [unstable, value, special]
    reason: >-
      When only the matrix needs a gradient, it is computed from unwritten memory.
  - op: instance_norm
    kind: gradient
    classes: {wrt: rest}
    failure: raised
    reason: >-
      The backward pass raises when x needs no gradient.
  - op: layer_norm
    kind: gradient
    dtype: [float32, float64]
    classes: {affine: [both, weight], wrt: first}
    failure: value
    reason: >-
      The gradient of x is wrong in its first digit when the weight needs none.
  - op: [batch_norm, instance_norm]
    kind: gradient
    dtype: [float32, float64]
    classes: {affine: [weight, bias], wrt: [all, rest]}
    failure: value
    reason: >-
      Given only one of the weight and the bias, that one gets no gradient.
  - op: group_norm
    kind: gradient
    dtype: [float32, float64]
    classes: {affine: [none, bias]}
    failure: value
    reason: >-
      With no weight, the gradient of x is wrong in its first digit.
  - op: group_norm
    kind: [gradient, composite]
    dtype: [float32, float64]
    classes: {values: offset}
    failure: [value, special]
    reason: >-
      The kernel and the rule take the variance as E[x^2] - E[x]^2, so a large offset cancels all
      its digits.
  - op: [batch_norm, group_norm, instance_norm, layer_norm]
    kind: [gradient, composite]
    dtype: float64
    classes: {epsilon: '1e-05'}
    failure: value
    reason: >-
      epsilon is rounded to float32, so float64 results keep about eight digits where it matters.
  - op: batch_norm
    kind: composite
    classes: {training: 'true', direction: backward}
    failure: raised
    reason: >-
      In training, the forward rule uses the op variance, which cannot be differentiated.
  - op: matmul
    kind: gradient
    classes: {shape: [broadcast, rank6]}
    failure: raised
    reason: >-
      The backward pass raises when batches of different ranks are broadcast.
  - op: einsum
    kind: gradient
    classes: {shape: diagonal}
    failure: raised
    reason: >-
      A label repeated in one of two operands raises, as in the forward op.
  - op: kron
    kind: composite
    classes: {shape: empty, direction: backward}
    failure: crash
    reason: >-
      The backward rule dies of SIGFPE on an empty input.
  - op: det
    kind: gradient
    classes: {values: scaled-down}
    failure: value
    reason: >-
      A small determinant is taken for a singular matrix, whose gradient is set to 0.
  - op: cross_entropy
    kind: [gradient, composite]
    dtype: [float32, float64]
    classes: {values: [large, masked]}
    failure: value
    reason: >-
      Inherits softmax's clipping at -64, so masked and far classes get gradients of about 1e-28,
      and no loss exceeds 64.
  - op: cross_entropy
    kind: [gradient, composite]
    dtype: [float32, float64]
    classes: {ignore: negative, reduction: mean, weight: 'false'}
    failure: value
    sometimes: true
    reason: >-
      With a negative ignore_index the mean divides by all labels, as in the forward op.
  - op: cross_entropy
    kind: [gradient, composite]
    classes: {labels: [smoothed, soft-smoothed], shape: image, axis: '1'}
    failure: [raised, value]
    sometimes: true
    reason: >-
      Label smoothing takes the classes from the last axis, whatever axis says.
  - op: cross_entropy
    kind: [gradient, composite]
    dtype: float64
    classes: {labels: [smoothed, soft-smoothed]}
    failure: value
    sometimes: true
    reason: >-
      Labels are smoothed with float32 constants, so float64 results keep about seven digits.
  - op: [kl_div, sinc]
    kind: composite
    dtype: float64
    failure: value
    sometimes: true
    reason: >-
      The rule of scale rounds its factor to float32, so float64 results keep about seven digits.
  - op: [adaptive_avg_pool2d, avg_pool2d, interpolate, adaptive_avg_pool3d, avg_pool1d, avg_pool3d,
      local_response_norm]
    kind: [gradient, composite]
    dtype: float64
    failure: value
    sometimes: true
    reason: >-
      The backward pass computes its weights in float32, so float64 gradients keep about seven
      digits.
  - op: [avg_pool2d, avg_pool3d]
    kind: [gradient, composite]
    classes: {divisor: 5}
    failure: value
    sometimes: true
    reason: >-
      divisor_override is wrong for a window that is cut short, as in the forward op.
  - op: normalize
    kind: gradient
    dtype: [float32, float64]
    failure: value
    reason: >-
      The backward pass adds epsilon to a power of the norm, so with 0.25 a gradient of 0.0008 is
      0.008.
  - op: vector_norm
    kind: gradient
    dtype: [float32, float64]
    classes: {p: ['1.0', '2.0', '3.0']}
    failure: value
    reason: >-
      The backward pass adds 1e-12 to a power of the norm, which swamps small inputs and costs
      float64 four digits.
  - op: vector_norm
    kind: [gradient, composite]
    dtype: [float32, float64]
    classes: {p: '0.0'}
    failure: value
    reason: >-
      The 0-norm, a count, gets a gradient of 1 in place of 0.
  - op: [normalize, vector_norm, cdist, dist, matrix_norm]
    kind: composite
    dtype: [float32, float64]
    classes: {p: [inf, -inf]}
    failure: [value, special]
    sometimes: true
    reason: >-
      The rule for the infinity norms omits the absolute value, so the norm of [-14] is -14.
  - op: [normalize, vector_norm]
    kind: composite
    dtype: float64
    classes: {p: '3.0'}
    failure: value
    sometimes: true
    reason: >-
      The exponent 1/p is float32, so float64 results keep about seven digits.
  - op: any
    kind: composite
    failure: dtype
    reason: >-
      The rule returns the dtype of its input, not bool.
  - op: square
    kind: composite
    dtype: [float32, float64]
    classes: {direction: forward}
    failure: value
    sometimes: true
    reason: >-
      The rule calls pow, which is not correctly rounded: 0.501 ulps off.
  - op: logsumexp
    kind: gradient
    classes: {shape: rank6}
    failure: raised
    reason: >-
      Refuses tensors of more than 4 dimensions.
  - op: prod
    kind: gradient
    dtype: [float32, float64]
    classes: {values: [ties, zeros]}
    failure: special
    reason: >-
      The gradient is the product over each factor, so a zero gives NaN.
  - op: put_along_axis
    kind: [gradient, composite]
    dtype: [float32, float64]
    classes: {reduce: mul, values: integers}
    failure: [value, special]
    sometimes: true
    reason: >-
      The gradient of mul is the product over each factor, so a zero gives NaN.
  - op: [prod, acosh]
    kind: gradient
    dtype: [complex64, complex128]
    failure: value
    sometimes: true
    reason: >-
      The complex gradient is not conjugated in prod, and has the wrong sign for a negative real
      part in acosh.
  - op: exp
    kind: gradient
    dtype: complex128
    failure: value
    reason: >-
      complex128 is computed with float32's accuracy.
  - op: digamma
    kind: [gradient, composite]
    dtype: [float32, float64]
    classes: {values: large}
    failure: [value, special]
    sometimes: true
    reason: >-
      The trigamma function is wrong for large negative inputs: -0.016 at -60.3, not 15.1.
  - op: digamma
    kind: [gradient, composite]
    dtype: float32
    classes: {values: ordinary}
    failure: value
    sometimes: true
    reason: >-
      In float32 the trigamma function goes wrong from about -7 downwards: by 6% at -7.4.
  - op: put_along_axis
    kind: [gradient, composite]
    classes: {reduce: [amax, amin], include_self: "false"}
    failure: [value, property]
    sometimes: true
    reason: >-
      With include_self off, an update that equals the element it replaces gets half its gradient.
  - op: erf
    kind: gradient
    dtype: float16
    failure: value
    sometimes: true
    reason: >-
      A tiny gradient converts to float16 wrongly: -2.8e-24 becomes -5.1e-5.
  - op: erfinv
    kind: [gradient, composite]
    dtype: [float32, float64]
    failure: value
    sometimes: true
    reason: >-
      Inherits the absolute error of the forward kernel, which the derivative magnifies near 1.
  - op: kthvalue
    kind: gradient
    dtype: [float32, float64]
    classes: {shape: '0d'}
    failure: value
    reason: >-
      A 0-d input gets a gradient of 1, whatever the cotangent.
  - op: sort
    kind: composite
    classes: {shape: '0d', direction: backward}
    failure: raised
    reason: >-
      The backward rule raises for a 0-d input.
  - op: index_select
    kind: composite
    classes: {shape: [empty-index, empty-other], direction: forward}
    failure: [shape, raised]
    reason: >-
      The rule gives an empty result the wrong shape, or no value.
  - op: masked_select
    kind: composite
    classes: {direction: backward}
    failure: raised
    reason: >-
      The backward rule raises when the mask is broadcast.
  - op: index_put
    kind: composite
    classes: {broadcast: 'true', direction: backward}
    failure: shape
    reason: >-
      The backward rule does not sum the gradient of a value that was broadcast.
  - op: [put_along_axis, scatter_nd_add]
    kind: [gradient, composite]
    classes: {shape: empty-index}
    failure: raised
    reason: >-
      An empty index raises.
  - op: getitem
    kind: gradient
    classes: {shape: [outer, inner-mask], layout: [transposed, sliced, stepped, reversed,
      expanded, channels-last]}
    failure: [raised, value, shape]
    reason: >-
      On a view, an index array or a mask after a slice raises, as in the forward op.
  - op: getitem
    kind: composite
    classes: {shape: [mask, one], direction: backward}
    failure: raised
    reason: >-
      The backward rule raises for a mask, or for integers that select one element.
  - op: setitem
    kind: gradient
    classes: {shape: [0d, empty-index, new-axes, scalar-one]}
    failure: raised
    reason: >-
      Raises for a 0-d tensor, an empty index or new axes, as the forward op does.
  - op: setitem
    kind: gradient
    dtype: [float16, bfloat16]
    classes: {value: row}
    failure: value
    sometimes: true
    reason: >-
      The gradient of a value that was broadcast is summed in 16 bits.
  - op: pow
    kind: composite
    dtype: [float32, float64]
    classes: {scalar: '0'}
    failure: special
    sometimes: true
    reason: >-
      The backward rule gives 0 ** 0 a derivative of NaN, though x ** 0 is constant.
  - op: dropout
    kind: gradient
    dtype: float64
    classes: {p: '0.1'}
    failure: value
    reason: >-
      1 - p is computed in float32, as in the forward op.
  - op: dropout
    kind: gradient
    classes: {mode: downscale_in_infer, training: 'false', shape: ['0d', long]}
    failure: raised
    reason: >-
      Scaling at inference raises for a tensor of fewer than two axes, as in the forward op.
  - op: baddbmm
    kind: gradient
    classes:
      shape: [empty-batch, empty-inner, batch-empty-rows, batch-empty-height, batch-empty-inner,
        batch-empty-width]
    failure: raised
    reason: >-
      An empty operand is taken for one that was never initialised.
  - op: deform_conv2d
    kind: gradient
    classes: {deformable_groups: 2, groups: 1}
    failure: raised
    reason: >-
      The output channels must divide by the deformable groups, which only split the input.
  - op: deform_conv2d
    kind: gradient
    classes: {wrt: first, modulated: true}
    failure: crash
    reason: >-
      With a mask, the backward pass crashes if only the image needs a gradient.
  - op: [gru, lstm]
    kind: gradient
    classes: {wrt: first}
    failure: raised
    reason: >-
      The backward pass raises if the weights need no gradient.
  - op: [gru, lstm]
    kind: gradient
    classes: {shape: batch-empty-rows}
    failure: raised
    reason: >-
      An empty batch raises "Tensor holds no memory".
  - op: [gru, lstm]
    kind: gradient
    classes: {bidirectional: true, padded: true}
    failure: value
    reason: >-
      With padded sequences, the gradients of the reverse direction's weights are wrong in their
      first digit.
  - op: meshgrid
    kind: gradient
    classes: {wrt: [first, rest]}
    failure: crash
    reason: >-
      The backward pass crashes if some input needs no gradient.
  - op: roi_align
    kind: gradient
    classes: {aligned: true, output_size: 1x1}
    failure: value
    reason: >-
      The backward pass widens a box to one pixel even when aligned, which the forward pass does
      not.
  - op: [fused_layer_norm, fused_rms_norm]
    kind: gradient
    dtype: float32
    skip: true
    reason: >-
      The CPU's kernel uses AVX-512 without asking, and dies of SIGILL on a machine that lacks it.
  - op: vector_norm
    kind: gradient
    classes: {shape: [scalar-one, scalar-last-one]}
    skip: true
    reason: >-
      Along axis 0 or -1 of a 0-d tensor it reads a size that does not exist, and may crash.
  - op: layer_norm
    kind: gradient
    classes: {shape: [vector, vector-one-length, vector-usual]}
    failure: raised
    reason: >-
      A vector is refused, since its normalised axis is axis 0.
  - op: matmul
    kind: gradient
    classes:
      shape: [matrices-empty-rows, matrices-empty-inner, matrices-empty-columns,
        broadcast-empty-rows, broadcast-empty-height, broadcast-empty-inner, vectors-empty-inner,
        vector-left-empty-rows, vector-left-empty-inner, vector-right-empty-rows,
        vector-right-empty-inner]
    failure: raised
    reason: >-
      With an empty operand, the backward pass may raise "Required tensor shall not be nullptr".
  - op: index_put
    kind: gradient
    classes: {shape: slices-empty-rows}
    failure: raised
    reason: >-
      With empty rows, the backward pass raises "Required tensor shall not be nullptr".
  - op: scatter_nd_add
    kind: gradient
    classes: {shape: [slices-empty-count, elements-empty-count]}
    failure: raised
    reason: >-
      An empty index raises a broadcasting error.
  - op: setitem
    kind: gradient
    classes: {shape: [array-empty-count, masked-empty-height]}
    failure: raised
    reason: >-
      Assigning through an empty index or mask raises "The pointer p_index is nullptr".
  - op: setitem
    kind: gradient
    classes: {shape: masked-one-width}
    failure: value
    reason: >-
      A value of one element that is assigned through a mask gets a gradient of 0.
  - op: stack
    kind: gradient
    classes: {shape: [first-empty-rows, first-empty-columns, last-empty-rows, last-empty-columns]}
    failure: crash
    reason: >-
      The backward pass of empty tensors crashes the process.
  - op: interpolate
    kind: gradient
    classes: {target: mixed, mode: [linear, cubic], align_corners: false}
    failure: value
    sometimes: true
    reason: >-
      An axis resized to length 1 takes the first pixel, not the middle of the axis.
  - op: atan2
    kind: gradient
    classes:
      shape: [same-empty-rows, same-empty-columns, outer-empty-rows, outer-empty-columns,
        row-left-empty-columns, scalar-left-empty-columns, scalar-right-empty-columns]
    failure: raised
    reason: >-
      The backward pass raises "Required tensor shall not be nullptr" when an operand is empty.
  - op: moe_dispatch_combine
    kind: gradient
    classes: {shape: [tokens-empty-inputs, tokens-empty-outputs]}
    failure: raised
    reason: >-
      The op is composed from matmul, whose backward pass raises "Required tensor shall not be
      nullptr" when an operand is empty.
  - op: kthvalue
    kind: gradient
    classes: {shape: [scalar-one, scalar-last-one]}
    failure: value
    reason: >-
      The gradient of a 0-d tensor is 1, whatever the gradient of the output is.
  - op: [cdist, dist, matrix_norm]
    kind: gradient
    dtype: float64
    failure: value
    reason: >-
      The backward pass adds 1e-12 to a power of the norm, which costs float64 four digits.
  - op: diagonal_scatter
    kind: gradient
    classes: {wrt: [all, rest]}
    failure: value
    reason: >-
      The values that are written get no gradient.
  - op: diagonal_scatter
    kind: gradient
    classes: {offset: [-1, 2]}
    failure: raised
    reason: >-
      A diagonal that lies outside the matrix is given a negative length, as in the forward op.
  - op: [as_strided, sliding_windows]
    kind: gradient
    failure: value
    reason: >-
      Where windows overlap, an element gets the gradient of one of them and not their sum.
  - op: [meshgrid, unstack]
    kind: gradient
    classes: {used: last-output}
    failure: crash
    reason: >-
      The backward pass crashes if one of the outputs was not used.
  - op: view
    kind: gradient
    classes: {shape: merged-empty-rows}
    failure: raised
    reason: >-
      A tensor with no rows is refused, as in the forward op.
  - op: pad
    kind: gradient
    classes: {derivative: second}
    failure: value
    reason: >-
      The second derivative pads with the constant, where it must pad with 0.
  - op: add_n
    kind: gradient
    classes: {derivative: second}
    failure: unstable
    sometimes: true
    reason: >-
      The second derivative adds its terms in another order on each run.
  - op: adaptive_max_pool2d
    kind: [gradient, composite]
    classes: {values: masked}
    skip: true
    reason: >-
      A window of -inf gets the index -1, through which the backward pass corrupts the heap.
  - op: group_norm
    kind: gradient
    dtype: [float16, bfloat16]
    classes: {mixed: float32-parameters}
    failure: raised
    reason: >-
      float32 parameters for a 16-bit input raise an error, as in the forward op.
  - op: setitem
    kind: gradient
    dtype: [float16, bfloat16]
    classes:
      shape: [array, outer, apart, mask, inner-mask, long, "array-*", "masked*"]
      value: row
    skip: true
    reason: >-
      With an index array and a 16-bit value that is broadcast, the backward pass corrupts the heap.
  - op: triangular_solve
    kind: gradient
    classes: {upper: "false", unitriangular: "true"}
    failure: value
    sometimes: true
    reason: >-
      For a lower matrix with a unit diagonal, the diagonal and the one above it get gradients,
      though they are not read.
  - op: group_norm
    kind: gradient
    classes: {values: minute}
    failure: value
    sometimes: true
    reason: >-
      The weight's gradient is recovered from the output less the bias, which cancels where the
      scores are tiny.
  - op: binary_cross_entropy
    kind: composite
    classes: {shape: 0d}
    failure: shape
    sometimes: true
    reason: >-
      The backward rule gives a 0-d input a gradient of the shape [1].
