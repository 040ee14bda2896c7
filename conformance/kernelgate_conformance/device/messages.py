"""What the host and the device say to each other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


@dataclass(eq=False)
class Tensor:
    """A tensor's values. NumPy has no bfloat16, so those are held, exactly, as float32."""

    data: Array
    dtype: str
    layout: str = "contiguous"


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
    #: Calls to make first, whose results are dropped, as (args, attrs).
    before: list[tuple[list[Any], dict[str, Any]]] = field(default_factory=list)
    seed: int | None = None
    mutates: bool = False
    twice: bool = True
    #: Multiplies the time limit.
    timeout_factor: float = 1.0
    #: Zeros to put before each input, all vectors, and to cut from the outputs.
    padding: int = 0
    #: A dotted name to call, for an op that the backend's tables do not list.
    target: str | None = None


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


@dataclass
class Noted:
    """A mode's outputs, with facts for the report such as whether a fusion fired."""

    outputs: Any
    notes: dict[str, str]


class Unsupported(Exception):
    """Raised by a call or a mode for what the framework does not offer."""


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
