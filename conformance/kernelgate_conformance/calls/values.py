"""Values for a given call's tensors. Where they are not known, several recipes are offered."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from kernelgate_conformance.calls.given import Form, GivenCall
from kernelgate_conformance.device.layouts import with_strides
from kernelgate_conformance.device.messages import Array, Tensor, leaves
from kernelgate_conformance.device.wire import PERIOD, repeat
from kernelgate_conformance.dtypes import DTYPES, quietly
from kernelgate_conformance.inputs import values as classes

#: A longer tensor repeats, which makes it quick to draw, to send and to put in a reproducer.
LONG = 1 << 20

_FLOATS: dict[str, Callable[[Generator, int], Array]] = {
    "signed": lambda rng, n: rng.standard_normal(n),
    "unit": lambda rng, n: rng.uniform(0.05, 0.95, n),
    "above-one": lambda rng, n: rng.uniform(2, 5, n),
    "positive-definite": lambda rng, n: rng.uniform(-1, 1, n),
}
_INTEGERS = ("indices", "ones", "twos", "zeros", "ascending")
#: Parameters, and functions' first parameters, whose integers are not data.
_INDICES = re.compile(r".*(ind(ex|ices)|ids|label|target|row|col|parents).*|item")
_INDEXING = re.compile(r"embedding|one_hot|__[gs]etitem__|bincount|class_center_sample|gather_tree")
_SIZES = re.compile(
    r".*(shape|size|repeat|num|len|pad|stride|step|section|pivots).*|[knm]|axis|shifts|starts|ends"
)
_ASCENDING = re.compile(r"sorted_sequence|boundaries|segment_ids|bins")


@dataclass(frozen=True)
class Recipe:
    #: A name in _FLOATS or a shared class. "known" keeps to what a recording says.
    floats: str
    integers: str


def named_arguments(call: GivenCall, parameters: Sequence[str]) -> dict[str, Any]:
    names = [*parameters, *(f"#{n}" for n in range(len(parameters), len(call.args)))]
    return {**dict(zip(names, call.args, strict=False)), **call.kwargs}


def recipes(call: GivenCall, values: str | None) -> Iterator[Recipe]:
    """Likeliest first. `values` is a shared class that the floats must take."""
    inexact = [form for form in call.forms if form.is_inexact and form.size]
    floats = ["known"] * all(form.is_known for form in inexact) + [*_FLOATS] * bool(inexact)
    if "linalg" in call.function or "inverse" in call.name:
        floats.sort(key=lambda name: name not in ("known", "positive-definite"))
    guessed = any(not form.is_inexact and not form.is_known for form in call.forms)
    integers = _INTEGERS if guessed else _INTEGERS[:1]
    return itertools.starmap(Recipe, itertools.product([values] if values else floats, integers))


def with_values(
    call: GivenCall, parameters: Sequence[str], recipe: Recipe, rng: Generator
) -> GivenCall:
    """The call with a Tensor in each Form's place."""
    named = named_arguments(call, parameters)
    roles = {x: name for name, value in named.items() for x in leaves(value) if isinstance(x, Form)}

    def tensor(form: Form) -> Tensor:
        role = roles.get(form, "")
        if form.is_inexact:
            data = _floats(form, recipe.floats, rng)
        elif form.is_known:
            data = _known(form, rng)
        else:
            data = _integers(form, call, named, role, recipe.integers, rng)
        if role == "boxes" and not form.is_known and form.is_inexact and data.ndim:
            data = np.sort(np.abs(data))  # left and top come before right and bottom
        if _ASCENDING.fullmatch(role) and data.ndim:
            data = np.sort(data)
        if not (form.strides and form.size):
            return Tensor(data, form.dtype, form.layout)
        if 0 in form.strides or form.extent == form.size:  # its elements may overlap
            data = np.array(with_strides(data, form.strides)[1], order="C")
        return Tensor(data, form.dtype, " ".join(["strides", *map(str, form.strides)]))

    return call.map_forms(tensor)


def drawn(form: Form, draw: Callable[[int], Any]) -> Array:
    dtype, count = DTYPES[form.dtype], form.size if form.size <= LONG else PERIOD
    values = dtype.round(draw(count))
    if dtype.is_complex:
        values.imag = np.real(draw(count))
    return np.asarray(
        values.reshape(form.shape) if count == form.size else repeat(values, form.shape)
    )


