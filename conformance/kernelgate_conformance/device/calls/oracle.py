"""The second oracle's device side: runs a call on the framework's CPU, and moves its inputs."""

from __future__ import annotations

import inspect
import itertools
import math
import re
import resource
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from kernelgate_conformance.device.execute import Execution
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.messages import (
    Array,
    Request,
    Tensor,
    Unsupported,
    leaves,
    map_leaves,
)
from kernelgate_conformance.device.operands import same_bytes
from kernelgate_conformance.device.tables import resolve
from kernelgate_conformance.device.wire import repeat

EPS = {
    "float16": 2.0**-10,
    "bfloat16": 2.0**-7,
    "float32": 2.0**-23,
    "float64": 2.0**-52,
    "complex64": 2.0**-23,
    "complex128": 2.0**-52,
}
_DOUBLE = {name: "complex128" if "complex" in name else "float64" for name in EPS}
_SINGLE = {"float16": "float32", "bfloat16": "float32"}
#: A longer output is sampled, at this many places.
_WHOLE, _SAMPLE = 1 << 21, 1 << 18
#: A prime other than the period of long inputs, so that their equal elements move apart.
_NOISE_PERIOD = 8191
#: One input element in this many moves, to see how many feed each output.
SPARSE = 16
_DRAWS = 4096
_MANY = 1 << 15
_ALMOST_ZERO = 2.0**-100
#: They return positions, and equal elements may come in any order.
_ORDERING = re.compile(r"(arg)?(sort|max|min)|topk|kthvalue|mode|(nan)?median|cum(max|min)")
_TIE_BREAKS = 8


@dataclass
class Probe:
    """What a call does on the CPU."""

    #: As a Response's, or "too large".
    status: str
    message: str = ""
    #: Each output's shape and dtype.
    forms: list[tuple[tuple[int, ...], str]] = field(default_factory=list)
    #: The share of the outputs' elements that are finite.
    finite: float = 0.0
    #: The places, among the leaves of the arguments, of the inputs that it wrote to.
    written: list[int] = field(default_factory=list)
    #: The CPU lacks the call's 16-bit dtype, so float32 stood in.
    widened: bool = False
    #: How much of a case's time limit it took. The host fills this in.
    timeout_share: float = 0.0
    #: Only if they were asked for.
    outputs: list[Tensor] = field(default_factory=list)


@dataclass
class Measurement:
    """One output, or a sample of it."""

    exact: Array
    #: What the CPU's kernel gives in the call's own dtype.
    own: Array
    #: The furthest that `exact` moved when the inputs moved by an ulp. NaN if it changed class.
    movement: Array
    #: Whether each element depends on only a few inputs.
    local: bool = False
    at: Array | None = None
    #: For a random output: its elements under several seeds.
    draws: Array | None = None


