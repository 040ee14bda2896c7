"""The input classes that every op gets from its signature."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from kernelgate_conformance.answers import Near, Shaped
from kernelgate_conformance.device.messages import NUMBER, Tensor, leaves, map_leaves
from kernelgate_conformance.dtypes import DTYPES, FLOATS, quietly
from kernelgate_conformance.inputs.crossed import Crossed, commonest
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Levels, label_of
from kernelgate_conformance.inputs.signature import ROWS, Form, Signature, usual_sizes
from kernelgate_conformance.spec import Context, Op

Row = dict[str, Any]

#: A size-1 axis makes a tensor pass for contiguous, or for channels-last, whatever its strides.
_LAYOUTS = ("contiguous", "transposed", "stepped", "channels-last")
_UNLIKE = ("contiguous", "transposed", "stepped", "expanded")
#: These differ from "transposed" only past two axes. Each meets a contiguous operand.
_DEEPER = ("channels-last", "permuted")
_NARROW = ("float16", "bfloat16")
#: Past a launch's 65,535 blocks. Periods are odd, so an index that wraps lands on another row.
_MANY_ROWS, _PERIOD, _MODEL_PERIOD = 65_541, 7, 3
_MOST_REPEATS_TWICE = 1000
_MILLIONS = 1 << 22
#: One dimension is long and leaves a tail; or all are whole tiles, as matrix units want them.
_LONG, _ALIGNED = (4099, 2053, 1027, 259, 67, 19), (256, 128, 64, 32, 16, 8, 4)
#: A reference reads every element of such a case.
_MOST_ELEMENTS = 1 << 17
#: A key that prints six decimals misses it, and float32 does not.
_NUDGE = 2.0**-21


class Large(NamedTuple):
    form: Form
    sizes: Mapping[str, int]
    period: int
    #: How many rows there are, or else how many elements the largest tensor must pass.
    rows: int = 0
    elements: int = 0

    def shape(self, periods: int = 1) -> Any:
        return self.form(**{**self.sizes, ROWS: periods * self.period})


@cache
def grids(op: Op) -> list[Crossed]:
    return [
        grid
        for each in op.signatures
        for grid in Deriving(op, each).grids()
        if grid.dtypes and all(grid.axes.values())
    ]


def tensors_of(call: Call) -> list[Tensor]:
    return [x for x in leaves((call.inputs, call.attrs)) if isinstance(x, Tensor)]


class Deriving:
    def __init__(self, op: Op, signature: Signature) -> None:
        self.op, self.signature, self.base = op, signature, op.grids[signature.grid]
        self.dtypes = [x for x in op.dtypes if self.base.dtypes is None or x in self.base.dtypes]
        self.main = commonest(self.dtypes)
        #: The op's own axes, with the first class of values.
        self.axes = {
            axis: _among(levels, signature.axes.get(axis))
            for axis, levels in self.base.axes.items()
            if axis not in ("shape", "layout", "call")
        }
        if "values" in self.axes and "values" not in signature.axes:
            self.axes["values"] = dict([*self.axes["values"].items()][:1])
        self.layouts = [x for x in _LAYOUTS if x in self.base.axes.get("layout", ())]
        self.usual = {name: form() for name, form in signature.forms.items() if usual_sizes(form)}
        self.largest = cache(self._largest)

    def grids(self) -> Iterator[Crossed]:
        yield self._thin()
        yield self._sequences()
        yield from self._operands()
        yield from self._views()
        yield from self._sized()
        if "large" not in self.signature.lacks:
            yield from self._large()

    def _grid(
        self,
        build: Callable[[Draw], Call],
        axes: Mapping[str, Levels],
        shape: Callable[[Row], Any] = lambda row: row["shape"],
        where: Callable[[Row], bool] = lambda row: True,
        most_rows: int = 1,
    ) -> Crossed:
        def allowed(row: Row) -> bool:
            return where(row) and self._allows({**row, "shape": shape(row)})

        every: dict[str, Any] = {**axes, **{x: y for x, y in self.axes.items() if x not in axes}}
        grid = Crossed(build, where=allowed, dtypes=self.dtypes, **every)
        grid.most_rows, grid.shape_of = most_rows, shape
        return grid

    def _allows(self, row: Row) -> bool:
        where = self.base.where
        return where is None or where({"call": "plain", "layout": "contiguous", **row})

    def _built(self, d: Draw, key: str, dtype: str | None = None, **changes: Any) -> Call:
        return self.base.build(Draw(dtype or d.dtype.name, {**d.row, **changes}, d.seed, key))

    def _thin(self) -> Crossed:
        axes: dict[str, Levels] = {"shape": self.signature.thin_shapes()}
        if self.layouts:
            axes["layout"] = self.layouts
        if forms := [x for x in self.base.axes.get("call", ()) if x != "after"]:
            axes["call"] = forms
        return self._grid(self.base.build, axes, most_rows=Crossed.most_rows)

    def _things(self) -> list[tuple[str, str]]:
        """How an earlier call may differ, and in what."""
        sizes = usual_sizes(self.signature.first)
        things: list[tuple[str, str]] = [("other", "values")]
        things += [("other", "dtype")] * (len(self.dtypes) > 1)
        things += [("other", "layout")] * (len(self.layouts) > 1)
        things += [("longer", name) for name in sizes]
        things += [("swapped", "sizes")] * (len(sizes) > 1)
        things += [("as", name) for name in list(self.usual)[1:]]
        for axis, levels in self.axes.items():
            things += [("other", axis)] * (len(levels) > 1 and axis != "values")
            things += [("nudged", axis)] * any(map(_can_nudge, levels.values()))
        return things

    def _sequences(self) -> Crossed:
        """Each case has sizes of its own, so that no other has filled a cache for it."""
        signature, sizes = self.signature, usual_sizes(self.signature.first)
        things = self._things()

        def own_sizes(row: Row) -> dict[str, int]:
            own = 8 + things.index(row["after"])
            # Between forms, two equal sizes leave only an axis or the like to differ.
            return {**sizes, **dict.fromkeys(list(sizes)[: 1 + (row["after"][0] == "as")], own)}

        def shape(row: Row) -> Any:
            return signature.first(**own_sizes(row))

        def changes(row: Row) -> Iterator[Row]:
            (how, what), own = row["after"], own_sizes(row)
            if how == "longer":
                yield {"shape": signature.first(**{**own, what: own[what] + 1})}
            elif how == "swapped":
                a, b = list(own)[:2]
                yield {"shape": signature.first(**{**own, a: own[b], b: own[a]})}
            elif how == "as":
                form = signature.forms[what]
                yield {"shape": form(**{x: own.get(x, n) for x, n in usual_sizes(form).items()})}
            elif how == "nudged":
                yield from [{what: row[what] * (1 + _NUDGE)}] if _can_nudge(row[what]) else []
            elif what == "dtype":
                near = sorted(self.dtypes, key=lambda x: x not in FLOATS)
                yield from ({"dtype": x} for x in near if x != row["dtype"])
            elif what in ("values", "layout"):
                yield {} if what == "values" else {"layout": self.layouts[1]}
            else:
                levels = list(self.axes[what].values())
                place = levels.index(row[what])
                yield from ({what: levels[place - n]} for n in range(1, len(levels)))

        def change(row: Row) -> Row | None:
            whole = {**row, "shape": shape(row)}
            return next((x for x in changes(row) if self._allows({**whole, **x})), None)

        def build(d: Draw) -> Call:
            key, row = str(d.rng.random()), {**d.row, "dtype": d.dtype.name}
            other = {"shape": shape(row), **(change(row) or {})}
            earlier = self._built(d, key if len(other) > 1 else "earlier", **other)
            return replace(self._built(d, key, shape=shape(row)), before=earlier)

        after = {f"{how}-{what}": (how, what) for how, what in things}
        grid = self._grid(build, {"after": after}, shape, lambda row: change(row) is not None)
        grid.other_dtypes = 0
        return grid

    def _operands(self) -> Iterator[Crossed]:
        signature, build = self.signature, self.base.build
        first = dict([*self.usual.items()][:1])
        dtypes = self._dtypes_of_inputs()
        if len(dtypes) > 1 and not self.op.mutates:
            offered = [x for x in _UNLIKE if x in self.base.axes.get("layout", ())]
            unlike = {f"{a}+{b}": (a, b) for a, b in permutations(offered, 2)}
            grid = self._grid(build, {"layouts": unlike, "shape": first})
            grid.other_dtypes = 0
            yield grid
        if "out" in self.base.axes.get("call", ()):
            outs: dict[str, Levels] = {"out": _LAYOUTS[1:], "shape": first, "call": ["out"]}
            yield self._grid(build, outs)
        if len(set(dtypes)) < len(dtypes) and not (self.op.mutates or self.op.collective):
            axes: dict[str, Levels] = {"memory": ["one-buffer", "interleaved"], "shape": self.usual}
            yield self._grid(lambda d: _in_one_buffer(build(d), d["memory"]), axes, most_rows=3)
        if signature.numbers:
            numbers = self._grid(
                lambda d: _with_number(build(d), d["number"], d["equals"]),
                {
                    "number": signature.numbers,
                    "equals": [1, 2, 3, 0, -2.5],
                    "shape": {"matrix": signature.first(**{ROWS: 19})},
                },
                where=_takes_number,
                most_rows=5,
            )
            numbers.other_dtypes = len(self.dtypes)
            yield numbers
            # Frameworks take a 0-d tensor for a number too, and may forget where it starts.
            yield numbers.but(equals=[2], shape={"scalars": ((), ())}, layout=["sliced"])
        if signature.narrower:
            mixed = {f"{x}-{dtype}": ([x], dtype) for x in signature.narrower for dtype in _NARROW}
            grid = self._grid(
                lambda d: _mixed(build(d), *d["mixed"]), {"mixed": mixed, "shape": first}
            )
            grid.dtypes = ["float32"]
            yield grid
        if signature.wider:
            axes = {
                "mixed": {"float32-parameters": (signature.wider, "float32")},
                "shape": self.usual,
            }
            for dtype in _NARROW:
                grid = self._grid(lambda d: _mixed(build(d), *d["mixed"]), axes, most_rows=4)
                grid.dtypes = [dtype]
                yield grid

    def _views(self) -> Iterator[Crossed]:
        if "channels-last" not in self.layouts or self.op.mutates:
            return
        build, name, usual = self.base.build, *next(iter(self.usual.items()))
        shape = {"cube": _with_first_axis(usual)} if self.op.elementwise else {name: usual}
        if max(x.data.ndim for x in tensors_of(self.usual_call(*shape.values()))) > 2:
            pairs = {f"{x}+contiguous": (x, "contiguous") for x in _DEEPER}
            if len(self._dtypes_of_inputs()) > 1:
                pairs |= {f"contiguous+{x}": ("contiguous", x) for x in _DEEPER}
            grid = self._grid(build, {"layouts": pairs, "shape": shape})
            grid.other_dtypes = 0
            yield grid
        if self.op.elementwise:
            axes: dict[str, Levels] = {"memory": ["overlapping"], "shape": {name: usual}}
            yield self._grid(lambda d: _overlapping(build(d)), axes)
            forms = [x for x in self.base.axes.get("call", ()) if x in ("inplace", "out")]
            long = {x: each for x, each in self.base.axes["shape"].items() if x == "long"}
            written: dict[str, Levels] = {"written": ["long"], "call": forms, "shape": long}
            grid = self._grid(build, written, most_rows=2)
            grid.other_dtypes = 0
            yield grid

    def _sized(self) -> Iterator[Crossed]:
        """Kernels pick an algorithm by each dimension. An elementwise one sees only a count."""
        first = self.signature.first
        names = [] if self.op.elementwise else list(usual_sizes(first))

        def shape(row: Row) -> Any:
            return first(**dict.fromkeys(row["sizes"][0], self.largest(first, *row["sizes"])))

        def build(d: Draw) -> Call:
            return self.base.build(d.but(shape=shape(dict(d.row))))

        long = self._grid(build, {"sizes": {f"long-{x}": ((x,), _LONG) for x in names}}, shape)
        long.other_dtypes = 0
        yield long
        tiles = {"aligned": (tuple(names), _ALIGNED)} if len(names) > 1 else {}
        aligned = self._grid(build, {"sizes": tiles}, shape)
        aligned.dtypes = [x for x in self.dtypes if x in (self.main, *_NARROW)]
        aligned.other_dtypes = len(_NARROW)
        yield aligned

    def _largest(self, form: Form, names: tuple[str, ...], sizes: Sequence[int]) -> int:
        """The largest of the sizes that those dimensions can all have in a case that is judged
        whole. Two small calls show how fast its tensors grow."""
        calls = (self.usual_call(form(**dict.fromkeys(names, n))) for n in (2, 4))
        case = Context(DTYPES[self.main])
        two, four = (
            1 + x.elements + sum(size for size, _ in _sizes(self.op.answers(x, case)))
            for x in calls
        )
        power = max(1, math.ceil(math.log2(four / two) - 0.1))
        most = _MOST_ELEMENTS // (8 if self.signature.costly else 1)
        fitting = (n for n in sizes if four * (n / 4) ** power <= most)
        return next((n for n in fitting if n <= self.signature.longest), sizes[-1])

    @quietly
    def usual_call(self, shape: Any) -> Call:
        row = {axis: next(iter(levels.values())) for axis, levels in self.axes.items()}
        return self.base.build(Draw(self.main, {**row, "shape": shape}, 0))

    def _dtypes_of_inputs(self) -> list[str]:
        inputs = leaves(self.usual_call(self.signature.first()).inputs)
        return [x.dtype for x in inputs if isinstance(x, Tensor) and x.data.ndim]

    def _large(self) -> Iterator[Crossed]:
        signature, first = self.signature, self.signature.first
        forms = {x: form for x, form in signature.forms.items() if ROWS in usual_sizes(form)}
        if not forms:
            return
        many = {
            f"{name}-many-rows": Large(
                form, dict.fromkeys(usual_sizes(form), 2), _PERIOD, _MANY_ROWS
            )
            for name, form in forms.items()
        }
        models, deep_models = (
            {name: Large(first, sizes, _MODEL_PERIOD, sizes[ROWS]) for name, sizes in each.items()}
            for each in (signature.models, signature.deep_models)
        )
        past = {
            f"{name}-past-{limit}": Large(form, {}, _PERIOD, elements=elements)
            for number, (name, form) in enumerate(forms.items())
            for limit, elements in (("int32", 2**31), ("uint32", 2**32))
            if number == 0 or name == "outer"
        }
        narrow = [x for x in _NARROW if x in self.dtypes]
        # A device may lack the narrowest, so the commonest is tried too, if memory allows.
        least = min(self.dtypes, key=lambda x: (x in ("bool", "uint8"), _bytes(x)))
        usual, depth = dict([*many.items()][:1]), "deep" if signature.costly else "standard"
        if signature.costly:
            yield self._repeating(usual, [self.main], "standard")
        yield self._repeating(many, [self.main], depth, modes=True)
        yield self._repeating(usual, narrow[:1], depth, self.layouts[1:2])
        if len(usual_sizes(first)) <= 2 and not self.op.elementwise:
            name = "outer" if "outer" in forms else next(iter(forms))
            sizes = dict.fromkeys(usual_sizes(forms[name]), 2)
            millions = {f"{name}-millions": Large(forms[name], sizes, _PERIOD, elements=_MILLIONS)}
            yield self._repeating(millions, [self.main], depth)
        yield self._repeating(models, [self.main], "standard")
        yield self._repeating(models, narrow, "deep")
        yield self._repeating(deep_models, [self.main, *narrow], "deep")
        yield self._repeating(past, [least, self.main], "deep", self.layouts[:2])

    def _repeating(
        self,
        sizes: Mapping[str, Large],
        dtypes: list[str],
        depth: str,
        layouts: Sequence[str] = (),
        modes: bool = False,
    ) -> Crossed:
        """With `modes`, each level that may pick a kernel. Otherwise the first of each axis."""
        axes: dict[str, Levels] = {"extent": sizes, **({"layout": layouts} if layouts else {})}
        for axis, levels in self.axes.items():
            picks = all(isinstance(x, str | bool) for x in levels.values()) and axis != "given"
            axes[axis] = levels if modes and picks else dict([*levels.items()][:1])
            if axis in self.signature.large:
                axes[axis] = _among(levels, [self.signature.large[axis]])
        grid = self._grid(self._tiled, axes, lambda row: row["extent"].shape(), most_rows=4)
        grid.dtypes, grid.depth, grid.other_dtypes = dtypes, depth, len(dtypes)
        return grid

    def _tiled(self, d: Draw) -> Call:
        size, key = d["extent"], str(d.rng.random())
        call, doubled = (self._built(d, key, shape=size.shape(periods)) for periods in (1, 2))
        tiled = [
            (one.data.size, one.dtype)
            for one, two in zip(tensors_of(call), tensors_of(doubled), strict=True)
            if one.data.shape != two.data.shape
        ]
        if size.elements:
            case = Context(d.dtype)
            outputs = zip(*(_sizes(self.op.answers(x, case)) for x in (call, doubled)), strict=True)
            tiled += [(one, x or d.dtype.name) for (one, x), (two, _) in outputs if one != two]
        repeats = -(-size.rows // size.period) if size.rows else size.elements // max(tiled)[0] + 2
        # On the host and on the device, and once more for what a kernel or a gradient makes.
        memory = 3 * repeats * sum(count * _bytes(dtype) for count, dtype in tiled)
        once = repeats > _MOST_REPEATS_TWICE
        return replace(call, doubled=doubled, repeats=repeats, memory=memory, once=once)


def _among(levels: Mapping[str, Any], kept: Any) -> dict[str, Any]:
    return dict(levels) if kept is None else {x: levels[x] for x in map(label_of, kept)}


def _bytes(dtype: str) -> int:
    return 2 if dtype == "bfloat16" else 8 if dtype == "index" else DTYPES[dtype].storage.itemsize


def _sizes(answers: list[Any]) -> list[tuple[int, str | None]]:
    return [
        (np.size(x.exact) if isinstance(x, Near) else math.prod(x.shape), x.dtype)
        for x in answers
        if isinstance(x, Near | Shaped)
    ]


def _can_nudge(value: Any) -> bool:
    return isinstance(value, float) and 0 < abs(value) < math.inf


def _in_one_buffer(call: Call, layout: str) -> Call:
    def moved(x: Any) -> Any:
        return replace(x, layout=layout) if isinstance(x, Tensor) and x.data.ndim else x

    return replace(call, inputs=map_leaves(moved, call.inputs))


def _with_first_axis(shape: Any) -> Any:
    """For an elementwise op's shape, or its pair of them."""
    return tuple(map(_with_first_axis, shape)) if isinstance(shape[0], tuple) else (3, *shape)