@quietly
def _floats(form: Form, recipe: str, rng: Generator) -> Array:
    if recipe == "known":
        return _known(form, rng)
    if recipe not in _FLOATS:
        return drawn(form, lambda n: classes.make(recipe, rng, n, DTYPES[form.dtype]))
    data = drawn(form, lambda n: _FLOATS[recipe](rng, n))
    if recipe == "positive-definite" and data.ndim > 1 and data.shape[-1] == data.shape[-2]:
        n = data.shape[-1]
        data = (data + np.conj(data.swapaxes(-1, -2))) / (2 * n or 1) + 2 * np.eye(n)
        return np.asarray(DTYPES[form.dtype].round(data), order="C")
    return data


@quietly
def _known(form: Form, rng: Generator) -> Array:
    dtype = DTYPES[form.dtype]
    if form.values is not None:
        values = np.array(form.values, float if dtype.is_inexact else None)
        return dtype.round(values.view(complex) if dtype.is_complex else values).reshape(form.shape)
    if form.true is not None:
        mask = np.zeros(form.size, dtype.storage)
        mask[rng.choice(form.size, min(form.true, form.size), replace=False)] = True
        return mask.reshape(form.shape)
    low, high = sorted(form.range or (0, 0))
    if dtype.is_inexact:
        data = drawn(form, lambda n: _within(rng, n, low, high))
    else:
        data = _integers_within(form, rng, max(int(low), dtype.min), min(int(high), dtype.max))
    if form.masked and data.ndim and data.size:
        hidden = drawn(replace(form, dtype="float32"), rng.random) < form.masked[1]
        hidden[..., 0] = False  # a row that is all masked has no answer
        data[hidden] = dtype.round(form.masked[0])
    return data


def _within(rng: Generator, count: int, low: float, high: float) -> Array:
    """Fresh weights and biases are constant, which would hide a wrong index. Signs are kept."""
    if low == high and count > 1:
        return rng.uniform(0.5, 1, count) * (low or 0.25)
    if low < 0 < high:
        normal = np.clip(rng.standard_normal(count) / 4, -1, 1)
        return np.asarray(normal * np.where(normal < 0, -low, high))
    return rng.uniform(low, high, count)


def _integers_within(form: Form, rng: Generator, low: int, high: int) -> Array:
    if form.distinct and form.size <= high - low + 1 < 1 << 62:
        flat = low + rng.choice(high - low + 1, form.size, replace=False)
        data = DTYPES[form.dtype].round(flat).reshape(form.shape)
    else:
        data = drawn(form, lambda n: rng.integers(low, max(low, high), n, endpoint=True))
    if form.sorted and data.size and data.ndim:  # offsets must begin and end where they did
        data = np.sort(data)
        data[..., 0], data[..., -1] = low, high
    return data


def _integers(
    form: Form, call: GivenCall, named: Mapping[str, Any], role: str, recipe: str, rng: Generator
) -> Array:
    """Too small an index is only weak, but one too large may read outside a tensor unnoticed."""
    if form.dtype == "bool":
        share = {"indices": 0.5, "ones": 1}.get(recipe, 0)
        mask = drawn(replace(form, dtype="float32"), rng.random) < share
        np.put(mask := np.array(mask), 0, recipe != "zeros" or share)
        return mask
    if role == "boxes_num" and isinstance(boxes := named.get("boxes"), Form) and boxes.shape:
        return drawn(
            form, lambda n: np.bincount(np.arange(boxes.shape[0]) % max(1, n), minlength=n)[:n]
        )
    takes_indices = _INDICES.fullmatch(role) or _INDEXING.fullmatch(call.name)
    is_first = form is call.forms[0] and call.name.startswith("__")
    is_data = not (takes_indices or _SIZES.fullmatch(role)) and form.dtype == call.dtype
    if recipe == "indices" and (is_data or is_first):
        return _integers_within(form, rng, 1, 7)
    if recipe == "indices" and not _SIZES.fullmatch(role):
        last = _length_indexed(form, call, named) - 1
        return _integers_within(
            replace(form, distinct=True), rng, 0, min(last, DTYPES[form.dtype].max)
        )
    if recipe == "ascending":
        return drawn(form, np.arange)
    value = {"zeros": 0, "twos": 2}.get(recipe, 1)
    return np.full(form.shape, value, DTYPES[form.dtype].storage)


def _length_indexed(index: Form, call: GivenCall, named: Mapping[str, Any]) -> int:
    classes_, axis = named.get("num_classes"), named.get("axis", named.get("dim"))
    if isinstance(classes_, int) and classes_ > 0:
        return classes_
    shape = next((x.shape for x in call.forms if x is not index and x.shape), (2,))
    if call.name == "embedding" or (axis is None and call.name in ("gather", "index_select")):
        axis = 0
    fits = isinstance(axis, int) and -len(shape) <= axis < len(shape)
    return max(1, shape[axis] if fits and axis is not None else min(shape))
