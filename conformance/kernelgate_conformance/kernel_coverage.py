"""How many of a device's registered kernels a run judged. Imports only the standard library."""

from collections.abc import Iterable, Sequence

from kernelgate_conformance.report import RegisteredKernel


def joined(shards: Iterable[Sequence[RegisteredKernel] | None]) -> list[RegisteredKernel] | None:
    """A kernel is judged if any shard judged it. None if no shard could know."""
    known = [shard for shard in shards if shard is not None]
    found: dict[str, RegisteredKernel] = {}
    for kernel in (kernel for shard in known for kernel in shard):
        kept = found.setdefault(kernel.name, RegisteredKernel(kernel.name))
        kept.dtypes = sorted({*kept.dtypes, *kernel.dtypes})
        kept.judged_dtypes = sorted({*kept.judged_dtypes, *kernel.judged_dtypes})
    return list(found.values()) if known else None


def headline(kernels: Sequence[RegisteredKernel]) -> str:
    return f"{sum(kernel.judged for kernel in kernels)} of {len(kernels)} registered kernels judged"


def unjudged(kernels: Sequence[RegisteredKernel]) -> list[str]:
    """Those judged in no dtype, each with its dtypes."""
    return [_with_dtypes(kernel) for kernel in kernels if not kernel.judged]


def partly_judged(kernels: Sequence[RegisteredKernel]) -> list[str]:
    """Each with the dtypes in which it is not."""
    return [_with_dtypes(kernel) for kernel in kernels if kernel.judged and kernel.unjudged_dtypes]


def _with_dtypes(kernel: RegisteredKernel) -> str:
    dtypes = " ".join(kernel.unjudged_dtypes)
    return f"{kernel.name} ({dtypes})" if dtypes else kernel.name
