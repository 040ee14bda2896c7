expectations:
  - op: [exp]
    dtype: float32
    kind: forward
    variant: default
    failure: value
    max_ulps: 1000
    sometimes: true
    reason: A fast approximation.
    link: https://example.com/issues/12
    expires: 2999-12-31
  - op: abs
    classes: {layout: [reversed]}
    skip: true
    reason: An example of a skip.
  - op: leaky_relu
    kind: forward
    dtype: float32
    classes: {negative_slope: '1.5'}
    failure: value
    max_ulps: 17000000
    reason: 'Not yet explained: leaky_relu(x=1, negative_slope=1.5) in float32: got 1.5, wanted 1 (8.39e+06
      ulps off, 0.5 allowed); 960 of 1031 wrong, this at [20]'
