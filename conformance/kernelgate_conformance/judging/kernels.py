"""Which of the kernels that a case ran are judged by it."""

from collections.abc import Iterator, Mapping, Sequence

from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.messages import Kernel, Response


def judged_kernels(
    case: Case, helpers: Mapping[str, str], runs: Sequence[Response]
) -> tuple[tuple[str, str], ...]:
    """Each one's name and dtype. A helper only makes an input, except in its own op."""
    if helpers.get(case.op.name) == case.op.name and runs[0].status in ("crashed", "timeout"):
        return ((case.op.name, case.dtype),)  # which may have left no word
    return tuple(
        (kernel.name, kernel.dtype or case.dtype)
        for response in runs
        for kernel in _deciding(response)
        if kernel.origin == "own"
        and not kernel.hides
        and helpers.get(kernel.name, case.op.name) == case.op.name
        # A gradient case throws the forward result away.
        and (kernel.backward or case.kind.name != "gradient")
    )


def _deciding(response: Response) -> Iterator[Kernel]:
    kernels = response.kernels or ()
    if response.status != "ok":
        yield from kernels[-1:]  # no one saw what the earlier ones computed
    elif any(output.data.size for output in response.outputs):
        yield from kernels
