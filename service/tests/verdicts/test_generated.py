"""Generated pipelines, runners and changes whose truth is known, through the real verdict code.

`KERNELGATE_TEST_SEEDS=1000` tries more of them.
"""

import os
import random
from dataclasses import replace

import pytest

from service.tests.verdicts.project import (
    DISK_LINE,
    HEALTHY,
    SKIP,
    Pipeline,
    Project,
    alone,
    fails,
    flakes,
    passes,
)

SEEDS = range(int(os.environ.get("KERNELGATE_TEST_SEEDS", "18")))


def wandering(size):
    return lambda call: f"off by {size * (1 + (call.count * 7 % 5) / 10):.4g}"


def skipping(code, names):
    for program, tests in code.programs.items():
        code = code.having(program, **{name: lambda _: SKIP for name in tests if name in names})
    return code


def on_base(**tests):
    return lambda code: code.having(**tests)


def unchanged(code):
    return code


MANY = ["a4", "a5", "a6", "a7", "a8"]
# What the base must have for it, and then the change.
BREAKING = {
    "a test fails": (unchanged, on_base(a7=fails())),
    "a later program's test fails": (unchanged, lambda code: code.having("b", b2=fails())),
    "it fails only beside others": (unchanged, on_base(a9=fails(when=lambda c: not alone(c)))),
    "a neighbour's set-up breaks": (on_base(a9=fails("unset", alone)), on_base(a9=fails("unset"))),
    "a bit pattern": (on_base(a7=fails("got 0x3f800001")), on_base(a7=fails("got 0x7fc00000"))),
    "a count after a colon": (
        on_base(a7=fails("mismatched:1 of 4096")),
        on_base(a7=fails("mismatched:4096 of 4096")),
    ),
    "a wandering error": (on_base(a7=fails(wandering(0.001))), on_base(a7=fails(wandering(9e30)))),
    "the same name in another report": (
        lambda code: code.having(both=fails()).having("b", both=passes),
        lambda code: code.having("b", both=fails()),
    ),
    "lint": (unchanged, lambda code: replace(code, lint_fails=True)),
    "a leak": (unchanged, lambda code: replace(code, leaks=23)),
    "a leak with the usual exit code": (unchanged, lambda code: replace(code, leaks=1)),
    "a program dies": (unchanged, lambda code: replace(code, dies={"b": lambda _: True})),
    "many tests skip": (unchanged, lambda code: skipping(code, MANY)),
    "many tests vanish": (unchanged, on_base(**dict.fromkeys(MANY))),
    "every test skips": (
        unchanged,
        lambda code: skipping(code, [name for each in code.programs.values() for name in each]),
    ),
    "a test becomes flaky": (
        unchanged,
        on_base(a7=fails(when=lambda call: call.count in (0, 2, 4, 5, 7, 11, 12))),
    ),
    "a flaky test is added": (unchanged, on_base(a77=fails(when=lambda c: c.count % 4 == 3))),
    "it wedges the card": (unchanged, lambda code: replace(code, wedges=lambda n: n % 4 != 3)),
}
INNOCENT = {
    "the README": unchanged,
    "a test is added, which moves others to another shard": on_base(a00=passes),
    "a test that needs its neighbours is added": on_base(a99=fails("unset", alone)),
    "a test is removed": on_base(a10=None),
}
# What any commit may have, through no fault of the change.
TROUBLES = {
    "an old failure": on_base(a2=fails("old")),
    "an old failure that wanders": on_base(a3=fails(wandering(0.5))),
    "a flake": on_base(a1=flakes()),
    "a line about a full disk": lambda code: replace(code, prints=DISK_LINE),
    "a test that needs a secret": on_base(a11=fails("no key", lambda call: not call.has_secret)),
}
WORSE = {
    "a flake": on_base(a0=flakes("it lost another race")),
    "a failure": on_base(a0=fails()),
    "a line about a full disk": lambda code: replace(code, prints=DISK_LINE),
    "a lost card": lambda code: replace(code, wedges=code.wedges or (lambda n: n == 0)),
}


