"""Scoring mutants with OpInfo's inputs.

This credits it with more than PyTorch's own tests check: every input, in every dtype, is compared
with the true kernel at the default tolerances, with none of an op's overrides or skips, and the
inputs are checked for changes. It is also spared the stack inspection and reseeding that take most
of its time under pytest.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from benchmarks.suite.mutations.mutant import Mutant
from kernelgate_conformance.device.messages import leaves, map_leaves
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
            if mutant not in found and _differs(mutant.around(true), sample, gradient, wanted):
                found[mutant] = tier
        if len(found) == len(mutants):
            break
    return found


def _differs(kernel: Callable[..., Any], sample: Any, gradient: bool, wanted: list[Any]) -> bool:
    try:
        got = _outcome(kernel, sample, gradient)
        if len(got) != len(wanted) or not all(map(_same_bits, got, wanted)):
            torch.testing.assert_close(got, wanted, equal_nan=True)
    except AssertionError:
        return True
    return False


def _same_bits(got: torch.Tensor, wanted: torch.Tensor) -> bool:
    """Most inputs leave a mutant's answer as it was, and this is far cheaper than assert_close."""
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    return _bytes(got) == _bytes(wanted)


def _bytes(x: torch.Tensor) -> bytes:
    dense = torch.empty(x.numel(), dtype=x.dtype)
    dense.view(x.shape).copy_(x.detach())
    return dense.view(torch.uint8).numpy().tobytes() if x.numel() else b""


def _inputs(function: str, gradient: bool) -> Iterator[tuple[str, Any]]:
    pairs = [
        (entry, dtype)
        for entry in entries(function)
        for dtype in sorted(entry.supported_dtypes("cpu"), key=str)
        if not gradient or dtype in entry.supported_backward_dtypes("cpu")
    ]
    torch.default_generator.manual_seed(0)
    samples = []
    for entry, dtype in pairs:
        for sample in entry.sample_inputs_func(entry, "cpu", dtype, False):
            samples.append(sample)
            yield "sample", sample
    for sample in samples:
        yield "all", sample.noncontiguous()
    for entry, dtype in pairs:
        if entry.reference_inputs_func:
            for sample in entry.reference_inputs_func(entry, "cpu", dtype, False):
                yield "all", sample


def _copy(x: Any) -> Any:
    """With the same strides and offset."""
    if not torch.is_tensor(x):
        return x
    empty = torch.empty(0, dtype=x.dtype)
    return empty.set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())


def _outcome(kernel: Callable[..., Any], sample: Any, gradient: bool) -> list[torch.Tensor]:
    args, kwargs = map_leaves(_copy, ((sample.input, *sample.args), sample.kwargs))
    inputs = _tensors(args)
    if not gradient:
        return _tensors(kernel(*args, **kwargs)) + inputs
    inputs = [x.requires_grad_() for x in inputs if x.is_floating_point() or x.is_complex()]
    output = kernel(*args, **kwargs)
    cotangent = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return list(
        torch.autograd.grad(output, inputs, cotangent.to(output.dtype), materialize_grads=True)
    )


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(tree) if torch.is_tensor(leaf)]
