"""Reverse-mode differentiation of Bounded numbers."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count

import numpy as np

from kernelgate_conformance.autodiff.bounded import Bounded

#: Takes a result's cotangent to one operand's.
Pull = Callable[[Bounded], Bounded]

_ORDER = count()


class NotDifferentiable(Exception):
    """A reference computed its exact value with a function that has no rule."""


class Step:
    """One result, and how its cotangent reaches the steps that it was computed from."""

    def __init__(self, number: Bounded, sources: Sequence[tuple["Step", Pull]] = ()) -> None:
        self.number, self.sources, self.order = number, sources, next(_ORDER)


def pull_back(seeds: Iterable[tuple[Step, Bounded]], inputs: Sequence[Step]) -> list[Bounded]:
    """The vector-Jacobian product.

    For complex numbers this is the gradient that descent follows: the conjugate of what the
    chain rule gives for the conjugate cotangent.
    """
    pending: dict[Step, Bounded] = {}
    found: dict[Step, Bounded] = {}

    def give(step: Step, cotangent: Bounded) -> None:
        if step.number.value.dtype.kind != "c":
            cotangent = cotangent.moved(np.real)
        pending[step] = pending[step] + cotangent if step in pending else cotangent

    for step, cotangent in seeds:
        give(step, cotangent.moved(np.conj))
    while pending:
        step = max(pending, key=lambda each: each.order)
        cotangent = pending.pop(step)
        if not step.sources:
            found[step] = cotangent.moved(np.conj)
        for source, pull in step.sources:
            give(source, pull(cotangent))
    return [
        found.get(step, step.number.arithmetic.exact(np.zeros_like(step.number.value)))
        for step in inputs
    ]


def reduced(cotangent: Bounded, shape: tuple[int, ...]) -> Bounded:
    """Sums over the axes along which an operand of this shape was broadcast."""
    padded = (1,) * (len(cotangent.shape) - len(shape)) + shape
    axes = tuple(i for i, n in enumerate(padded) if n != cotangent.shape[i])
    summed = cotangent.sum(axes, keepdims=True) if axes else cotangent
    return summed.moved(lambda each: np.reshape(each, shape))