class Case:
    def __init__(self, seed, world, clock):
        self.dice = dice = random.Random(seed)
        self.troubles = [name for name in TROUBLES if dice.random() < 0.35]
        self.pipeline = Pipeline(
            shape=dice.choice(["steps", "chained", "summed", "masked"]),
            shards=dice.choice([1, 1, 2, 3]),
            ignores_lists=dice.random() < 0.3,
            stops_early=dice.random() < 0.25,
            lists_the_rest_as_skipped=dice.random() < 0.2,
            exit_code=dice.choice([1, 1, 8, None]),
            minutes=dice.choice([0, 0, 30]),
            secret="a test that needs a secret" in self.troubles,
        )
        self.trusted, self.has_run = dice.random() < 0.5, dice.random() < 0.6
        self.project, self.world = Project(world, clock, self.pipeline), world

    def start(self, prepare=unchanged):
        """Makes the base, after a commit on which all was well."""
        self.project.push(HEALTHY)
        self.code = prepare(HEALTHY)
        for name in self.troubles:
            self.code = TROUBLES[name](self.code)
        self.base = (self.project.push if self.has_run else self.project.commit)(self.code)

    def pull(self, change):
        return self.project.pull(self.base, change(self.code), trusted=self.trusted)

    def is_green(self, run):
        return self.world.outcome(run)[1] == "success"

    @property
    def has_old_failure(self):
        lacks_secret = self.pipeline.secret and not self.trusted
        return lacks_secret or any("old failure" in name for name in self.troubles)

    def __str__(self):
        return f"{self.pipeline}, with {self.troubles}; trusted {self.trusted}, run {self.has_run}"


def cannot_show(case, name):
    """Where the change leaves no trace in any run, or none in those that the manual promises."""
    pipeline = case.pipeline
    if "leak" in name and pipeline.shape == "masked":
        return True
    if name == "a flaky test is added":  # Its repeats do not fit in the budget.
        return pipeline.minutes and pipeline.ignores_lists
    same_exit = name == "a leak with the usual exit code" or (
        name == "lint" and pipeline.shape in ("chained", "summed")
    )
    if same_exit and case.has_old_failure:
        return pipeline.ignores_lists or pipeline.minutes
    return same_exit and "leak" in name and pipeline.minutes and "a flake" in case.troubles


def cannot_prove(case):
    """An old failure keeps something from running, and the runner cannot leave it out."""
    pipeline = case.pipeline
    hides = pipeline.stops_early or pipeline.shape in ("steps", "chained")
    return case.has_old_failure and pipeline.ignores_lists and hides


@pytest.mark.parametrize("seed", SEEDS)
def test_no_breaking_change_merges(world, clock, seed):
    name = [*BREAKING][seed % len(BREAKING)]
    cases = (Case(f"{seed} {again}", world, clock) for again in range(100))
    case = next(each for each in cases if not cannot_show(each, name))
    prepare, change = BREAKING[name]
    case.start(prepare)
    run = case.pull(change)
    assert not case.is_green(run), f"{name}: {case}"
    for how in case.dice.choices(["all-failed", "all", "all, on a moved base"], k=2):
        if how == "all-failed":
            world.rerun(run, everything_red=True)
        else:
            run = case.project.reopen(run, "moved" in how and case.project.commit(case.code))
        assert not case.is_green(run), f"{name}, after /re-run {how}: {case}"


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_an_innocent_change_merges(world, clock, seed):
    name = [*INNOCENT][seed % len(INNOCENT)]
    cases = (Case(f"innocent {seed} {again}", world, clock) for again in range(100))
    case = next(each for each in cases if not cannot_prove(each))
    case.start()
    run = case.pull(INNOCENT[name])
    # Without a run that passes, a test that is gone may have been cut off by a crash.
    unproved = case.has_old_failure and (case.pipeline.ignores_lists or case.pipeline.minutes)
    if name == "a test is removed" and unproved:
        world.approve(run)
    assert case.is_green(run), f"{name}: {case}: {world.said(run)}"


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_a_worse_result_never_turns_red_to_green(world, clock, seed):
    """The faults here strike only once, so any further round is a chance to lose them."""
    once = {
        "a crash": lambda code: replace(code, dies={"a": lambda n: n == 0}),
        "a late crash": lambda code: replace(code, dies={"b": lambda n: n == 0}),
        "skips": lambda code: skipping(code, MANY),
        "a leak": lambda code: replace(code, leaks=23),
    }
    for again in range(20):
        case = Case(f"worse {seed} {again}", world, clock)
        case.start()
        change = case.dice.choice([*once.values()])
        if not case.is_green(case.pull(change)):
            break
    else:
        pytest.fail("no change was red")
    name = [*WORSE][seed % len(WORSE)]
    run = case.pull(lambda code: WORSE[name](change(code)))
    assert not case.is_green(run), f"{name}, on {[k for k in once if once[k] is change]}: {case}"
