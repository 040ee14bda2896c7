"""`kernelgate coverage`: the state of each op, dtype and kind, and of the kernel registry."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from kernelgate_conformance.commands.compare import FAILING, PASSING
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.kernel_coverage import headline, joined, partly_judged, unjudged
from kernelgate_conformance.report import RegisteredKernel, Report, kernel_to_dict

_MARKS = {"conformant": "ok", "failing": "FAIL", "fallback": "cpu", "missing": "-"}
_SHOWN = 40

#: Each kernel's dtypes, by its name.
Kernels = Mapping[str, Sequence[str]]


@dataclass
class Cell:
    op: str
    kind: str
    dtype: str
    state: str
    #: How many of its cases have each status.
    counts: dict[str, int]


@dataclass
class Registry:
    cpu_kernels: int
    device_kernels: int
    #: The CPU's kernels that the device has in no dtype.
    lacking: list[str]
    #: For kernels that the device has: the CPU's dtypes that it lacks.
    lacking_dtypes: dict[str, list[str]]
    #: The device's names that match no CPU kernel, each with the nearest that does.
    unmatched: dict[str, str | None]


@dataclass
class Coverage:
    """One backend under one variant."""

    backend: str
    variant: str
    depth: str
    complete: bool
    fallback_detection: str | None
    cells: list[Cell] = field(default_factory=list)
    registry: Registry | None = None
    #: None where the backend cannot know which of its kernels ran.
    kernels: list[RegisteredKernel] | None = None
    kinds: list[str] | None = None

    @property
    def title(self) -> str:
        return self.backend if self.variant == "default" else f"{self.backend} {self.variant}"


def state_of(counts: Mapping[str, int]) -> str:
    """A known defect is still failing, and one fallback spoils a cell."""
    if FAILING & counts.keys():
        return "failing"
    if "fallback" in counts:
        return "fallback"
    return "conformant" if PASSING & counts.keys() else "missing"


def coverage_of(report: Report) -> Coverage:
    counts: dict[tuple[str, str, str], Counter[str]] = {}
    for case in report.cases:
        counts.setdefault((case.op, case.kind, case.dtype), Counter())[case.status] += 1
    variant = report.variant or "default"
    cells = [Cell(*key, state_of(each), dict(each)) for key, each in counts.items()]
    facts = report.backend, variant, report.depth, report.complete, report.fallback_detection
    return Coverage(*facts, cells, kernels=report.kernels, kinds=report.kinds)


def compare_registries(cpu: Kernels, device: Kernels) -> Registry:
    gaps = {name: sorted({*cpu[name]} - {*device[name]}) for name in sorted(device) if name in cpu}
    return Registry(
        cpu_kernels=len(cpu),
        device_kernels=len(device),
        lacking=sorted(cpu.keys() - device.keys()),
        lacking_dtypes={name: dtypes for name, dtypes in gaps.items() if dtypes},
        unmatched={
            name: next(iter(difflib.get_close_matches(name, cpu, 1, 0.8)), None)
            for name in sorted(device.keys() - cpu.keys())
        },
    )


def to_json(columns: Sequence[Coverage]) -> dict[str, Any]:
    """The top level's kernels are those of the first backend, over all its columns."""
    first = joined(column.kernels for column in columns if column.backend == columns[0].backend)
    listed = [asdict(column) | {"kernels": _listed(column.kernels)} for column in columns]
    return {"format": 1, "columns": listed} | ({} if first is None else {"kernels": _listed(first)})


def _listed(kernels: Sequence[RegisteredKernel] | None) -> list[dict[str, Any]] | None:
    if kernels is None:
        return None
    return [kernel_to_dict(x) | {"unjudged_dtypes": x.unjudged_dtypes} for x in kernels]


def to_text(columns: Sequence[Coverage]) -> str:
    lines = [*_table(columns), "", ", ".join(f"{mark}: {state}" for state, mark in _MARKS.items())]
    for column in columns:
        states = Counter(cell.state for cell in column.cells)
        totals = ", ".join(f"{states[state]} {state}" for state in _MARKS)
        extent = f"{column.depth} depth{'' if column.complete else ', incomplete'}"
        lines.append(f"{column.title}: {totals} ({extent})")
        lines.append(f"  fallback: {column.fallback_detection or 'cannot know'}")
        lines += _kernel_lines(column)
        if column.registry:
            lines += _registry_lines(column.registry)
    return "\n".join(lines)


def _table(columns: Sequence[Coverage]) -> Iterator[str]:
    """A row for each op and kind. Each backend or variant has its own block of dtypes."""
    cells = [cell for column in columns for cell in column.cells]
    present = {cell.dtype for cell in cells}
    dtypes = [*(name for name in DTYPES if name in present), *sorted(present - DTYPES.keys())]
    rows = list(dict.fromkeys((cell.op, cell.kind) for cell in cells))
    marks = [{(x.op, x.kind, x.dtype): _MARKS[x.state] for x in each.cells} for each in columns]
    width = max((len(op) for op, _ in rows), default=2)

    def line(op: str, kind: str, blocks: Sequence[str]) -> str:
        sizes = [max(5 * len(dtypes), len(column.title) + 1) for column in columns]
        padded = (block.ljust(size) for block, size in zip(blocks, sizes, strict=True))
        return f"{op:{width}}  {kind:10}| {'| '.join(padded)}".rstrip()

    yield line("", "", [column.title for column in columns])
    yield line("op", "kind", ["".join(f"{_short(name):5}" for name in dtypes)] * len(columns))
    for op, kind in rows:
        blocks = ["".join(f"{each.get((op, kind, x), ''):5}" for x in dtypes) for each in marks]
        yield line(op, kind, blocks)


def _short(dtype: str) -> str:
    for long, short in (("float", "f"), ("uint", "u"), ("int", "i"), ("complex", "c")):
        dtype = dtype.replace(long, short)
    return dtype


def _kernel_lines(column: Coverage) -> Iterator[str]:
    if column.kernels is None:
        yield "  kernels: cannot know which ran"
    else:
        yield f"  kernels: {headline(column.kernels)}"
        yield from _list("not judged", unjudged(column.kernels))
        yield from _list("not judged in these dtypes", partly_judged(column.kernels))
    if column.kinds and "gradient" not in column.kinds:
        yield "  no gradient kernel was run"


def _list(title: str, names: Sequence[str]) -> list[str]:
    more = f" and {len(names) - _SHOWN} more (see --json)" if len(names) > _SHOWN else ""
    return [f"  {title}: {', '.join(names[:_SHOWN])}{more}"] if names else []


def _registry_lines(registry: Registry) -> Iterator[str]:
    yield f"  registry: {registry.device_kernels} kernels, and the CPU has {registry.cpu_kernels}"
    gaps = [f"{name} ({' '.join(dtypes)})" for name, dtypes in registry.lacking_dtypes.items()]
    guesses = [f"{x} (is it {near}?)" if near else x for x, near in registry.unmatched.items()]
    yield from _list("only the CPU has", registry.lacking)
    yield from _list("the CPU has more dtypes of", gaps)
    yield from _list("no CPU kernel is named", guesses)
