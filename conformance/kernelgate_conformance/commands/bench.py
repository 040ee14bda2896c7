"""`kernelgate bench`: how long each op takes on a device."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from kernelgate_conformance import catalog
from kernelgate_conformance.backends import Backend
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device import timing
from kernelgate_conformance.device.messages import Request
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.selection import Selection
from kernelgate_conformance.session import Session
from kernelgate_conformance.spec import Op
from kernelgate_conformance.timings import Timing, Timings

#: Where memory lands differs between processes and moves timings, so that is sampled too.
PROCESSES = 3
_SECONDS_PER_CASE = 10
_USUAL_DTYPES = ("float32", "int32")


def bench(backend: Backend, ops: Sequence[str], dtypes: Sequence[str], rounds: int) -> Timings:
    """`rounds` is for each process."""
    cases = [
        case
        for name, _ in Selection(ops, dtypes).units()
        for case in _largest_cases(catalog.find_op(name), dtypes)
    ]
    result = Timings(backend.name, variant=backend.variant_name)
    with Session(backend) as session:
        result.versions = session.declaration.versions
        requests = [_request(case, backend) for case in cases]
        runnable = []
        for case, request, answer in zip(cases, requests, session.run(requests), strict=True):
            if answer.status == "ok":
                result.timings.append(Timing(case.id, case.op.name, case.dtype, []))
                runnable.append(request)
            else:
                result.untimed[case.id] = f"{answer.status}: {answer.message}"
    if not runnable:
        raise SuiteError(f"nothing could be timed: {next(iter(result.untimed.values()), '')}")
    function = f"{timing.__name__}.{timing.measure.__name__}"
    limit = 300 + _SECONDS_PER_CASE * len(runnable) * rounds
    for _ in range(PROCESSES):
        with Session(replace(backend, traced=False)) as session:
            control, *samples = session.ask(function, runnable, rounds, timeout=limit)
        result.control += control
        for each, seconds in zip(result.timings, samples, strict=True):
            each.seconds += seconds
    result.untimed |= {
        each.id: "it would run no kernel" for each in result.timings if not each.seconds
    }
    result.timings = [each for each in result.timings if each.seconds]
    if not result.timings:
        raise SuiteError("nothing could be timed: no call would run a kernel")
    return result


def _largest_cases(op: Op, dtypes: Sequence[str]) -> Iterator[Case]:
    usual = next((name for name in _USUAL_DTYPES if name in op.dtypes), op.dtypes[0])
    for dtype in [name for name in dtypes or [usual] if name in op.dtypes]:
        if cases := list(_plain_cases(op, dtype)):
            yield max(cases, key=_elements)


def _plain_cases(op: Op, dtype: str) -> Iterator[Case]:
    """For each shape of the op's main grid, the first levels of the other axes that it allows."""
    grid, kind = op.grids[0], catalog.find_kind("forward")
    for shape in grid.axes.get("shape", [""]):
        levels = [[shape] if axis == "shape" else list(each) for axis, each in grid.axes.items()]
        rows = (dict(zip(grid.axes, labels, strict=True)) for labels in product(*levels))
        if row := next((row for row in rows if grid.allows(dtype, row)), None):
            yield Case(op, kind, dtype, grid, row)


def _elements(case: Case) -> int:
    with np.errstate(all="ignore"):
        return case.kind.call(case).elements


def _request(case: Case, backend: Backend) -> Request:
    with np.errstate(all="ignore"):
        request = case.kind.request(case, case.kind.call(case))
    request.twice, request.target = False, case.op.calls.get(backend.framework)
    return request


def summary(timings: Timings) -> str:
    width = max(len(each.op) for each in timings.timings)
    lines = [f"{'op':{width}}  {'dtype':10}  {'median':>11}  middle half"]
    for each in timings.timings:
        low, median, high = (x * 1e6 for x in statistics.quantiles(each.seconds))
        lines.append(
            f"{each.op:{width}}  {each.dtype:10}  {median:8.1f} us  {low:.1f} to {high:.1f}"
        )
    lines += [f"not timed: {name}: {why[:120]}" for name, why in timings.untimed.items()]
    return "\n".join(lines)
