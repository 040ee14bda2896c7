"""Ways of gating a change. Each meets the same first attempt: the same card and the same luck."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from benchmarks.gate.replay.history import (
    BUILD_SECONDS,
    CARDS,
    HOSTS,
    TESTS,
    Change,
    Faults,
    History,
)
from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.settings import Settings
from kernelgate_service.results.cases import Case, Detail, Parsed
from kernelgate_service.results.signatures import fingerprints
from kernelgate_service.results.storing import pack
from kernelgate_service.runs import attempts, lifecycle
from kernelgate_service.runs.fleet import pools, workers
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.states import UNFINISHED, Event, State
from kernelgate_service.runs.tables import Attempt, Run
from kernelgate_service.tables import METADATA
from kernelgate_service.verdicts import inquiries, judging
from kernelgate_service.verdicts.flaky.review import review
from kernelgate_workers.protocol.messages import Device, Finish, Presence

_JOBS = [
    PlannedJob(name="build", pool="chip", run="make"),
    PlannedJob(name="tests", pool="chip", run="pytest", needs=["build"], junit=["out.xml"]),
]
_PASSED = Case("passed")
_REVIEW_EVERY = timedelta(days=1)


@dataclass
class Outcome:
    green: bool = False
    added_seconds: float = 0  # Device time past the change's own build and first attempt.
    build_seconds: float = 0  # The part of that which rebuilt a base.
    met_its_fault: bool = False  # The first attempt showed a failure that the change brought.
    detail: str = ""


def _dice(history: History, change: Change, attempt: int) -> random.Random:
    return random.Random(f"{history.seed} {change.commit} {attempt}")


def retrying(history: History, change: Change, retries: int) -> Outcome:
    outcome = Outcome()
    for attempt in range(1 + retries):
        dice = _dice(history, change, attempt)
        on_card = change.bad_cards.get(dice.choice(CARDS), {})
        failures, seconds = history.execute(dice, change.faults, on_card, None)
        outcome.added_seconds += seconds * bool(attempt)
        if attempt == 0 and failures and change.base:
            changed = (change.faults.get(name) != change.base.faults.get(name) for name in failures)
            outcome.met_its_fault = any(changed)
        if failures == {}:
            outcome.green = True
            break
    return outcome


class Kernelgate:
    """The service with its default settings. Only the workers and the clock are simulated."""

    def __init__(self, history: History, home: Path, database_url: str | None) -> None:
        self._history = history
        self._now = self._reviewed = datetime(2030, 1, 1, tzinfo=UTC)
        clock.now = lambda: self._now
        # Bisection needs git, and uses only idle workers.
        chosen = {"verdicts": {"bisect": False}, "fleet": {"lease_seconds": 10**9}}
        settings = Settings.model_validate(chosen | {"database": {"url": database_url}})
        self.service = Service(home, settings)
        METADATA.create_all(self.service.database.engine)
        with self.service.database.write() as session:
            pools.add_pool(session, "chip")
            self._token, _ = pools.create_token(session, "replay", ["chip"])
        self._usable: set[str] = set()

    def gate(self, change: Change) -> Outcome:
        run_id, outcome = self._start(change), Outcome()
        for number in range(1000):
            with self.service.database.write() as session:
                attempt = session.scalar(select(Attempt).filter_by(state=State.QUEUED).limit(1))
                if attempt:
                    self._work(session, attempt, change, number, outcome)
                run = session.get_one(Run, run_id)
                if run.state not in UNFINISHED:
                    outcome.green = lifecycle.conclusion(run) == "success"
                    outcome.detail = run.jobs[-1].detail
                    break
                waiting = run.jobs[-1].state == State.WAITING
            while waiting and inquiries.pursue(self.service):
                pass
        else:
            raise RuntimeError(f"run {run_id} never ended")
        if self._now - self._reviewed > _REVIEW_EVERY:
            self._reviewed = self._now
            review(self.service.database, self.service.settings.verdicts, "sim/chip")
        return outcome

    def _start(self, change: Change) -> int:
        run = Run(
            repository="sim/chip",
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
            return lifecycle.start_run(session, run, _JOBS, reused={"build": 1}).id

    def _work(
        self, session: Session, attempt: Attempt, change: Change, number: int, outcome: Outcome
    ) -> None:
        dice = _dice(self._history, change, number)
        attempt.device = card = self._card(dice, attempt)
        lifecycle.begin(session, attempt)
        reports = judging.Reports()
        if attempt.job.name == "build":
            ending, seconds = Finish(outcome="passed"), float(BUILD_SECONDS)
            outcome.build_seconds += seconds
        else:
            code = change.base if change.base and attempt.job.run.sha != change.commit else change
            on_card: Faults = change.bad_cards.get(card, {})
            failures, seconds = self._history.execute(
                dice, code.faults, on_card, attempt.only_tests
            )
            ending = Finish(outcome="infrastructure", message="The worker stopped answering.")
            if failures is not None:
                ending = Finish(
                    outcome="failed" if failures else "passed", exit_code=bool(failures)
                )
                reports = judging.Reports(pack(_parsed(attempt.only_tests or TESTS, failures)))
        outcome.added_seconds += seconds * bool(number)
        self._now += timedelta(seconds=seconds)
        attempts.close(attempt, ending)
        judging.judge(self.service, session, attempt, reports)
        if attempt.job.attempt > 1 or attempt.round:
            self._usable = workers.usable_devices(session)["chip"]

    def _card(self, dice: random.Random, attempt: Attempt) -> str:
        card = dice.choice(CARDS)
        if attempt.require_device in self._usable:
            return str(attempt.require_device)
        avoided = (attempt.avoid_device or "").partition("/")[0]
        allowed = sorted(each for each in self._usable if each.partition("/")[0] != avoided)
        return card if card in allowed else dice.choice(allowed)


def _parsed(names: Sequence[str], failures: dict[str, str]) -> Parsed:
    cases = dict.fromkeys(names, _PASSED)
    for name, message in failures.items():
        exact, loose = fingerprints("failure", message)
        cases[name] = Case("failed", detail=Detail(message, exact=exact, loose=loose))
    return Parsed(cases)