def limit_memory(executor: Executor, more: int) -> None:
    """A call with a huge output then raises here, and never reaches the device."""
    if sys.platform == "linux":
        used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        soft = used + more if hard == resource.RLIM_INFINITY else min(used + more, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def parameters(executor: Executor, name: str) -> list[tuple[str, str | None]]:
    """A tensor function's parameters, each with the repr of its default. Any other name raises."""
    function = resolve(executor.tables.modes["tensor function"])(name)
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    named = itertools.takewhile(lambda x: x.kind != x.VAR_POSITIONAL, found)
    return [(x.name, None if x.default is x.empty else repr(x.default)) for x in named]


def ops_called_directly(executor: Executor) -> list[str]:
    """The ops that are the framework's function of the same name, with the same attributes."""
    calls = executor.tables.calls.items()
    return [op for op, call in calls if isinstance(call, str) and call.endswith(f".{op}")]


def probe(executor: Executor, request: Request, with_outputs: bool = False) -> Probe:
    found = _probe(executor, request)
    if found.status in ("unsupported", "raised") and _has(request, _SINGLE):
        wider = _probe(executor, _converted(request, _SINGLE))
        found = replace(wider, widened=True) if wider.status == "ok" else found
    return found if with_outputs else replace(found, outputs=[])


def _probe(executor: Executor, request: Request) -> Probe:
    try:
        outputs, execution = _run(executor, request)
    except Exception as error:
        message = " ".join(f"{type(error).__name__}: {error}".split())[:400]
        if (
            isinstance(error, MemoryError)
            or "llocate memory" in message
            or "Fail to alloc" in message
        ):
            return Probe("too large", message)
        lacking = isinstance(error, Unsupported)
        return Probe("unsupported" if lacking else executor.adapter.classify(error, list), message)
    peek, placed = executor.adapter.peek, execution.operands.placed
    changed = [x for x, at in placed.items() if not same_bytes(peek(at.buffer)[0], at.original)]
    written = [i for i, leaf in enumerate(leaves(request.args)) if any(leaf is x for x in changed)]
    finite = sum(int(np.count_nonzero(np.isfinite(x.data))) for x in outputs)
    share = finite / max(1, sum(x.data.size for x in outputs))
    forms = [(x.data.shape, x.dtype) for x in outputs]
    return Probe("ok", "", forms, share, written, outputs=outputs)


def _run(executor: Executor, request: Request) -> tuple[list[Tensor], Execution]:
    once = replace(request, twice=False, mutates=True, form="plain", before=[])
    call, _, mode = executor.targets(once)
    execution = Execution(executor.adapter, once, resolve(call), None, mode and resolve(mode))  # type: ignore[arg-type]
    with np.errstate(all="ignore"):
        return execution.run().outputs, execution


def _tensors(request: Request) -> list[Tensor]:
    found = leaves((request.args, request.attrs, request.options))
    return list(dict.fromkeys(leaf for leaf in found if isinstance(leaf, Tensor)))


def _has(request: Request, dtypes: Any) -> bool:
    return any(tensor.dtype in dtypes for tensor in _tensors(request))


def _mapped(request: Request, change: Callable[[Tensor], Tensor]) -> Request:
    changed = {tensor: change(tensor) for tensor in _tensors(request)}
    args, attrs, options = map_leaves(
        lambda leaf: changed[leaf] if isinstance(leaf, Tensor) else leaf,
        (request.args, request.attrs, request.options),
    )
    return replace(request, args=args, attrs=attrs, options=options)


def _converted(request: Request, dtypes: dict[str, str]) -> Request:
    return _mapped(
        request,
        lambda x: (
            replace(x, data=x.data.astype(dtypes[x.dtype]), dtype=dtypes[x.dtype])
            if x.dtype in dtypes
            else x
        ),
    )


def sample(length: int, at_each_end: int, between: int) -> Array:
    """Places at both ends, where kernels start and finish, and a spread of the rest."""
    ends, spread = np.arange(at_each_end), np.random.default_rng(0).integers(0, length, between)
    return np.unique(np.concatenate([ends, length - 1 - ends, spread]))


def _places(size: int) -> Array | None:
    return None if size <= _WHOLE else sample(size, _SAMPLE // 8, _SAMPLE)


class _Reference:
    """Runs a call in the widest dtype that the CPU has a kernel for."""

    def __init__(self, executor: Executor, request: Request, widened: bool, widens: bool) -> None:
        self.executor = executor
        # Dense, so that the CPU's own mistakes with strides do not become the right answer.
        self.request = _mapped(request, lambda x: replace(x, layout="contiguous"))
        narrow = _converted(self.request, _SINGLE) if widened else self.request
        own = _run(executor, narrow)[0]
        self.shapes = [x.data.shape for x in own]
        self.places = [_places(x.data.size) for x in own]
        self.own = self._sampled(own)
        del own, narrow
        self.exact = self.own
        for self.dtypes in (_DOUBLE, _SINGLE) if widens else ():
            if not any(self.dtypes.get(x.dtype, x.dtype) != x.dtype for x in _tensors(request)):
                continue
            if exact := self.run():
                self.exact = exact
                return
        self.dtypes = _SINGLE if widened else {}

    @property
    def only_moves_values(self) -> bool:
        """Whether a wider dtype gave the same floats, so that nothing is rounded."""
        return self.exact is not self.own and all(
            exact.dtype.kind in "fc" and np.array_equal(exact, self.own[number])
            for number, exact in enumerate(self.exact)
        )

    def run(
        self,
        move: Callable[[Tensor], Any] | None = None,
        seed: int = 0,
        given: dict[Tensor, Tensor] | None = None,
    ) -> list[Array] | None:
        """None if it fails, or if its outputs' shapes change. `move` gives a factor in ulps."""

        def moved(tensor: Tensor) -> Tensor:
            if given and tensor in given:
                return given[tensor]
            if tensor.dtype not in EPS:
                return tensor
            dtype = self.dtypes.get(tensor.dtype, tensor.dtype)
            data = tensor.data.astype("float32" if dtype == "bfloat16" else dtype)
            if move and self.request.mode:  # a derivative may jump at zero
                data = np.where(data == 0, _ALMOST_ZERO * move(tensor), data).astype(data.dtype)
            if move:
                data *= 1 + EPS[self.request.attrs.get("autocast") or tensor.dtype] * move(tensor)
            return Tensor(data, dtype)

        try:
            with np.errstate(all="ignore"):
                request = replace(
                    _mapped(self.request, moved), seed=(self.request.seed or 0) + seed
                )
            outputs = _run(self.executor, request)[0]
        except Exception:
            return None
        return self._sampled(outputs) if [x.data.shape for x in outputs] == self.shapes else None

    def _sampled(self, outputs: Sequence[Tensor]) -> list[Array]:
        return [
            x.data if self.places[n] is None else x.data.reshape(-1)[self.places[n]]
            for n, x in enumerate(outputs)
        ]


def _noise(seed: int, sign: int = 1, sparse: bool = False) -> Callable[[Tensor], Any]:
    rng = np.random.default_rng(seed)

    def move(tensor: Tensor) -> Any:
        count = max(1, min(tensor.data.size, _NOISE_PERIOD))
        steps = rng.uniform(0.5, 1.5, count) * rng.choice([-sign, sign], count)
        return repeat(
            steps * (rng.random(count) * SPARSE < 1) if sparse else steps, tensor.data.shape
        )

    return move


def _moves(few: bool) -> Iterator[Callable[[Tensor], Any]]:
    """Each goes both ways, so that one of the two breaks any tie. A sum feels the third most."""
    yield from (_noise(1), _noise(1, -1), lambda _: 1)
    yield from () if few else (_noise(2), _noise(2, -1), lambda _: -1)


def _distance(exact: Array, other: Array) -> Array:
    if exact.dtype.kind not in "fc":
        return np.asarray(exact != other).astype(float)
    distance = np.asarray(np.abs(exact - other))
    if np.isfinite(distance.sum()):
        return distance
    same = (exact == other) | (np.isnan(exact) & np.isnan(other))
    return np.where(same, 0, np.where(np.isfinite(distance), distance, np.nan))


def measure(
    executor: Executor, request: Request, widened: bool, widens: bool = True, seeds: int = 1
) -> list[Measurement]:
    """Without `widens` the reference keeps the call's dtype, on which its meaning depends."""
    with np.errstate(all="ignore"):
        reference = _Reference(executor, replace(request, seed=0), widened, widens)
        found = [
            Measurement(exact, reference.own[n], np.zeros(exact.shape), at=reference.places[n])
            for n, exact in enumerate(reference.exact)
        ]
        is_long = sum(x.data.size for x in _tensors(request)) > _WHOLE
        if is_long and seeds == 1 and not request.mode and reference.only_moves_values:
            return found
        _add_draws(reference, found, seeds)
        if _has(request, EPS) and any(each.draws is None for each in found):
            _add_movement(reference, found)
        if _ORDERING.fullmatch(request.op) and not request.mode:
            _add_ties(reference, found)
    return found


def _add_draws(reference: _Reference, found: Sequence[Measurement], seeds: int) -> None:
    """A few draws can agree by chance, so a call that may be random gets more `seeds`."""
    smallest = max(1, min((each.exact.size for each in found), default=1))
    count = min(seeds, math.ceil(_DRAWS / smallest))
    runs = [run for seed in range(count) if (run := reference.run(seed=1 + seed))]
    for number, each in enumerate(found):
        draws = [run[number] for run in runs]
        if any(np.any(_distance(each.exact, draw) != 0) for draw in draws):
            each.draws = np.concatenate([x.ravel()[:_MANY] for x in (each.exact, *draws)])


def _add_movement(reference: _Reference, found: Sequence[Measurement]) -> None:
    # Among many elements, the middle one's movement stands in for further tries.
    for move in _moves(few=all(each.exact.size >= _MANY for each in found)):
        for number, moved in enumerate(reference.run(move) or ()):
            each = found[number]
            each.movement = np.asarray(np.maximum(each.movement, _distance(each.exact, moved)))
    if any(np.count_nonzero(each.movement) >= SPARSE**2 for each in found):
        for number, moved in enumerate(reference.run(_noise(3, sparse=True)) or ()):
            each = found[number]
            moving = np.count_nonzero(each.movement)
            few = 2 * np.count_nonzero(_distance(each.exact, moved)) < moving
            each.local = bool(few and moving >= SPARSE**2)


def _add_ties(reference: _Reference, found: Sequence[Measurement]) -> None:
    """Integers and zeros do not move by an ulp, so their ties are broken by adding a little."""
    first = next(iter(_tensors(reference.request)), None)
    if first is None or "complex" in first.dtype:
        return
    data = np.nan_to_num(first.data.astype(float), nan=1.7e308, posinf=1e308, neginf=-1e308)
    for number in range(2 * _TIE_BREAKS if data.size < _MANY else 2):
        steps = _noise(number // 2, (-1) ** number)(first)
        apart = Tensor(data + steps * (np.abs(data) * 2.0**-36 + _ALMOST_ZERO), "float64")
        for place, moved in enumerate(reference.run(given={first: apart}) or ()):
            if moved.dtype.kind == "i":
                found[place].movement += moved != found[place].exact
    # Reversing a tie of odd length leaves its middle where it was.
    for each in (x for x in found if x.exact.dtype.kind == "i" and x.at is None):
        moved = np.asarray(each.movement != 0)
        for axis in range(moved.ndim):
            along = np.moveaxis(moved, axis, 0)
            np.moveaxis(each.movement, axis, 0)[1:-1] += along[:-2] & along[2:]
