"""A third party's op, added through an entry point."""

from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.spec import Op

FAMILY = "toy"
GRID = Grid(lambda d: Call({"x": d.tensor((40,))}), values=["ordinary", "wide"])
OPS = [
    Op(
        "cube_root",
        lambda x: x / abs(x) ** (2 / 3),
        ["float32"],
        [GRID],
        2,
        calls={"toy": "numpy.cbrt"},
    )
]
