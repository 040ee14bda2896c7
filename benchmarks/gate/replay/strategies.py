"""Ways of gating a change. Each meets the same first attempt: the same card and the same luck."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from io import BytesIO
from itertools import count, starmap
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from benchmarks.gate.replay.branch import Branch
from benchmarks.gate.replay.history import (
    BUILD_SECONDS,
    CARDS,
    HOSTS,
    INTERMITTENT,
    SKIPS,
    Change,
    History,
)
from benchmarks.gate.replay.runners import Runner, execute
from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.settings import Settings
from kernelgate_service.pipelines.planning import job_with_needs
from kernelgate_service.results.junit import read_junit
from kernelgate_service.results.storing import pack
from kernelgate_service.runs import attempts, lifecycle
from kernelgate_service.runs.fleet import pools, workers
from kernelgate_service.runs.states import IDLE_PRIORITY, UNFINISHED, Event, State
from kernelgate_service.runs.tables import Attempt, Run
from kernelgate_service.tables import METADATA
from kernelgate_service.verdicts import judging_task
from kernelgate_service.verdicts.bisection.probing import advance_searches
from kernelgate_service.verdicts.bisection.tables import Bisection
from kernelgate_service.verdicts.flaky.review import review
from kernelgate_service.verdicts.judging import Reports, excluded_tests, judge, lists_its_tests
from kernelgate_workers.protocol.messages import Device, Finish, Presence

_REPOSITORY = "sim/chip"
_REVIEW_EVERY = timedelta(days=1)


@dataclass
class Outcome:
    green: bool = False
    added_seconds: float = 0  # Device time past the change's own build and first attempt.
    build_seconds: float = 0  # The part of that which rebuilt a base.
    repeat_seconds: float = 0  # The part which repeated tests that the change edits.
    search_seconds: float = 0  # On idle workers, and not part of `added_seconds`.
    met_its_fault: bool = False  # The first attempt showed a failure that the change brought.
    detail: str = ""


def _dice(history: History, change: Change, attempt: int) -> random.Random:
    return random.Random(f"{history.seed} {change.commit} {attempt}")


def retrying(history: History, runner: Runner, change: Change, retries: int) -> Outcome:
    outcome = Outcome()
    for attempt in range(1 + retries):
        dice = _dice(history, change, attempt)
        done = execute(history, runner, dice, change, change.bad_cards.get(dice.choice(CARDS), {}))
        outcome.added_seconds += done.seconds * bool(attempt)
        outcome.met_its_fault |= not attempt and any(name in change.brought for name in done.failed)
        if done.exit_code == 0:
            outcome.green = True
            break
    return outcome


class Kernelgate:
    """The service with its default settings. Only the workers and the clock are simulated."""

    def __init__(
        self, history: History, runner: Runner, home: Path, origin: Path, database_url: str | None
    ) -> None:
        self._history, self._runner, self.branch = history, runner, Branch(history.commits)
        self._now = self._reviewed = datetime(2030, 1, 1, tzinfo=UTC)
        clock.now = lambda: self._now
        chosen = {"fleet": {"lease_seconds": 10**9}, "database": {"url": database_url}}
        self.service = Service(home, Settings.model_validate(chosen))
        mirror = self.service.mirror(_REPOSITORY)
        mirror.fetch(str(origin), ["main:main"])
        self._jobs = job_with_needs(mirror, history.commits[0], "tests")
        METADATA.create_all(self.service.database.engine)
        with self.service.database.write() as session:
            pools.add_pool(session, "chip")
            self._token, _ = pools.create_token(session, "replay", ["chip"])
        self._usable: set[str] = set()

    def gate(self, change: Change) -> Outcome:
        self.branch.add(change)
        run_id, outcome = self._start(change), Outcome()
        self._work_until_idle(change, outcome)
        with self.service.database.read() as session:
            run = session.get_one(Run, run_id)
            if run.state in UNFINISHED:
                raise RuntimeError(f"run {run_id} never ended")
            outcome.green = lifecycle.conclusion(run) == "success"
            outcome.detail = " ".join([run.jobs[-1].detail, *(c["text"] for c in run.conditions)])
            search = session.get(Bisection, run.jobs[-1].id)
        if search and search.culprit:
            self.branch.blame(search.culprit, search.test)
        if search:
            outcome.detail += f" {search.text}"
        if outcome.green and change.truth in INTERMITTENT:
            self.branch.merge(change)
        if self._now - self._reviewed > _REVIEW_EVERY:
            self._reviewed = self._now
            review(self.service.database, self.service.settings.verdicts, _REPOSITORY)
        return outcome

    def _work_until_idle(self, change: Change, outcome: Outcome) -> None:
        for number in count():
            while not self._work(change, number, outcome):
                searching = not change.base and advance_searches(self.service, _REPOSITORY)
                due = judging_task.due_runs(self.service.database)
                if not (any(judging_task.judge_run(self.service, run) for run in due) or searching):
                    return

    def _start(self, change: Change) -> int:
        run = Run(
            repository=_REPOSITORY,
            event=Event.PULL_REQUEST if change.base else Event.PUSH,
            pr_number=change.number,
            author=f"author{(change.number or 0) % 40}",
            branch="main",
            sha=change.commit,
            commit=change.commit,
            base_sha=change.base and change.base.commit,
        )
        with self.service.database.write() as session:
            if len(self._usable) < len(CARDS):  # A card that was taken out comes back in time.
                for host, cards in HOSTS.items():
                    presence = Presence(worker=host, devices=[Device(id=card) for card in cards])
                    workers.note_presence(
                        session, self._token, presence, self.service.settings.fleet
                    )
                self._usable = workers.usable_devices(session)["chip"]
            # Every strategy builds the change once, so that build is left out.
            return lifecycle.start_run(session, run, self._jobs, reused={"build": 1}).id

    def _work(self, change: Change, number: int, outcome: Outcome) -> bool:
        with self.service.database.write() as session:
            attempt = session.scalar(select(Attempt).filter_by(state=State.QUEUED).limit(1))
            if attempt is None:
                return False
            dice = _dice(self._history, change, number)
            attempt.device = self._card(dice, attempt)
            lifecycle.begin(session, attempt)
            ending, reports, seconds = Finish(outcome="passed"), Reports(), float(BUILD_SECONDS)
            if attempt.job.name != "build":
                ending, reports, seconds = self._test(session, attempt, change, dice)
            if attempt.priority == IDLE_PRIORITY:
                outcome.search_seconds += seconds
            elif number:
                outcome.added_seconds += seconds
                outcome.build_seconds += seconds * (attempt.job.name == "build")
                only = attempt.only_tests
                outcome.repeat_seconds += seconds * bool(only and {*only} <= {*change.edits})
            self._now += timedelta(seconds=seconds)
            attempts.close(attempt, ending)
            judge(self.service, session, attempt, reports)
            if attempt.job.attempt > 1 or attempt.round:
                self._usable = workers.usable_devices(session)["chip"]
        return True

    def _test(
        self, session: Session, attempt: Attempt, change: Change, dice: random.Random
    ) -> tuple[Finish, Reports, float]:
        code = self.branch.code[attempt.job.run.sha]
        on_card = change.bad_cards.get(attempt.device or "", {})
        lists = attempt.only_tests, excluded_tests(session, attempt)
        done = execute(self._history, self._runner, dice, code, on_card, *lists)
        if done.exit_code is None:
            lost = Finish(outcome="infrastructure", message="The worker stopped answering.")
            return lost, Reports(), done.seconds
        ending = Finish(outcome="failed" if done.exit_code else "passed", exit_code=done.exit_code)
        files = ((path, _junit(self._history, each)) for path, each in done.reports.items())
        edits = list(code.edits) if code.base and lists_its_tests(attempt) else None
        return ending, Reports(pack(read_junit(files)), changed=edits), done.seconds

    def _card(self, dice: random.Random, attempt: Attempt) -> str:
        card = dice.choice(CARDS)
        if attempt.require_device in self._usable:
            return str(attempt.require_device)
        avoided = (attempt.avoid_device or "").partition("/")[0]
        allowed = sorted(each for each in self._usable if each.partition("/")[0] != avoided)
        return card if card in allowed else dice.choice(allowed)


def _junit(history: History, report: dict[str, str]) -> BytesIO:
    def case(name: str, outcome: str) -> str:
        inside = outcome and f'<failure message="{name}: {outcome}"/>'
        start = f'<testcase name="{name}" time="{history.seconds[name]:.2f}">'
        return f"{start}{'<skipped/>' if outcome == SKIPS else inside}</testcase>"

    return BytesIO(f"<testsuite>{''.join(starmap(case, report.items()))}</testsuite>".encode())
