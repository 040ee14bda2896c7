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
