expectations:
  - op: setitem
    kind: forward
    classes:
      shape: [array, outer, apart, mask, inner-mask, long]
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
    classes: {shape: 0d}
    failure: raised
    reason: x[...] = v on a 0-d tensor raises "The rank of input should be less than 7", unless v is a number and x is float32.
  - op: setitem
    kind: forward
    classes: {shape: empty-index}
    failure: raised
    reason: Assigning through an empty index array raises "The pointer p_index is nullptr".
  - op: setitem
    kind: forward
    classes: {shape: new-axes, value: [full, row]}
    failure: raised
    reason: x[None, -2, ..., None, 1:] = v refuses a tensor of the right shape.
  - op: scatter_nd_add
    kind: forward
    classes: {shape: empty-index}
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
    classes:
      given: tensor
      shape: [empty, empty-range, one, one-stride, flat, inner, negative, uneven, backward, long]
    failure: raised
    sometimes: true
    reason: With NumPy 2.4, a list attribute given as a tensor of one element raises SystemError, as in reshape(x, to_tensor([-1])).
  - op: full
    kind: forward
    classes: {given: tensor, shape: [one, odd, long]}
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
    classes: {shape: empty}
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
    dtype: [float32, float64]
    classes: {values: nan, details: "true"}
    failure: unstable
    sometimes: true
    reason: With a NaN in x, the places, inverse and counts differ from run to run.
  - op: [adamw, momentum]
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
  - op: pad
    kind: forward
    dtype: int64
    classes: {value: fine}
    failure: value
    reason: The value passes through float64, so 2**53 + 1 becomes 2**53.