def _overlapping(call: Call) -> Call:
    """The first operand's rows are windows on one vector, each a step further on."""
    (name, x), *_ = call.inputs.items()
    if not isinstance(x, Tensor):
        return call
    windows = replace(x, data=x.data.ravel()[np.indices(x.data.shape).sum(0)], layout="strides 1 1")
    return replace(call, inputs={**call.inputs, name: windows})


def _takes_number(row: Row) -> bool:
    """Integers take only those that every op defines, as divisors, exponents and shifts."""
    dtype = DTYPES[row["dtype"]]
    return dtype.is_float or (dtype.name in ("int32", "int64") and row["equals"] > 0)


def _with_number(call: Call, name: str, value: float) -> Call:
    dtype = call.inputs[name].dtype
    return replace(
        call, inputs={**call.inputs, name: Tensor(DTYPES[dtype].round(value), dtype, NUMBER)}
    )


def _mixed(call: Call, names: list[str], dtype: str) -> Call:
    """The factor gives a wider operand digits that the narrower dtype does not hold."""

    def converted(tree: dict[str, Any]) -> dict[str, Any]:
        return {
            name: Tensor(DTYPES[dtype].round(x.data.astype(float) * (1 + 2**-12)), dtype, x.layout)
            if name in names and x is not None
            else x
            for name, x in tree.items()
        }

    return replace(call, inputs=converted(call.inputs), attrs=converted(call.attrs))
