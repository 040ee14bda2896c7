"""How surprising a count of failures is."""

from math import comb, sqrt

_Z = 1.96


def interval(failures: int, runs: int) -> tuple[float, float]:
    """Wilson's 95% interval for a failure rate."""
    if not runs:
        return 0, 1
    centre = failures + _Z**2 / 2
    spread = _Z * sqrt(failures * (runs - failures) / runs + _Z**2 / 4)
    return max(0, (centre - spread) / (runs + _Z**2)), min(1, (centre + spread) / (runs + _Z**2))


def at_least(failures: int, runs: int, rate: float) -> float:
    """The chance of that many failures or more, at `rate`."""
    return sum(
        comb(runs, k) * rate**k * (1 - rate) ** (runs - k) for k in range(failures, runs + 1)
    )


def all_on_one_side(failures: int, runs: int, clean_runs: int) -> float:
    """Fisher's test: the chance that `clean_runs` saw none of them, if both sides are alike."""
    return comb(runs, failures) / comb(runs + clean_runs, failures)
