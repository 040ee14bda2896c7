"""Scoring mutants with OpInfo's inputs.

This credits it with more than PyTorch's own tests check: every input, in every dtype, is compared
with the true kernel at the default tolerances, with none of an op's overrides or skips, and the
inputs are checked for changes.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from benchmarks.mutations.mutant import Mutant
from kernelgate_conformance.device.tables import resolve

_RANDOM = ("rand", "randn", "randint", "randperm", "bernoulli", "nn.functional.dropout")


@functools.cache
def entries(function: str) -> list[Any]:
    """None for a random op, whose values the true kernel cannot judge."""
    from torch.testing._internal.common_methods_invocations import op_db

    return [entry for entry in op_db if entry.name == function and function not in _RANDOM]


def reported(mutants: Sequence[Mutant]) -> dict[Mutant, str]:
    """For mutants of one function and kind: "sample" or "all", the inputs that showed each."""
    function, gradient = mutants[0].function, mutants[0].kind == "gradient"
    true = resolve(f"torch.{function}")
    found: dict[Mutant, str] = {}
    for tier, sample in _inputs(function, gradient):
        try:
            wanted = _outcome(true, sample, gradient)
        except Exception:  # The entry calls its op through a wrapper, with other arguments.
            continue
        for mutant in mutants:
            if mutant not in found:
                try:
                    got = _outcome(mutant.around(true), sample, gradient)
                    torch.testing.assert_close(got, wanted, equal_nan=True)
                except AssertionError:
                    found[mutant] = tier
        if len(found) == len(mutants):
            break
    return found


def _inputs(function: str, gradient: bool) -> Iterator[tuple[str, Any]]:
    pairs = [
        (entry, dtype)
        for entry in entries(function)
        for dtype in sorted(entry.supported_dtypes("cpu"), key=str)
        if not gradient or dtype in entry.supported_backward_dtypes("cpu")
    ]
    torch.manual_seed(0)
    for entry, dtype in pairs:
        for sample in entry.sample_inputs("cpu", dtype):
            yield "sample", sample
    for entry, dtype in pairs:
        for sample in entry.sample_inputs("cpu", dtype):
            yield "all", sample.noncontiguous()
        if entry.reference_inputs_func:
            for sample in entry.reference_inputs("cpu", dtype):
                yield "all", sample


def _copy(x: torch.Tensor) -> torch.Tensor:
    """With the same strides and offset."""
    empty = torch.empty(0, dtype=x.dtype)
    return empty.set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())


def _outcome(kernel: Callable[..., Any], sample: Any, gradient: bool) -> list[torch.Tensor]:
    args, kwargs = pytree.tree_map_only(
        torch.Tensor, _copy, ((sample.input, *sample.args), sample.kwargs)
    )
    inputs = _tensors(args)
    if not gradient:
        return _tensors(kernel(*args, **kwargs)) + inputs
    inputs = [x.requires_grad_() for x in inputs if x.is_floating_point() or x.is_complex()]
    output = kernel(*args, **kwargs)
    cotangent = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(
        output.dtype
    )
    return list(torch.autograd.grad(output, inputs, cotangent, materialize_grads=True))


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if torch.is_tensor(leaf)]
