"""Tests of random draws. They rest on tail inequalities, not on normal approximations.

A correct generator fails one comparison with probability at most 1e-12, and a case makes fewer
than 1,000. Each function here is a `Holds` check, or is used by one.
"""

from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Array

#: -log of a tail's probability: half of 1e-12.
SURPRISE = 28.4


def joined(outputs: list[Array]) -> Array:
    return np.concatenate([each.reshape(-1) for each in outputs])


def improbable(count: Any, n: Any, low: Any, high: Any) -> Any:
    """Whether `count` successes in n trials rule out every rate from low to high (Chernoff).

    The bound also holds for draws without replacement.
    """
    seen = np.asarray(count) / np.maximum(n, 1)
    rate = np.clip(seen, low, high)
    with np.errstate(all="ignore"):
        hits = np.where(seen > 0, seen * np.log(seen / rate), 0)
        misses = np.where(seen < 1, (1 - seen) * np.log((1 - seen) / (1 - rate)), 0)
    return (n > 0) & (n * (hits + misses) > SURPRISE)


def repeats(events: Array, rate: Any, slack: float) -> str | None:
    """Looks for correlation at every lag; the lags share one comparison's false-alarm rate.

    The products at one lag form a martingale, so Azuma's inequality bounds their sum.
    """
    events = events[: 2**18]
    n = events.size
    if n < 2:
        return None
    rate = rate[:n] if np.ndim(rate) else rate
    spectrum = np.fft.rfft(events - rate, 1 << (2 * n - 1).bit_length())
    sums = np.fft.irfft(np.abs(spectrum) ** 2)[1:n]
    terms, reach = np.arange(n - 1, 0, -1), np.max(np.maximum(rate, 1 - rate))
    excess = np.abs(sums) / (reach * (np.sqrt(terms * (SURPRISE + np.log(n)) / 2) + terms * slack))
    if excess.max() <= 1:
        return None
    return f"draws {excess.argmax() + 1} apart are correlated, counting on through later calls"


def follows(outputs: list[Array], cuts: Array, low: Array, high: Array) -> str | None:
    """The share of draws up to each cut, and between two, is within low to high.

    The draws at the very start and end of a call, and in each lane, are checked apart too.
    """
    draws = joined(outputs)
    parts = {"": draws, " at the end of a call": joined([x.reshape(-1)[-64:] for x in outputs])}
    parts.update({f" in lane {lane} of 4": draws[lane::4] for lane in range(4)})
    for where, part in parts.items():
        counts = np.searchsorted(np.sort(part), cuts, "right")
        bad = improbable(counts, part.size, low, high)
        if bad.any():
            at = int(bad.argmax())
            seen, wanted = counts[at] / part.size, (low[at] + high[at]) / 2
            return f"{seen:.4g} of the draws{where} are at most {cuts[at]:.6g}, wanted {wanted:.4g}"
        least, most = np.maximum(low[1:] - high[:-1], 0), np.minimum(high[1:] - low[:-1], 1)
        bad = improbable(np.diff(counts), part.size, least, most)
        if bad.any():
            at = int(bad.argmax())
            seen = f"{counts[at + 1] - counts[at]} of {part.size} draws{where}"
            return f"{seen} fall between {cuts[at]:.6g} and {cuts[at + 1]:.6g}"
    middle = int(np.abs(low + high - 1).argmin())
    rate = (low[middle] + high[middle]) / 2
    return repeats(draws <= cuts[middle], rate, float(high[middle] - rate))


def stays_within(outputs: list[Array], lowest: Any, highest: Any) -> str | None:
    draws = joined(outputs)
    outside = draws[~((draws >= lowest) & (draws <= highest))]
    return f"drew {outside[0]}, outside {lowest} to {highest}" if outside.size else None


def seldom_collides(outputs: list[Array], likeliest: float) -> str | None:
    """Too few random bits show as equal draws. No value has more than `likeliest` probability."""
    draws = joined(outputs)
    equal = draws.size - np.unique(draws).size
    if improbable(equal, draws.size, 0, min(1, draws.size * likeliest / 2)):
        return f"{equal} of {draws.size} draws equal an earlier one"
    return None


def is_odd_by_half(outputs: list[Array]) -> str | None:
    """An integer that has passed through a float loses its low bits."""
    odd = joined(outputs) % 2 == 1
    if improbable(odd.sum(), odd.size, 0.5, 0.5):
        return f"{odd.mean():.4g} of the draws are odd, wanted half"
    return repeats(odd, 0.5, 0)


def are_coin_flips(outputs: list[Array], chances: Array, slack: float) -> str | None:
    """Each element is non-zero with its chance, give or take `slack`. 0 and 1 are certain."""
    events, chances = joined(outputs) != 0, np.tile(chances.reshape(-1), len(outputs))
    for chance in np.unique(chances):
        group, margin = events[chances == chance], slack * (0 < chance < 1)
        for part in (group, group[-64:], group[0::4], group[1::4], group[2::4], group[3::4]):
            if improbable(part.sum(), part.size, max(chance - margin, 0), min(chance + margin, 1)):
                return f"{part.sum()} of {part.size} are non-zero where the chance is {chance:.4g}"
    return repeats(events, chances, slack)


def are_permutations(outputs: list[Array]) -> str | None:
    wrong = any((np.sort(each) != np.arange(each.size)).any() for each in outputs)
    return "the values are not 0 to n - 1, once each" if wrong else None


def are_shuffled(outputs: list[Array]) -> str | None:
    """Each quarter of the places draws evenly on each quarter of the values, neighbours are in
    no order, and two calls agree in few places."""
    n = outputs[0].size
    if n < 4:
        return None
    quarter = np.arange(n) * 4 // n
    sizes = np.bincount(quarter)
    cells = joined([quarter * 4 + quarter[each.astype(np.int64) % n] for each in outputs])
    counts = np.bincount(cells, minlength=16).reshape(4, 4)
    if improbable(counts, sizes[:, None] * len(outputs), sizes / n, sizes / n).any():
        return f"some places favour some values: the counts by quarter are {counts.tolist()}"
    rises = joined([each[: n - 1 : 2] < each[1::2] for each in outputs])
    if improbable(rises.sum(), rises.size, 0.5, 0.5):
        return f"{rises.mean():.4g} of neighbouring pairs rise, wanted half"
    # k or more agreements have a probability of at most 1 / k!.
    agreed = int((outputs[0] == outputs[1]).sum())
    return f"two calls agree in {agreed} places" if agreed >= 15 else None
