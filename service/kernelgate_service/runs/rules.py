"""What green means, as pure functions."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, Protocol

from kernelgate_service.runs.states import UNFINISHED, UNSUCCESSFUL, State, Verdict
from kernelgate_service.runs.tables import Job

Conclusion = Literal["pending", "success", "failure"]


class JobFacts(Protocol):
    """A job's row, or the API's view of one."""

    state: str
    verdict: str | None
    required: bool
    excused: bool


def went_wrong(job: JobFacts) -> bool:
    """Only a failure can be excused: never an error or a cancellation."""
    return job.state in UNSUCCESSFUL and not (job.excused and job.state == State.FAILED)


def branch_state(job: JobFacts) -> str:
    """A branch has no base to blame, so there only a flake is excused."""
    return State.PASSED if job.excused and job.verdict == Verdict.FLAKY else job.state


def run_state(jobs: Sequence[JobFacts], *, problem: bool, held: bool, cancelled: bool) -> State:
    if problem:
        return State.FAILED
    states = {job.state for job in jobs}
    if states.intersection(UNFINISHED):
        started = {State.RUNNING, State.PASSED, State.FAILED, State.ERRORED}
        if State.RUNNING in states or (State.QUEUED in states and states & started):
            return State.RUNNING
        return State.QUEUED if State.QUEUED in states else State.WAITING
    if cancelled:
        return State.CANCELLED
    if held:
        return State.WAITING
    wrong = {job.state for job in jobs if job.required and went_wrong(job)}
    if wrong == {State.CANCELLED} and any(job.state == State.FAILED for job in jobs):
        return State.FAILED  # Blocked by an advisory job's failure.
    return next((state for state in UNSUCCESSFUL if state in wrong), State.PASSED)


def conclusion(
    jobs: Sequence[JobFacts], *, problem: bool, held: bool, conditions: Iterable[bool | None] = ()
) -> Conclusion:
    """The summary check. Never neutral or skipped, since GitHub lets those merge."""
    required = [job for job in jobs if job.required]
    met = set(conditions)
    if problem or False in met or any(map(went_wrong, required)):
        return "failure"
    if held or None in met or any(job.state in UNFINISHED for job in required):
        return "pending"
    return "success"


def refused_skips(
    jobs: Sequence[Job], wanted: Collection[str], filtered: Collection[str] = ()
) -> dict[str, str]:
    """The jobs that run though someone asked to skip them, each with the reason."""
    refused = {j.name: "it is unskippable" for j in jobs if j.name in wanted and not j.skippable}
    by_name = {job.name: job for job in jobs}
    running = [
        job
        for job in jobs
        if job.name not in filtered and (job.name not in wanted or job.name in refused)
    ]
    for job in running:  # Grows as needs are pulled back in.
        for need in job.needs:
            if need in wanted and need not in refused:
                refused[need] = f"{job.name} needs it"
                running.append(by_name[need])
    return refused
