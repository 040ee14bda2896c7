"""Finds a smaller call that fails in the same way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Request, Response, Tensor, leaves
from kernelgate_conformance.judge import Failure, Trial

Run = Callable[[Sequence[Request]], Iterator[Response]]

_SIMPLEST = {"call": "plain", "layout": "contiguous", "values": "ordinary"}
# Vector loops and their scalar tails are often different code, so one element may not do.
_LENGTHS = (1, 4, 16, 64)


class _Shrinker:
    def __init__(self, trial: Trial, failure: Failure, run: Run, beyond: float | None) -> None:
        self.trial, self.failure, self.run, self.beyond = trial, failure, run, beyond

    def adopt(self, candidate: Trial) -> bool:
        (response,) = self.run([candidate.request])
        same = [x for x in candidate.judge(response).failures if x.kind == self.failure.kind]
        same = [x for x in same if self.beyond is None or (x.error_ulps or 0) > self.beyond]
        if same:
            self.trial, self.failure = candidate, same[0]
        return bool(same)

    def with_class(self, axis: str, label: str) -> Trial | None:
        trial = self.trial
        if trial.case.classes.get(axis, label) == label:
            return None
        case = trial.case.with_class(axis, label)
        return trial.like(case) if case else None

    def simplify_classes(self) -> None:
        for axis, label in _SIMPLEST.items():
            if candidate := self.with_class(axis, label):
                self.adopt(candidate)

    def smaller_shape(self) -> None:
        labels = self.trial.case.grid.axes.get("shape", ())
        others = [trial for label in labels if (trial := self.with_class("shape", label))]
        for candidate in sorted(others, key=lambda trial: trial.call.elements):
            if candidate.call.elements >= self.trial.call.elements or self.adopt(candidate):
                return

    def single_element(self) -> bool:
        trial, place = self.trial, self.failure.place
        if trial.call.before:  # whose shapes must stay alike
            return False
        if not (trial.case.op.elementwise and place) or trial.call.mode or trial.call.elements < 4:
            return False
        tensors = [
            x for x in leaves((trial.call.inputs, trial.call.attrs)) if isinstance(x, Tensor)
        ]
        shape = np.broadcast_shapes(*(tensor.data.shape for tensor in tensors))

        def repeated(tensor: Tensor, length: int) -> Any:
            element = np.broadcast_to(tensor.data, shape)[place[1]]
            return replace(tensor, data=np.full(length, element)) if tensor.data.ndim else tensor

        for length in _LENGTHS:
            call = trial.call.map_tensors(lambda tensor, n=length: repeated(tensor, n))
            candidate = trial.like(trial.case, replace(call, period=None))
            if candidate.call.elements < trial.call.elements and self.adopt(candidate):
                return True
        return False


def shrink(
    trial: Trial, failure: Failure, run: Run, beyond: float | None = None
) -> tuple[Trial, Failure]:
    """Crashes and hangs are left as they are: each attempt would cost a restart.

    The error stays `beyond` that many ulps, so that it does not become one that is excused.
    """
    if failure.kind in ("crash", "timeout", "internal", "statistics"):
        return trial, failure
    if trial.call.padding or trial.call.repeats > 1 or trial.call.once:  # its size is the point
        return trial, failure
    shrinker = _Shrinker(trial, failure, run, beyond)
    shrinker.simplify_classes()
    if not shrinker.single_element():
        shrinker.smaller_shape()
    return shrinker.trial, shrinker.failure
