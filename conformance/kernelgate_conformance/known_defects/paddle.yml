# Defects of Paddle 3.3.1 on the CPU.
expectations:
  # Elementwise ops, activations, reductions and scans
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
  - op: i1
    kind: forward
    dtype: float32
    failure: value
    sometimes: true
    max_ulps: 20
    reason: >-
      Exceeds its budget of 16 ulps just below 8, where its series ends: i1(-7.9995308) is 17.1 off.
  - op: tanh
    kind: forward
    dtype: float32
    failure: value
    sometimes: true
    max_ulps: 7
    reason: >-
      Exceeds its budget of 5 ulps on rare inputs: tanh(-5.7331333) is 5.6 off.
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
  - op: hypot
    kind: forward
    dtype: float32
    classes: {operands: same, call: inplace}
    failure: value
    reason: >-
      In place, x.hypot_(x) squares x before it reads the second operand: -5.62 gives 32.1, not
      7.95.

  # Sorting, shapes, indexing, creation, spectral, optimizer and random ops
  - op: setitem
    kind: forward
    classes:
      shape: [array, outer, apart, mask, inner-mask, long, array-one-rows, array-one-length,
        array-one-count, array-one, masked-one-height, masked-one-width, masked-one]
      layout: [transposed, sliced, stepped, reversed, expanded, channels-last]
      call: inplace
    skip: true
    reason: Assigning through an index array to a view writes to the wrong places and corrupts the heap, as in zeros([7])[1::2][to_tensor([1])] = 1.
  - op: [index_put, setitem]
    kind: forward
    classes: {refuse: [index-too-large, index-too-small]}
    skip: true
    reason: An index that is out of range is not checked, and the write corrupts the heap.
  - op: getitem
    kind: forward
    classes: {refuse: [index-too-large, index-too-small]}
    failure: [accepted, crash]
    reason: An index array is not checked, so x[to_tensor([2])] of two rows returns the memory after x.
  - op: getitem
    kind: forward
    classes:
      shape: [outer, inner-mask]
      layout: [transposed, sliced, stepped, reversed, expanded, channels-last]
    failure: [raised, shape, value, special, zero-sign]
    reason: On a view, an index array or mask that follows a slice is applied to axis 0, as in x[:, :, ::2][:, mask].
  - op: setitem
    kind: forward
    classes: {shape: [0d, scalar-one]}
    failure: raised
    reason: >-
      x[...] = v on a 0-d tensor raises "The rank of input should be less than 7", unless v is a
      number and x is float32.
  - op: setitem
    kind: forward
    classes: {shape: [empty-index, array-empty-count]}
    failure: raised
    reason: Assigning through an empty index array raises "The pointer p_index is nullptr".
  - op: setitem
    kind: forward
    classes: {shape: new-axes, value: [full, row]}
    failure: raised
    reason: x[None, -2, ..., None, 1:] = v refuses a tensor of the right shape.
  - op: scatter_nd_add
    kind: forward
    classes: {shape: [empty-index, slices-empty-count, elements-empty-count]}
    failure: raised
    reason: An empty index raises a broadcasting error instead of returning x.
  - op: put_along_axis
    kind: forward
    dtype: [float32, float64]
    classes: {values: special, reduce: [amax, amin]}
    failure: special
    sometimes: true
    reason: The amax and amin reductions drop a NaN or keep it, depending on the order of the updates.
  - op: [reshape, roll, squeeze, strided_slice]
    kind: forward
    classes: {given: tensor}
    failure: raised
    sometimes: true
    reason: With NumPy 2.4, a list attribute given as a tensor of one element raises SystemError, as in reshape(x, to_tensor([-1])).
  - op: [broadcast_to, expand, full]
    kind: forward
    classes:
      given: tensor
      shape: [one, odd, long, scalar-empty-length, scalar-one-length, scalar-usual]
    failure: raised
    sometimes: true
    reason: With NumPy 2.4, a shape given as a tensor of one element is read as -1.
  - op: full_like
    kind: forward
    dtype: int64
    classes: {fill: [fine, lowest, highest]}
    failure: value
    reason: The value passes through float64, so -(2**63 - 1) becomes -2**63.
  - op: arange
    kind: forward
    dtype: [float32, float64]
    classes: {shape: tenths}
    failure: value
    reason: The values are a running sum, so arange(-1, 9.25, 0.1) drifts by 11 ulps in 89 steps.
  - op: slice
    kind: forward
    classes: {refuse: axis-too-large}
    failure: accepted
    reason: An axis past the last is accepted, and the last is sliced.
  - op: transpose
    kind: forward
    classes: {refuse: missing-axis}
    failure: accepted
    reason: A permutation with fewer entries than x has axes is accepted.
  - op: bincount
    kind: forward
    dtype: [float32, float64]
    classes: {shape: [empty, vector-empty-count]}
    failure: dtype
    reason: With no elements the result is int64, whatever the dtype of the weights.
  - op: searchsorted
    kind: forward
    dtype: [float32, float64]
    classes: {values: special}
    failure: value
    reason: Minus infinity is placed after the last element, so searchsorted([1, 2], [-inf]) gives 2.
  - op: unique
    kind: forward
    dtype: float32
    classes: {shape: long, details: "true"}
    skip: true
    reason: >-
      With the index, inverse and counts it takes time quadratic in the distinct values: 1.5 s for
      16,000, and past the time limit for 65,539.
  - op: unique
    kind: forward
    dtype: [float32, float64]
    classes: {values: nan, details: "true"}
    failure: unstable
    sometimes: true
    reason: With a NaN in x, the places, inverse and counts differ from run to run.
  - op: [adam, adamw]
    kind: forward
    dtype: float32
    classes: {values: nan, amsgrad: "true"}
    failure: special
    sometimes: true
    reason: With AVX-512, the running maximum of the second moment skips a NaN.
  - op: [adam, adamw, momentum, rmsprop, sgd]
    kind: forward
    classes: {refuse: mismatched-shapes}
    failure: accepted
    reason: A gradient of another shape than its parameter is accepted.
  - op: dropout
    kind: forward
    classes: {mode: downscale_in_infer, training: "false", shape: [0d, long]}
    failure: raised
    reason: Scaling at inference raises for a tensor of fewer than two axes.
  - op: dropout
    kind: forward
    dtype: float64
    classes: {p: "0.1"}
    failure: value
    reason: 1 - p is computed in float32, so a float64 result has about seven good digits.
  - op: randint
    kind: forward
    dtype: int64
    classes: {parameters: [past-32-bits, past-float64]}
    failure: raised
    reason: The bounds must fit in int32 even for int64 results, so randint(0, 2**40) raises.
  - op: setitem
    kind: forward
    dtype: [int32, int64]
    classes: {value: number}
    failure: [value, property]
    sometimes: true
    reason: A number assigned through an index array passes through a float, so -469135624 becomes -469135616 in int32.
  - op: [celu, elu, hardtanh, pow, softshrink, stanh, thresholded_relu]
    kind: forward
    dtype: float64
    classes: {numbers: fine}
    failure: value
    reason: >-
      A Python number is rounded to float32, so float64 results keep about seven digits: x ** 3.1
      is 3e9 ulps off.
  - op: [add, multiply, subtract]
    kind: forward
    dtype: int64
    classes: {scalar: '9007199254740993'}
    failure: value
    reason: >-
      A Python integer passes through a float64, so x + (2**53 + 1) adds 2**53.

  # Linear algebra, layers, losses and language models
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
  - op: nll_loss
    classes: {after: [other-reduction, other-ignore]}
    skip: true
    reason: >-
      The call before this one may ignore labels under a reduction, which corrupts the heap.
  - op: [adaptive_avg_pool2d, avg_pool2d, trace, adaptive_avg_pool3d, avg_pool1d, avg_pool3d]
    kind: forward
    dtype: float16
    failure: [value, special]
    sometimes: true
    reason: >-
      float16 is summed in float16: the average of 66,563 values near 1.85 is 0.
  - op: [avg_pool2d, avg_pool3d]
    kind: forward
    classes: {divisor: 5}
    failure: value
    reason: >-
      divisor_override rescales the usual average by the kernel's area, which is wrong for a window
      that is cut short.
  - op: [batch_norm, layer_norm, group_norm, instance_norm]
    kind: forward
    dtype: float64
    classes: {epsilon: 1e-05}
    failure: value
    sometimes: true
    reason: >-
      epsilon and the momentum are rounded to float32, so float64 results keep about eight digits
      where epsilon matters.
  - op: [bmm, dot, matmul, outer]
    kind: forward
    classes: {call: out}
    failure: [memory, value, special]
    reason: >-
      out= ignores the strides of a view, and writes over the memory around it.
  - op: bmm
    kind: forward
    classes: {shape: [empty-inner, batch-empty-inner]}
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
    classes: {refuse: [kernel-too-large, kernel-too-large-channels-last]}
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
  - op: [max_pool2d, adaptive_max_pool2d, max_pool1d, max_pool3d]
    kind: forward
    classes: {values: [nan, masked, huge]}
    failure: [value, special]
    reason: >-
      NaN is skipped, and the maximum starts from the lowest float32, so a window of -inf gives
      -3.4e38 and index -1.
  - op: normalize
    kind: forward
    dtype: [float32, float64]
    classes: {values: nan, p: inf}
    failure: special
    reason: >-
      The infinity norm skips NaN, so [1, nan, 2] becomes [0.5, nan, 1].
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
    dtype: [float32, float64]
    classes: {values: nan}
    failure: special
    sometimes: true
    reason: >-
      Inherits the softmax that can drop a NaN, so a row with one gets a finite loss.
  - op: cross_entropy
    kind: forward
    classes: {labels: [smoothed, soft-smoothed], shape: image, axis: '1'}
    failure: [raised, value]
    reason: >-
      Label smoothing takes the classes from the last axis, whatever axis says.
  - op: [bitwise_and, bitwise_or, bitwise_xor]
    kind: forward
    classes: {number: y}
    failure: raised
    reason: >-
      x & 1 raises "must be Tensor", although 1 & x works.
  - op: group_norm
    kind: forward
    dtype: [float16, bfloat16]
    classes: {mixed: float32-parameters}
    failure: raised
    reason: >-
      float32 parameters for a 16-bit input raise an error about the type of a container.
  - op: [layer_norm, rms_norm]
    kind: forward
    classes: {shape: [vector, vector-one-length, vector-usual]}
    failure: raised
    reason: >-
      A vector is refused, since its normalised axis is axis 0.
  - op: [argmax, argmin]
    kind: forward
    classes: {shape: [scalar-one, scalar-last-one], keepdim: true}
    failure: shape
    reason: >-
      With keepdim, a 0-d input gives the shape [1].
  - op: vector_norm
    kind: forward
    classes: {shape: [scalar-one, scalar-last-one]}
    skip: true
    reason: >-
      Along axis 0 or -1 of a 0-d tensor it reads a size that does not exist, so the norm of 0.78
      is 0, or the process crashes.
  - op: unique
    kind: forward
    classes: {shape: [flat-empty-height, flat-empty-width]}
    failure: shape
    reason: >-
      An empty matrix is returned as it is, and not flattened.
  - op: baddbmm
    kind: forward
    classes:
      shape: [empty-batch, empty-inner, batch-empty-rows, batch-empty-height, batch-empty-inner,
        batch-empty-width]
    failure: raised
    reason: >-
      An empty operand is taken for one that was never initialised.
  - op: deform_conv2d
    kind: forward
    classes: {deformable_groups: 2, groups: 1}
    failure: raised
    reason: >-
      The output channels must divide by the deformable groups, which only split the input.
  - op: lstsq
    kind: forward
    classes: {shape: [batch-one-rows, batch-one]}
    failure: shape
    reason: >-
      A batch of one loses its first axis.
  - op: [eigvalsh, eigh]
    kind: forward
    dtype: [complex64, complex128]
    classes: {shape: batch-empty-order}
    failure: dtype
    reason: >-
      An empty complex matrix has complex eigenvalues.
  - op: svd
    kind: forward
    classes: {shape: [batch-empty-height, batch-empty-width], full_matrices: true}
    failure: [unstable, property]
    sometimes: true
    reason: >-
      Of an empty matrix, the full U or V is left unwritten, where it should be the identity.
  - op: [gru, lstm]
    kind: forward
    classes: {shape: batch-empty-rows}
    failure: raised
    reason: >-
      An empty batch raises "Tensor holds no memory".
  - op: label_smooth
    kind: forward
    dtype: float64
    classes: {prior: false}
    failure: value
    reason: >-
      epsilon / classes is computed in float32, so float64 results keep about seven digits.
  - op: clip_by_global_norm
    kind: forward
    classes: {shape: 0d}
    failure: shape
    reason: >-
      A 0-d gradient that is clipped comes back with the shape [1].
  - op: [fused_layer_norm, fused_rms_norm]
    kind: forward
    dtype: float32
    skip: true
    reason: >-
      The CPU's kernel uses AVX-512 without asking, and dies of SIGILL on a machine that lacks it.
  - op: all_reduce
    kind: forward
    dtype: float16
    failure: [value, special]
    reason: >-
      Over gloo, float16 gives nonsense: the minimum of 3 and -1 is 3, and a product of 14.2 is inf.
  - op: [all_reduce, broadcast]
    kind: forward
    classes: {shape: [matrix-empty-rows, matrix-empty-columns]}
    failure: raised
    reason: >-
      An empty tensor is refused.
  - op: all_gather
    kind: forward
    classes: {shape: [matrix-empty-rows, matrix-empty-columns]}
    skip: true
    reason: >-
      Over gloo, an empty tensor divides by zero, and both ranks die of SIGFPE.
  - op: lerp
    kind: forward
    classes: {shape: scalars-one, call: inplace}
    failure: shape
    reason: >-
      In place with a number for the weight, a 0-d tensor takes the shape [1].
  - op: vector_norm
    kind: forward
    classes: {length: past-float32}
    failure: value
    reason: >-
      The squares go into one running float32 sum, so the norm of 25 million elements is 3% low.
  - op: [exp, log2]
    kind: forward
    classes: {parts: not-finite}
    failure: property
    reason: >-
      Complex infinities go through the textbook formula, so exp(inf+0j) is inf+nanj.
  - op: unique
    kind: forward
    dtype: float32
    classes: {sizes: [aligned, long-height, long-width], details: "true"}
    skip: true
    reason: >-
      With the index, inverse and counts it takes time quadratic in the distinct values.
  - op: diagonal_scatter
    kind: forward
    classes: {offset: [-1, 2]}
    failure: raised
    reason: >-
      A diagonal that lies outside the matrix is given a negative length, so an empty y is refused.
  - op: fill_diagonal
    kind: forward
    dtype: [int32, int64, float64]
    failure: value
    reason: >-
      The value passes through float32, so 2147483647 becomes -2147483648 in int32.
  - op: histogram
    kind: forward
    classes: {shape: [matrix-empty-rows, matrix-empty-columns]}
    failure: dtype
    reason: >-
      With no elements the counts have the input's dtype, and not int64.
  - op: [max_with_index, min_with_index]
    kind: forward
    dtype: [float32, float64]
    classes: {values: [nan, special]}
    failure: [special, property]
    reason: >-
      NaN is skipped, although max and min return it.
  - op: view
    kind: forward
    failure: shape
    reason: >-
      With view kernels switched off, the tensor comes back in the shape that it had.
  - op: [view, view_dtype]
    kind: forward
    classes: {shape: [merged-empty-rows, matrix-empty-rows]}
    failure: raised
    reason: >-
      A tensor with no rows is refused.
  - op: floor_divide
    kind: forward
    classes: {shape: scalars}
    failure: shape
    reason: >-
      A 0-d tensor and a Python number give a result of the shape [1].
