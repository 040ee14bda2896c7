expectations:
  - op: [embedding, gather, gather_nd, getitem, index_add, index_put, index_select, put_along_axis, scatter, scatter_nd_add, setitem, take_along_axis]
    kind: forward
    classes: {refuse: [index-too-large, index-too-small]}
    skip: true
    reason: MLX documents that it does not check indices, so these calls touch memory outside the array and could spoil later cases.
