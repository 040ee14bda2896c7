"""The simulated job: two test programs, each with a report, under runners of several habits."""

import random
from collections.abc import Collection
from dataclasses import dataclass, field

from benchmarks.gate.replay.history import SKIPS, TESTS, Change, Faults, History, together

START_SECONDS = 30  # Of every attempt: checkout, artifacts, imports.
PROGRAMS = {"first.xml": TESTS[:300], "second.xml": TESTS[300:]}
_LOST_WORKER_RATE = 0.003
_LEAKY = TESTS[7]


@dataclass(frozen=True)
class Runner:
    stops_early: bool = False
    ignores_lists: bool = False
    need_neighbours: Collection[str] = ()  # Each fails in any narrowed round.
    crash_rate: float = 0  # Of its second program, whatever the code.
    sometimes_skip: Collection[str] = ()  # Each in a fifth of its runs.
    lists_the_rest_as_skipped: bool = False


RUNNERS = {
    "plain": Runner(),
    "stopping": Runner(stops_early=True),
    "ignoring": Runner(ignores_lists=True),
    "ordered": Runner(need_neighbours=frozenset(TESTS[::10])),
    "crashing": Runner(crash_rate=0.003),
    "skipping": Runner(sometimes_skip=TESTS[:3], lists_the_rest_as_skipped=True),
}


@dataclass
class Execution:
    seconds: float = START_SECONDS
    exit_code: int | None = 0  # None: the worker was lost.
    # By report and test: a failure's message, `SKIPS`, or nothing for a pass.
    reports: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def failed(self) -> list[str]:
        outcomes = (each for report in self.reports.values() for each in report.items())
        return [name for name, message in outcomes if message not in ("", SKIPS)]


def execute(
    history: History,
    runner: Runner,
    dice: random.Random,
    code: Change,
    on_card: Faults,
    only: Collection[str] | None = None,
    without: Collection[str] = (),
) -> Execution:
    if runner.ignores_lists:
        only, without = None, ()
    asked = set(TESTS if only is None else only).difference(without)
    if dice.random() < _LOST_WORKER_RATE:
        return Execution((START_SECONDS + sum(map(history.seconds.__getitem__, asked))) / 2, None)
    struck = _struck(runner, dice, together(on_card, code.faults), asked, alone=only is not None)
    done = Execution()
    for path, names in PROGRAMS.items():
        report = done.reports[path] = {}
        for name in names:
            if name in asked:
                report[name] = struck.get(name, "")
                done.seconds += history.seconds[name] * (report[name] != SKIPS)
            elif runner.lists_the_rest_as_skipped:
                report[name] = SKIPS
            if runner.stops_early and report.get(name, "") not in ("", SKIPS):
                break
    done.exit_code = 23 if code.leaks and _LEAKY in asked else int(bool(done.failed))
    if code.dies or dice.random() < runner.crash_rate:
        del done.reports["second.xml"]
        done.exit_code = 1  # As `./first || rc=1; ./second || rc=1; exit $rc` gives.
    return done


def _struck(
    runner: Runner, dice: random.Random, faults: Faults, asked: Collection[str], alone: bool
) -> dict[str, str]:
    struck = {name: "it was not set up" for name in runner.need_neighbours if alone}
    for name, possible in faults.items():
        for fault in possible if name in asked else ():
            if dice.random() < fault.rate and not (fault.only_in_full_suite and alone):
                struck.setdefault(name, fault.message)
    return struck | {name: SKIPS for name in runner.sometimes_skip if dice.random() < 0.2}
