"""The simulated project: its tests, cards and commits, and what is really wrong with each."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

TESTS = [f"test_{number:03}" for number in range(400)]
HOSTS = {f"host{host}": [str(card) for card in range(4)] for host in range(4)}
CARDS = [f"{host}/{card}" for host, cards in HOSTS.items() for card in cards]
BUILD_SECONDS = 15 * 60
SUITE_SECONDS = 30 * 60
PULLS_A_COMMIT = 5
SKIPS = "skips"  # In place of a failure's message.

INNOCENT = "innocent"
DETERMINISTIC = {
    "plain": 0.04,
    "mass": 0.005,
    "in a flaky test, with the flake's message": 0.015,
    "in an already broken test": 0.1,  # Of the pull requests whose base has one.
    "only in the full suite": 0.01,
}
# These too are deterministic, but fail no test that did not fail before in some round.
QUIET = {
    "a program dies before its report": 0.005,
    "twenty tests skip": 0.005,
    "a leak sets the exit code": 0.005,
    "a neighbour's set-up breaks": 0.005,
}
INTERMITTENT = {"intermittent": 0.015, "intermittent, in a flaky test": 0.005}

_FLAKES = 12  # At any time. Their rates are spread evenly, on a log scale, from 0.1% to 30%.
_FLAKE_LIFE = 1500  # Pull requests, on average, until it is fixed and another appears.
_COMMITS_WITH_A_RUN = 0.7
_BREAK_RATE = 0.02  # For each commit.
_BAD_CARD_RATE = 1 / 300  # For each pull request.
_BAD_CARD_LIFE = 100
_PULLS_THAT_EDIT_TESTS = 0.5
_INTERMITTENT_IN_AN_EDITED_TEST = 1 / 3


@dataclass(frozen=True)
class Fault:
    message: str
    rate: float = 1
    only_in_full_suite: bool = False


Faults = dict[str, tuple[Fault, ...]]


@dataclass(frozen=True)
class Change:
    """A run to make: of a commit on the branch, or of a pull request."""

    commit: str
    faults: Faults
    bad_cards: dict[str, Faults]
    number: int | None = None
    base: "Change | None" = None
    truth: str = INNOCENT
    brought: Faults = field(default_factory=dict)
    edits: Sequence[str] = ()  # The tests in its diff.
    dies: bool = False
    leaks: bool = False


@dataclass
class History:
    seed: int
    pulls: int
    commits: Sequence[str]  # Of the branch.
    seconds: dict[str, float] = field(init=False)

    def __post_init__(self) -> None:
        dice = random.Random(f"lengths {self.seed}")
        weights = [dice.lognormvariate(0, 1) for _ in TESTS]
        self.seconds = {
            t: SUITE_SECONDS * w / sum(weights) for t, w in zip(TESTS, weights, strict=True)
        }

    def changes(self) -> Iterator[Change]:
        dice, commits = random.Random(self.seed), iter(self.commits)
        flakes = [_flake(dice, slot) for slot in range(_FLAKES)]
        breaks: list[tuple[int, Faults]] = []
        cards: dict[str, tuple[int, Faults]] = {}
        base = Change("", {}, {})
        for number in range(1, self.pulls + 1):
            if dice.random() < _BAD_CARD_RATE:
                # Some fail their share of the tests every time, and some only now and then.
                fault = Fault("the result is corrupt", dice.choice([1, 0.5]))
                failing = dict.fromkeys(dice.sample(TESTS, dice.choice([2, 10, 40])), (fault,))
                cards[dice.choice(CARDS)] = (number + _BAD_CARD_LIFE, failing)
            bad_cards = {card: faults for card, (until, faults) in cards.items() if until > number}
            if number % PULLS_A_COMMIT == 1:
                fixed = PULLS_A_COMMIT / _FLAKE_LIFE
                flakes = [
                    _flake(dice, n) if dice.random() < fixed else f for n, f in enumerate(flakes)
                ]
                breaks = [(until, faults) for until, faults in breaks if until > number]
                if dice.random() < _BREAK_RATE:
                    tests = dice.sample(TESTS, dice.choice([1, 1, 2, 3, 60]))
                    until = number + PULLS_A_COMMIT * dice.randint(1, 6)
                    breaks.append((until, dict.fromkeys(tests, (Fault("the branch is broken"),))))
                faults = together(*(faults for _, faults in breaks), *flakes)
                dice.getrandbits(160)  # So that a seed gives the history that it always has.
                base = Change(next(commits), faults, bad_cards)
                if dice.random() < _COMMITS_WITH_A_RUN:
                    yield base
            broken = [name for _, faults in breaks for name in faults]
            truth, brought = _regression(dice, together(*flakes), broken)
            commit = f"{dice.getrandbits(160):040x}"
            change = _in_detail(Change(commit, {}, bad_cards, number, base, truth, brought))
            yield replace(change, faults=together(change.brought, base.faults))


def _in_detail(change: Change) -> Change:
    dice = random.Random(change.commit)
    edits = dice.sample(TESTS, dice.randint(1, 5) * (dice.random() < _PULLS_THAT_EDIT_TESTS))
    if change.truth in INTERMITTENT and dice.random() < _INTERMITTENT_IN_AN_EDITED_TEST:
        edits = sorted({*edits, *change.brought})
    if change.truth != INNOCENT:
        return replace(change, edits=edits)
    truth = dice.choices([*QUIET, INNOCENT], [*QUIET.values(), 1 - sum(QUIET.values())])[0]
    brought: Faults = {}
    if "skip" in truth:
        brought = dict.fromkeys(dice.sample(TESTS, 20), (Fault(SKIPS),))
    elif "set-up" in truth:
        brought = {dice.choice(TESTS[::10]): (Fault("it was not set up"),)}
    dies, leaks = "dies" in truth, "leak" in truth
    return replace(change, truth=truth, brought=brought, edits=edits, dies=dies, leaks=leaks)


def _flake(dice: random.Random, slot: int) -> Faults:
    rate = 0.001 * 300 ** (slot / (_FLAKES - 1))
    return {dice.choice(TESTS): (Fault("it lost a race", rate, dice.random() < 0.25),)}


def _regression(dice: random.Random, flakes: Faults, broken: list[str]) -> tuple[str, Faults]:
    shares = {**DETERMINISTIC, **INTERMITTENT}
    shares["in an already broken test"] *= bool(broken)
    truth = dice.choices([*shares, INNOCENT], [*shares.values(), 1 - sum(shares.values())])[0]
    fault, tests = Fault("the change broke it"), dice.sample(TESTS, dice.randint(1, 3))
    sometimes = dice.uniform(0.1, 0.6)
    if truth == "mass":
        tests = dice.sample(TESTS, 150)
    elif truth == "in an already broken test":
        tests = [dice.choice(broken)]
    elif truth == "only in the full suite":
        fault = replace(fault, only_in_full_suite=True)
    elif truth == "intermittent":
        fault, tests = replace(fault, rate=sometimes), tests[:1]
    elif "flaky" in truth:
        tests = [dice.choice(sorted(flakes))]
        fault = Fault(flakes[tests[0]][0].message, sometimes if truth in INTERMITTENT else 1)
    return truth, {} if truth == INNOCENT else dict.fromkeys(tests, (fault,))


def together(*layers: Faults) -> Faults:
    """Where several faults strike one test, the earliest layer's message is the one shown."""
    merged: Faults = {}
    for layer in layers:
        for name, faults in layer.items():
            merged[name] = merged.get(name, ()) + faults
    return merged
