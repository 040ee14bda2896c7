"""Which commit to try next. Every answer is worked out afresh from all the probes so far, so a
flake that misled the search is undone when the two commits at its end are checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

_PASSES_AT_THE_END = 2


class Probe(StrEnum):
    PASSED = "p"
    FAILED = "f"
    UNTESTABLE = "u"  # It does not build, or gives no report.


@dataclass(frozen=True)
class Try:
    commit: str


@dataclass(frozen=True)
class Found:
    """The first bad commit is one of `suspects`. With none, no commit is to blame."""

    suspects: Sequence[str]
    reproducible: bool = True


def step(
    commits: Sequence[str], probes: Mapping[str, str], streak: int, good_first: bool = False
) -> Try | Found:
    """`commits` run from the last good one to the bad one. One pass makes a commit good; only
    `streak` failures without a pass make it bad."""

    def count(place: int, probe: Probe) -> int:
        return probes.get(commits[place], "").count(probe)

    def untestable(place: int) -> bool:
        return count(place, Probe.UNTESTABLE) >= 2

    def wanting(place: int, probe: Probe, times: int) -> bool:
        return count(place, probe) < times and not untestable(place)

    places = range(len(commits))
    passing = [place for place in places if count(place, Probe.PASSED)]
    good = max(passing, default=0)
    if passing and good == len(commits) - 1:
        return Found([], reproducible=False)
    if not passing and count(0, Probe.FAILED) > streak:
        return Found([])
    if good_first and not passing and not untestable(0):
        return Try(commits[0])
    bad = next((p for p in places[good + 1 :] if count(p, Probe.FAILED) >= streak), places[-1])
    if open_places := [place for place in range(good + 1, bad) if not untestable(place)]:
        return Try(commits[open_places[len(open_places) // 2]])
    if wanting(good, Probe.PASSED, _PASSES_AT_THE_END):
        # A commit that has passed but now keeps failing is as likely to hold the fault.
        if passing and count(good, Probe.FAILED) > 2 * streak:
            return step(commits, {**probes, commits[good]: Probe.FAILED * 3 * streak}, streak)
        return Try(commits[good])
    if wanting(bad, Probe.FAILED, streak + 1):
        return Try(commits[bad])
    return Found(commits[good + 1 : bad + 1])
