"""Classes of shapes. They do not depend on the seed, so compiled kernels can be reused."""

#: One operand. The odd sizes leave a tail after every vector and block width.
SINGLE = {
    "0d": (),
    "empty": (3, 0, 2),
    "one": (1,),
    "odd": (1031,),
    "matrix": (17, 33),
    "blocks": (2, 4, 8, 16),
    "rank6": (2, 3, 1, 5, 2, 7),
    "long": (65_539,),
}

#: Two operands that broadcast.
PAIRS = {
    "0d": ((), ()),
    "empty-left": ((0, 3), (1, 3)),
    "empty-right": ((2, 1), (2, 0)),
    "odd": ((1031,), (1031,)),
    "blocks": ((2, 4, 8, 16), (2, 4, 8, 16)),
    "scalar-left": ((), (19, 19)),
    "scalar-right": ((19, 19), (1,)),
    "row": ((33, 33), (33,)),
    "outer": ((33, 1), (1, 35)),
    "rank6": ((2, 1, 3, 1, 5, 7), (3, 1, 4, 5, 1)),
    "long": ((65_539,), (65_539,)),
}

#: (shape, axis) for ops along one axis.
ALONG = {
    "0d": ((), 0),
    "empty-other": ((0, 5), 1),
    "empty-axis": ((3, 0), 1),
    "one": ((5, 1, 3), 1),
    "inner": ((13, 67), -1),
    "outer": ((33, 17), 0),
    "middle": ((3, 9, 4, 16), 1),
    "rank6": ((2, 3, 1, 5, 2, 3), -3),
    "row": ((2, 1031), 1),
    "long": ((70_001,), 0),
    "many": ((32_771, 2), 1),
}

#: More terms than float16 counts exactly, along an axis that is not the innermost.
TALL = ((2311, 3), 0)

#: Rows longer than a warp's share and shorter than a block's.
MIDDLING = {"hundreds": ((3, 203), 1), "whole-warps": ((2, 512), 1)}

#: (shape, axis) for ops that also take several axes, or None for all.
ACROSS = {
    **ALONG,
    "0d": ((), None),
    "all": ((5, 7, 9), None),
    "apart": ((5, 3, 7, 4), (0, 2)),
    "adjacent": ((3, 4, 5, 7), (-1, -2)),
}
