"""An array that records what NumPy does to it, so that any reference can be differentiated."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kernelgate_conformance.autodiff.bounded import Arithmetic, Bounded, Ratio
from kernelgate_conformance.autodiff.derivatives import DERIVATIVES
from kernelgate_conformance.autodiff.tape import NotDifferentiable, Pull, Step, reduced
from kernelgate_conformance.device.messages import leaves, map_leaves

#: Rules for NumPy's functions, and for (ufunc, method) pairs. `functions.py` fills it.
RULES: dict[Any, Callable[..., Any]] = {}


class Traced(NDArrayOperatorsMixin):
    def __init__(self, number: Bounded, sources: Sequence[tuple[Any, Pull]] = ()) -> None:
        """Sources that are not Traced are constants, and are dropped."""
        steps = [(x.step, pull) for x, pull in sources if isinstance(x, Traced)]
        self.step: Step = Step(number, steps)

    @property
    def number(self) -> Bounded:
        return self.step.number

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise NotDifferentiable("the reference turns its input into a plain array")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if (ufunc, method) in RULES:
            result = RULES[ufunc, method](*inputs, **options)
        elif method == "__call__" and ufunc in DERIVATIVES:
            operands = numbers(*inputs)
            result = pointwise(ufunc(*operands), inputs, lambda: DERIVATIVES[ufunc](*operands))
        else:
            result = _without_rule(getattr(ufunc, method), ufunc.__name__, inputs, options)
        if out is None:
            return result
        if not isinstance(out, Traced):
            raise NotDifferentiable("the reference adds its input to a plain array in place")
        out.step = result.step
        return out

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        if function in RULES:
            return RULES[function](*args, **options)
        return _without_rule(function, function.__name__, args, options)

    def __getitem__(self, index: Any) -> Any:
        return moved(operator.getitem, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.step = moved(_assigned, self, index, value).step

    def __len__(self) -> int:
        return len(self.number.value)

    def __getattr__(self, name: str) -> Any:
        """An array's attributes, and its methods by way of NumPy's functions of the same name."""
        if name in ("shape", "ndim", "size", "dtype"):
            return getattr(self.number.value, name)
        if name in ("real", "imag", "T"):
            return getattr(np, name.replace("T", "transpose"))(self)
        if name in ("reshape", "transpose"):
            return lambda *args: moved(lambda x: getattr(x, name)(*args), self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return partial(getattr(np, name.replace("flatten", "ravel")), self)


def plain(tree: Any) -> Any:
    return map_leaves(lambda x: x.number.value if isinstance(x, Traced) else x, tree)


def arithmetic_of(tree: Any) -> Arithmetic:
    return next(x for x in leaves(tree) if isinstance(x, Traced)).number.arithmetic


def numbers(*operands: Any) -> list[Any]:
    arithmetic = arithmetic_of(operands)
    return [x.number if isinstance(x, Traced) else arithmetic.constant(x) for x in operands]


def pointwise(result: Bounded, operands: Sequence[Any], derivatives: Callable[[], Any]) -> Traced:
    """An elementwise result. `derivatives` gives one for each operand, and runs only if needed."""
    derivatives, shapes = cache(derivatives), [np.shape(plain(each)) for each in operands]

    def pull(position: int, cotangent: Bounded) -> Bounded:
        derivative = derivatives()[position] if isinstance(derivatives(), tuple) else derivatives()
        if isinstance(derivative, Ratio):
            return reduced(derivative.times(cotangent), shapes[position])
        if isinstance(derivative, int) and abs(derivative) == 1:
            return reduced(cotangent if derivative == 1 else -cotangent, shapes[position])
        # A derivative of zero does not mend a pole further on, as in the square root of a square.
        pole = np.where(np.isfinite(cotangent.value + cotangent.error), 0, np.inf)
        return reduced((cotangent * derivative).loosened(pole), shapes[position])

    return Traced(result, [(each, partial(pull, i)) for i, each in enumerate(operands)])


def moved(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Any function that only copies elements. Running it on their serial numbers shows which."""
    operands = list({id(x): x for x in leaves((args, options)) if isinstance(x, Traced)}.values())
    starts = np.cumsum([1, *(each.size for each in operands)])

    def run(stand_ins: Sequence[Any]) -> Any:
        table = {id(x): stand_in for x, stand_in in zip(operands, stand_ins, strict=True)}
        new_args, new_options = map_leaves(lambda x: table.get(id(x), x), (args, options))
        return function(*new_args, **new_options)

    serials = [
        np.arange(start, start + x.size, dtype=float).reshape(x.shape)
        for x, start in zip(operands, starts, strict=False)
    ]
    errors = np.concatenate([[0.0], *(each.number.errors.ravel() for each in operands)])

    def result(value: Any, serial: Any, blank: Any) -> Traced:
        # Elements that came from a constant are the same in both runs.
        origin = np.where(np.isfinite(serial) & (serial != blank), serial, 0).real.astype(np.intp)
        number = Bounded(np.asarray(value), errors[origin], operands[0].number.arithmetic)
        pulls = [
            (x, partial(scattered, origin - start, x.shape))
            for x, start in zip(operands, starts, strict=False)
        ]
        return Traced(number, pulls)

    runs = run(plain(operands)), run(serials), run([np.zeros(x.shape) for x in operands])
    return list(map(result, *runs)) if isinstance(runs[0], list | tuple) else result(*runs)


def scattered(places: Any, shape: tuple[int, ...], terms: Bounded) -> Bounded:
    """Adds each term at its flat place in an array of zeros. Places outside it are dropped."""
    length = int(np.prod(shape))
    kept = (places >= 0) & (places < length)
    places = places[kept]

    def add(values: Any) -> Any:
        total = np.zeros(length, values.dtype)
        np.add.at(total, places, values[kept])
        return total.reshape(shape)

    counts = np.bincount(places, minlength=length).reshape(shape)
    return terms.moved(add) if np.all(counts <= 1) else terms.summed(add, counts, in_place=True)


def _assigned(target: Any, index: Any, value: Any) -> Any:
    copy = np.array(target)
    copy[index] = value
    return copy


def _without_rule(function: Any, name: str, args: Any, options: Any) -> Any:
    """Indices and truths have no derivative. Any other result may serve only in a bound."""
    result = function(*plain(args), **plain(options))
    if not isinstance(result, np.ndarray | np.generic) or result.dtype.kind not in "fc":
        return result

    def pull(_: Bounded) -> Bounded:
        raise NotDifferentiable(f"numpy.{name} has no derivative here; give the op a `Gradient`")

    number = arithmetic_of((args, options)).constant(result)
    return Traced(number, [(each, pull) for each in leaves((args, options))])
