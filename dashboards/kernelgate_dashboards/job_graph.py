"""Laying a run's jobs out in columns, each to the right of what it needs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import fmean

from rich.cells import cell_len

from kernelgate_service.web.api.runs import JobView

NODE_HEIGHT = 46
_ROW = 56
_GAP = 56
_MARGIN = 4
_LETTER = 7.9  # Names are set in a monospaced font, so their width is known.
_MAX_LETTERS = 34


@dataclass(frozen=True)
class Node:
    job: JobView
    label: str
    x: float
    y: float
    width: float
    height: float = NODE_HEIGHT


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[str]  # SVG paths.
    width: float
    height: float


def lay_out(jobs: Sequence[JobView]) -> Graph:
    needs = {job.name: job.needs for job in jobs}
    depth: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        depth[name] = 1 + max((depth[need] for need in needs.get(name, ())), default=-1)
    needed = {need for job in jobs for need in job.needs}
    alone = [job for job in jobs if not job.needs and job.name not in needed]
    columns: defaultdict[int, list[JobView]] = defaultdict(list)
    for job in jobs:
        if job.needs or job.name in needed:
            columns[depth[job.name]].append(job)
    # Jobs with no edges fill further columns, so that they do not make one tall stack.
    rows = max([2, -(-len(alone) // 4), *map(len, columns.values())])
    stacks = [columns[number] for number in sorted(columns)]
    stacks += [alone[start : start + rows] for start in range(0, len(alone), rows)]

    nodes: dict[str, Node] = {}
    x = float(_MARGIN)
    for number, stack in enumerate(stacks):
        width = round(50 + _LETTER * max(17, *(cell_len(_label(job.name)) for job in stack)))
        stack.sort(key=lambda job: fmean([nodes[n].y for n in job.needs if n in nodes] or [0]))
        for row, job in enumerate(stack):
            nodes[job.name] = Node(job, _label(job.name), x, _MARGIN + row * _ROW, width)
        x += width + (_GAP if number < len(columns) else _ROW - NODE_HEIGHT)
    return Graph(
        list(nodes.values()),
        [_edge(nodes[need], nodes[j.name]) for j in jobs for need in j.needs if need in nodes],
        max((node.x + node.width for node in nodes.values()), default=0) + _MARGIN,
        max((node.y + NODE_HEIGHT for node in nodes.values()), default=0) + _MARGIN,
    )


def _label(name: str) -> str:
    """A matrix's jobs differ at the end of their names, so the middle gives way."""
    half = _MAX_LETTERS // 2
    return name if len(name) <= _MAX_LETTERS else f"{name[: half - 1]}…{name[-half:]}"


def _edge(start: Node, end: Node) -> str:
    left, middle = start.x + start.width, end.x - _GAP / 2
    from_y, to_y = start.y + NODE_HEIGHT / 2, end.y + NODE_HEIGHT / 2
    return f"M{left} {from_y}H{end.x - _GAP}C{middle} {from_y} {middle} {to_y} {end.x} {to_y}"
