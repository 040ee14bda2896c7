"""How bad a failure is over several seeds, and the ceilings that follow from that."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kernelgate_conformance.expectations.entries import WrongCap
from kernelgate_conformance.judge import Failure
from kernelgate_conformance.running import runner
from kernelgate_conformance.running.results import Result
from kernelgate_conformance.running.runner import Progress, Run
from kernelgate_conformance.running.unit_runner import Plan

_OTHER_SEEDS = 5
# Far from the seeds that people type, and from those of a deep run's rounds.
_SEED_STEP = 7_000_003
#: Up to this many wrong elements are capped by their number, and more by their share.
FEW = 16
_LEAST_ROOM, _MOST_ROOM = 2, 16


@dataclass(frozen=True)
class Sighting:
    result: Result
    failure: Failure

    @property
    def row(self) -> str:
        return row_of(self.result)


def row_of(result: Result) -> str:
    """A case's id without its seed."""
    return result.id.partition("@")[0]


def run_again(plan: Plan, run: Run, jobs: int | None, progress: Progress | None) -> Run | None:
    """The ops that failed, on the same seed and on others, which shows what is chance."""
    failing = {(result.op, result.kind) for result in run.results if result.outcome.failures}
    seed = plan.selection.seed
    others = [seed + step * _SEED_STEP for step in range(1, _OTHER_SEEDS + 1)]
    ids = [
        case_id
        for result in run.results
        if (result.op, result.kind) in failing
        and result.outcome.status in ("passed", "failed", "crashed")
        for case_id in (result.id, *(f"{row_of(result)}@{other}" for other in others))
    ]
    if not ids:
        return None
    selection = replace(plan.selection, ops=(), dtypes=(), kinds=(), shard=None, only=ids)
    again = replace(plan, selection=selection, against=None, cache=None, shrinks=False)
    return runner.run(again, jobs, progress)


def ulps_ceiling(sightings: Iterable[Sighting]) -> float:
    """Twice the worst error, or more where the worst differs more than that between seeds."""
    worst: dict[int, float] = {}
    for each in sightings:
        seed = each.result.seed
        worst[seed] = max(worst.get(seed, 0.5), each.failure.error_ulps or 0)
    spread = max(worst.values()) / min(worst.values())
    return _two_digits(min(max(spread, _LEAST_ROOM), _MOST_ROOM) * max(worst.values()))


def wrong_cap(sightings: Sequence[Sighting]) -> WrongCap:
    """Half as many again as were seen, and at least three standard deviations of a rare event."""
    seen = [(each.failure.wrong or 0, each.failure.elements or 1) for each in sightings]
    roomy = [(math.ceil(max(1.5 * n, n + 3 * math.sqrt(n))), elements) for n, elements in seen]
    if max(n for n, _ in seen) <= FEW:
        return WrongCap(max(n for n, _ in roomy))
    percent = _two_digits(max(100 * (n - FEW) / elements for n, elements in roomy))
    return WrongCap(FEW, percent) if percent < 100 else WrongCap(0, 100)


def _two_digits(value: float) -> float:
    """Rounded up."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    rounded = float(f"{math.ceil(value / step) * step:.2g}")
    return int(rounded) if rounded.is_integer() and rounded < 1e16 else rounded
