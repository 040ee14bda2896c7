"""What the host and the device say to each other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]

#: The layout of a 0-d tensor that the call gets as a Python number.
NUMBER = "number"
#: Layouts whose tensors are all views of one buffer, side by side along its first or last axis.
SHARED = ("one-buffer", "interleaved")
#: How a crash's message begins when the call only raised, and the process lives on.
LEFT_UNUSABLE = "the device was left unusable"


@dataclass(eq=False)
class Tensor:
    """A tensor's values. NumPy has no bfloat16, so those are held, exactly, as float32."""

    data: Array
    dtype: str
    layout: str = "contiguous"
    #: The axis along which the device repeats it, in a request that has `repeats`.
    tiled_axis: int | None = None


class DTypeName(str):
    """An attribute that the adapter turns into the framework's own dtype object."""


@dataclass
class Request:
    op: str
    args: list[Any]
    attrs: dict[str, Any] = field(default_factory=dict)
    #: "inplace" or "out": the second run takes that form, where the backend has it.
    form: str = "plain"
    #: The name of a function in the backend's MODES, which gets `options` as keywords.
    mode: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    #: Calls to make first, whose results are dropped: (args, attrs), and options to use the mode.
    before: list[tuple[Any, ...]] = field(default_factory=list)
    seed: int | None = None
    mutates: bool = False
    twice: bool = True
    #: Multiplies the time limit.
    timeout_factor: float = 1.0
    #: Zeros to put before each input, all vectors, and to cut from the outputs.
    padding: int = 0
    #: A dotted name, or another entry of the backend's CALLS, in place of the op's own.
    target: str | None = None
    #: False switches the framework's view kernels off, and True keeps to them. By default the
    #: call is made both ways if a view kernel hides one of the device's own.
    view_kernels: bool | None = None
    #: How often to repeat each tensor that has a `tiled_axis`, and the bytes that it all needs.
    repeats: int = 1
    memory: int = 0
    #: The layout of `out=`, where it is not to follow the inputs'.
    out_layout: str | None = None

    def without_views(self) -> Request:
        return replace(self, view_kernels=False, form="plain", before=[], twice=False)


class Kernel(NamedTuple):
    """A kernel that a call ran."""

    name: str
    #: Empty where the framework does not say.
    dtype: str
    #: "own": the device's. "generic": the framework's, on the device. "cpu": it fell back.
    #: "implied": a helper that a kernel calls with no word of it.
    origin: str
    backward: bool = False
    #: A view kernel that stood in for a dense one, which the device registers too.
    hides: bool = False


@dataclass
class Response:
    #: ok, raised, unsupported, fallback, crashed or timeout.
    status: str
    message: str = ""
    outputs: list[Tensor] = field(default_factory=list)
    #: The second run's outputs, if they differ from the first's, and the form it took.
    again: list[Tensor] | None = None
    form: str = "plain"
    #: Says what was overwritten that should not have been.
    overwritten: str | None = None
    notes: dict[str, str] = field(default_factory=dict)
    #: None where the backend cannot know.
    kernels: tuple[Kernel, ...] | None = None
    #: The answer with view kernels off, where they hid one of the device's own.
    hidden: Response | None = None
    #: For a crash: the innermost function of the vendor's that was running.
    frame: str | None = None
    #: Stands for all of the above, if the host asked for it.
    digest: bytes | None = None


@dataclass
class Batch:
    """Precedes the requests: for each, the digest of an answer whose verdict the host knows.

    In place of that answer, the device sends None. Any other answer comes with its own digest,
    unless the entry here is None.
    """

    known: list[bytes | None]


@dataclass
class Died:
    """In place of a response: a signal killed the fork, and a fresh one awaits requests."""

    returncode: int


@dataclass
class Declaration:
    """What a backend says about itself when it starts."""

    versions: dict[str, str]
    dtypes: list[str]
    index_dtypes: list[str]
    relaxations: list[str]
    fallback_detection: str
    conventions: dict[str, dict[str, Any]]
    accepts: dict[str, dict[str, str]]
    #: How it knows which kernels ran, or None if it cannot.
    kernel_evidence: str | None = None
    #: Kernels that move or make data for others, each with the one op that judges it, if any.
    helpers: dict[str, str] = field(default_factory=dict)
    #: Variables with which another start might know which kernels ran.
    tracer_environment: dict[str, str] = field(default_factory=dict)


@dataclass
class Noted:
    """A mode's outputs, with facts for the report such as whether a fusion fired."""

    outputs: Any
    notes: dict[str, str]


class Unsupported(Exception):
    """Raised by a call or a mode for what the framework does not offer."""


class FellBack(Exception):
    """Raised once it is known that the CPU does a call's work. The message names the kernel."""


class NoSuchDevice(Exception):
    """Raised by an adapter whose device is absent."""


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, (list, tuple)):
        changed = [map_leaves(change, each) for each in tree]
        return changed if isinstance(tree, list) else tuple(changed)
    if isinstance(tree, dict):
        return {name: map_leaves(change, each) for name, each in tree.items()}
    return change(tree)


def outputs_of(result: Any) -> list[Any]:
    if not isinstance(result, (list, tuple, dict)):
        return [] if result is None else [result]
    return [each for each in leaves(result) if each is not None]


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, (list, tuple)):
        return [leaf for each in tree for leaf in leaves(each)]
    return [tree]
