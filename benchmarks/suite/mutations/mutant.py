"""A kernel that stands in for one of PyTorch's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import torch

from kernelgate_conformance.device.tables import Calls, resolve

#: Takes the true kernel and then its arguments. None means that it behaves as the true one here.
Kernel = Callable[..., Any]


@dataclass(eq=False)
class Mutant:
    """`names` is the suite's op, then `=` and the function under `torch` where that differs.

    `F.` stands for `nn.functional.`. With nothing after the `=`, PyTorch has no one function for
    the op, and the kernel replaces the suite's own call.
    """

    names: str
    mistake: str
    kernel: Kernel
    kind: str = "forward"
    correct: bool = False
    slips: set[str] = field(
        default_factory=set
    )  # Errors in `kernel`, which never count as a catch.
    _inside: bool = False

    @property
    def op(self) -> str:
        return self.names.partition("=")[0]

    @property
    def function(self) -> str:
        return self.names.rpartition("=")[2].replace("F.", "nn.functional.")

    def __str__(self) -> str:
        return f"{self.op} ({self.kind}): {self.mistake}"

    @contextmanager
    def installed(self, calls: Calls) -> Iterator[None]:
        if not self.function:
            with mock.patch.dict(calls, {self.op: self.around(resolve(calls[self.op]))}):
                yield
            return
        path = f"torch.{self.function}"
        with mock.patch(path, self.around(resolve(path))):
            yield

    def around(self, true: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if self._inside or kwargs.get("out") is not None or kwargs.get("inplace"):
                return true(*args, **kwargs)
            self._inside = True
            try:
                right = true(*args, **kwargs)  # What it refuses stays refused.
                return self._instead_of(right, true, args, kwargs)
            finally:
                self._inside = False

        return call

    def _instead_of(self, right: Any, true: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        try:
            result = self.kernel(true, *args, **kwargs)
        except Exception as error:
            self.slips.add(f"{type(error).__name__}: {error}"[:120])
            return right
        if result is None:
            return right
        return result.to(right.dtype) if torch.is_tensor(right) else result
