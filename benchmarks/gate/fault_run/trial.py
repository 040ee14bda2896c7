"""One fault run, from an empty folder to its audit."""

import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gate.fault_run import audit
from benchmarks.gate.fault_run.faults import Faults
from benchmarks.gate.fault_run.fleet import Fleet
from benchmarks.gate.fault_run.workload import Workload


@dataclass(frozen=True)
class Size:
    pull_requests: int
    jobs_each: int
    rounds: int  # Each has every kind of fault once.
    copies: int  # Of the scheduler, and of each pool's worker.
    lease_seconds: float


_MAX_BACKLOG = 30
_STALLED_SECONDS = 180
FULL = Size(pull_requests=50, jobs_each=20, rounds=3, copies=2, lease_seconds=15)
SHORT = Size(pull_requests=14, jobs_each=3, rounds=1, copies=1, lease_seconds=3)


def run(folder: Path, size: Size, seed: int, say: Callable[[str], object] = print) -> list[str]:
    """Returns the violations. The seed fixes the faults' order and victims, not their timing."""
    chance, started = random.Random(seed), time.monotonic()
    with Fleet(folder, size.lease_seconds, size.copies) as fleet:
        workload = Workload(fleet, size.jobs_each, chance)
        fleet.start(workload.files())
        fleet.query(audit.WITNESS)
        faults = Faults(fleet, workload, chance)
        kinds = faults.every_kind()
        schedule = [f for _ in range(size.rounds) for f in chance.sample(kinds, len(kinds))]
        for number, fault in enumerate(schedule, 1):
            workload.batch = size.pull_requests * number // len(schedule) - len(workload.pulls)
            say(f"{time.monotonic() - started:4.0f} s  {fault.__name__.replace('_', ' ')}")
            fault()
            # Otherwise the faults would be over while most jobs were still in the queue.
            _await(fleet, lambda: _backlog(fleet, workload) <= _MAX_BACKLOG, "a shorter queue")
        problems = []
        try:
            _await(fleet, lambda: audit.is_settled(fleet, workload), "every run to end")
        except TimeoutError as error:
            problems.append(str(error))
        problems += audit.violations(fleet, workload, faults)
        say(f"{time.monotonic() - started:4.0f} s  {len(schedule)} faults, seed {seed}")
        say(_totals(fleet, faults))
        if not audit.notices_a_lost_result(fleet, workload, faults):
            problems.append("the audit did not notice a result that was deleted")
    return problems


def _await(fleet: Fleet, done: Callable[[], bool], what: str) -> None:
    """Waits for as long as things keep ending, so that a slow machine is no failure."""
    seen, since = None, time.monotonic()
    while not done():
        if (endings := fleet.query("SELECT count(*) FROM endings")) != seen:
            seen, since = endings, time.monotonic()
        elif time.monotonic() - since > _STALLED_SECONDS:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.5)


def _backlog(fleet: Fleet, workload: Workload) -> int:
    [(ended,)] = fleet.query("SELECT count(*) FROM endings WHERE what = 'jobs'")
    return len(workload.pulls) * len(workload.names) - int(ended)


def _totals(fleet: Fleet, faults: Faults) -> str:
    jobs = "SELECT jobs.state FROM jobs JOIN runs ON runs.id = run_id WHERE event = 'pull_request'"
    states = Counter(state for (state,) in fleet.query(jobs))
    lost = """
        SELECT regexp_replace(message, ' worker-[0-9]+', ''), count(*) FROM attempts
        WHERE outcome = 'infrastructure' GROUP BY 1 ORDER BY 2 DESC
    """
    return "\n".join(
        [
            f"{states.total()} jobs: {', '.join(f'{n} {state}' for state, n in states.items())}",
            f"{fleet.query('SELECT count(*) FROM attempts')[0][0]} attempts, of which retried:",
            *(f"{count:6}  {why}" for why, count in fleet.query(lost)),
            f"{len(faults.finished_in_outage)} seen to finish while the service was down",
            f"{len(faults.fenced)} held by a paused worker past their lease",
        ]
    )
