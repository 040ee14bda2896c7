"""Comparisons, and logic on truth values and on bits."""

import numpy as np

from kernelgate_conformance.dtypes import BOOL, EVERY, REALS
from kernelgate_conformance.ops._elementwise import binary

FAMILY = "comparison and logic"

OPS = [
    binary("equal", np.equal, 0, EVERY),
    binary("not_equal", np.not_equal, 0, EVERY),
    binary("greater_equal", np.greater_equal, 0, BOOL + REALS),
    binary("greater_than", np.greater, 0, BOOL + REALS),
    binary("less_equal", np.less_equal, 0, BOOL + REALS),
    binary("less_than", np.less, 0, BOOL + REALS),
]
