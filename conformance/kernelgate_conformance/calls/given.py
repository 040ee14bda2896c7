"""A call as a file gives it: a function, and arguments whose tensors have forms but no values."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from kernelgate_conformance.device.calls.arguments import Constant
from kernelgate_conformance.device.messages import leaves, map_leaves
from kernelgate_conformance.dtypes import DTYPES, EVERY

_OPERATORS = {
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "div": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "neg": "negative",
    "invert": "bitwise_not",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less_than",
    "le": "less_equal",
    "gt": "greater_than",
    "ge": "greater_equal",
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
    **{name: name for name in ("add", "pow", "matmul", "abs", "getitem", "setitem")},
}
_FUNCTION = re.compile(r"(paddle|torch)(\.[A-Za-z_]\w{0,80}){1,6}", re.ASCII)
_MOST_AXES, _TEXT_CHARACTERS = 64, 400


class Unreadable(Exception):
    """A line is not a call. The message says why."""


@dataclass(frozen=True, eq=False)
class Form:
    """A tensor, and what is known of its values."""

    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...] | None = None
    requires_grad: bool = False
    #: Every element, flat; a complex one takes two places.
    values: Sequence[float] | None = None
    range: tuple[float, float] | None = None
    #: A value that stands apart from the range, as in a mask, and its share of the elements.
    masked: tuple[float, float] | None = None
    #: How many elements of a bool tensor are true.
    true: int | None = None
    sorted: bool = False
    distinct: bool = False
    #: One of the suite's layouts, which a variation sets.
    layout: str = "contiguous"

    def __post_init__(self) -> None:
        for name, sizes in (("shape", self.shape), ("strides", self.strides or ())):
            if len(sizes) > _MOST_AXES or not all(type(n) is int and n >= 0 for n in sizes):
                raise Unreadable(f"a tensor's {name} must be whole numbers, none negative")
        if self.strides is not None and len(self.strides) != len(self.shape):
            raise Unreadable("a tensor has a stride for each axis")
        if self.dtype not in EVERY:
            raise Unreadable(f"the suite has no dtype {self.dtype!r:.40}")
        parts = 2 if DTYPES[self.dtype].is_complex else 1
        if self.values is not None and len(self.values) != parts * self.size:
            raise Unreadable(f"a tensor of shape {[*self.shape]} has {len(self.values)} values")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def extent(self) -> int:
        """The elements of the buffer that it lies in, if that is more."""
        steps = zip(self.shape, self.strides or (), strict=False)
        return self.size and max(self.size, sum((n - 1) * step for n, step in steps))

    @property
    def is_inexact(self) -> bool:
        return DTYPES[self.dtype].is_inexact

    @property
    def is_known(self) -> bool:
        """Whether valid values need not be guessed."""
        return self.size == 0 or (self.values, self.range, self.true) != (None, None, None)

    def __repr__(self) -> str:
        strides = f" strides {[*self.strides]}" if self.strides else ""
        layout = "" if self.layout == "contiguous" else f" {self.layout}"
        return f"{self.dtype}{[*self.shape]}{strides}{layout}"


@dataclass(frozen=True, eq=False)
class GivenCall:
    function: str
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    #: The dtype that mixed precision was casting to.
    autocast: str | None = None
    count: int = 1
    #: Where it was first made, or else the file's own line.
    source: str = ""
    #: Why it cannot be made at all.
    problem: str | None = None

    def __post_init__(self) -> None:
        if self.problem is None and not _FUNCTION.fullmatch(self.function):
            raise Unreadable(f"{self.function!r:.80} is not a function of paddle or torch")

    @property
    def framework(self) -> str:
        return self.function.partition(".")[0]

    @property
    def name(self) -> str:
        return self.function.rpartition(".")[2]

    @cached_property
    def op(self) -> str:
        """For reports and expectations: the function's own name, or its operator's."""
        if not _FUNCTION.fullmatch(self.function):
            return "unreadable"
        name = self.name
        if name.startswith("__"):
            bare = name.strip("_")
            name = _OPERATORS.get(bare) or _OPERATORS.get(bare[1:], bare)
        return f"sparse_{name}" if ".sparse." in self.function else name

    @cached_property
    def forms(self) -> list[Form]:
        return [leaf for leaf in leaves((self.args, self.kwargs)) if isinstance(leaf, Form)]

    @property
    def dtype(self) -> str:
        """That of its data, and not of its indices or masks."""
        ranked = sorted(self.forms, key=lambda form: (not form.is_inexact, form.dtype == "bool"))
        named = (x for x in leaves((self.args, self.kwargs)) if isinstance(x, str) and x in EVERY)
        return ranked[0].dtype if ranked else str(next(named, "float32"))

    @property
    def elements(self) -> int:
        return sum(form.extent for form in self.forms)

    @cached_property
    def _whole_text(self) -> str:
        named = (f"{name}={_text(value)}" for name, value in self.kwargs.items())
        text = f"{self.function}({', '.join([*map(_text, self.args), *named])})"
        return f"{text} under autocast to {self.autocast}" if self.autocast else text

    @property
    def text(self) -> str:
        text = self._whole_text if _FUNCTION.fullmatch(self.function) else self.function
        return text if len(text) <= _TEXT_CHARACTERS else f"{text[:_TEXT_CHARACTERS]}..."

    @cached_property
    def key(self) -> str:
        """Stands for it in case ids. Its values, count and source do not change it."""
        gradients = [form.requires_grad for form in self.forms]
        return hashlib.sha256(ascii((self._whole_text, gradients)).encode()).hexdigest()[:12]

    def map_forms(self, change: Callable[[Form], Any]) -> "GivenCall":
        args, kwargs = map_leaves(
            lambda leaf: change(leaf) if isinstance(leaf, Form) else leaf,
            (list(self.args), dict(self.kwargs)),
        )
        return replace(self, args=args, kwargs=kwargs)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        items = ", ".join(map(_text, value))
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    return value.name if isinstance(value, Constant) else repr(value)
