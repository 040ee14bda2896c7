"""Which commit to try next, where a test fails only some of the time.

One pass says little then. So each commit is weighed as the place where the test's failure rate
rose, against there being no such place, over a grid of rates before and after.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from kernelgate_service.verdicts.bisection.search import Found, Probe, Try

_RATES = np.array([0.0005, 0.01, 0.03, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9, 0.995])
_BEFORE, _AFTER = np.nonzero(
    (_RATES >= 0.06) & (np.minimum(2.5 * _RATES, _RATES + 0.4)[:, None] <= _RATES)
)
_PAIR_PRIOR = np.where(_BEFORE == 0, 10.0, 1.0)  # Most tests did not fail at all before.
_PAIR_PRIOR /= _PAIR_PRIOR.sum()
_NO_RISE_PRIOR = 0.3
_SURE = 0.995
_SURE_OF_NO_RISE = 0.9
_BUILT_IS_WORTH = 4  # A commit that has not been tried needs a build.


def step(commits: Sequence[str], probes: Mapping[str, str]) -> Try | Found:
    """`commits` run from one that is thought to be good to the bad one."""
    places = [n for n, c in enumerate(commits) if probes.get(c, "").count(Probe.UNTESTABLE) < 2]
    if len(places) < 2:
        return Found(commits[1:])
    failed, passed = (
        np.array([probes.get(commits[n], "").count(probe) for n in places])
        for probe in (Probe.FAILED, Probe.PASSED)
    )
    chances, rates = _weigh(failed, passed)
    likeliest = int(chances.argmax())
    if likeliest == 0 and chances[0] >= _SURE_OF_NO_RISE:
        return Found([])
    if likeliest and chances[likeliest] >= _SURE:
        return Found(commits[places[likeliest - 1] + 1 : places[likeliest] + 1])
    # The commit whose rate depends most on where the rise is.
    mean = chances @ rates
    worth = chances @ (rates - mean) ** 2 / (mean * (1 - mean))
    return Try(
        commits[places[int((worth * np.where(failed + passed, _BUILT_IS_WORTH, 1)).argmax())]]
    )


def _weigh(
    failed: NDArray[np.int_], passed: NDArray[np.int_]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The chance that each commit is the first bad one, and every commit's rate if it is.

    The first commit's entry stands for there being none.
    """
    count = len(failed)
    each = np.outer(failed, np.log(_RATES)) + np.outer(passed, np.log1p(-_RATES))
    before, total = each.cumsum(axis=0)[:-1], each.sum(axis=0)
    rise = before[:, _BEFORE] + (total - before)[:, _AFTER] + np.log(_PAIR_PRIOR)
    rise += np.log((1 - _NO_RISE_PRIOR) / (count - 1))
    level = total + np.log(_NO_RISE_PRIOR / len(_RATES))
    top = max(rise.max(), level.max())
    rise, level = np.exp(rise - top) + 1e-300, np.exp(level - top) + 1e-300
    weights = rise.sum(axis=1)
    low, high = (rise @ _RATES[side] / weights for side in (_BEFORE, _AFTER))
    is_bad = np.arange(count) >= np.arange(1, count)[:, None]
    rates = np.where(is_bad, high[:, None], low[:, None])
    rates = np.vstack([np.full(count, level @ _RATES / level.sum()), rates])
    chances = np.append(level.sum(), weights)
    return chances / chances.sum(), rates
