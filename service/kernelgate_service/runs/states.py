"""The words that describe a run, a job and an attempt, and the moves between their states."""

from enum import StrEnum


class State(StrEnum):
    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    ERRORED = "errored"


UNFINISHED = (State.WAITING, State.QUEUED, State.RUNNING)
UNSUCCESSFUL = (State.FAILED, State.ERRORED, State.CANCELLED)
RED = (State.FAILED, State.ERRORED)
CONCLUSIVE = (State.PASSED, *RED)


# Where each may go from a state. A run's state is only ever worked out from its jobs'.
JOB_MOVES: dict[str, set[State]] = {
    # It is settled from here when its build is reused, or the baseline has answered.
    State.WAITING: set(State) - {State.RUNNING},
    State.QUEUED: {State.RUNNING, State.SKIPPED, State.CANCELLED, State.ERRORED},
    State.RUNNING: set(State) - {State.RUNNING},
    # A re-run waits for its needs again, but a baseline's next round is queued at once.
    State.PASSED: {State.WAITING, State.QUEUED, State.SKIPPED},
    State.FAILED: {State.WAITING, State.QUEUED, State.SKIPPED},
    State.ERRORED: {State.WAITING, State.SKIPPED},
    State.CANCELLED: {State.WAITING, State.SKIPPED},
    State.SKIPPED: {State.WAITING, State.SKIPPED},
}
ATTEMPT_MOVES: dict[str, set[State]] = {
    State.QUEUED: {State.RUNNING, State.CANCELLED, State.ERRORED},
    State.RUNNING: {State.PASSED, State.FAILED, State.CANCELLED, State.ERRORED},
}


class IllegalMove(Exception):
    """A bug in the caller. It rolls the transaction back."""


def checked_move(what: str, moves: dict[str, set[State]], old: str | None, new: str) -> str:
    """`old` is None for a row that is being made."""
    if old is not None and new not in moves.get(old, ()):
        raise IllegalMove(f"{what} cannot go from {old} to {new}")
    return new


class Cause(StrEnum):
    """Why a job is in its state, where the state alone does not say."""

    FILTERED = "filtered"  # skipped: its paths or branches do not match
    LABEL = "label"  # skipped by someone
    BLOCKED = "blocked"  # cancelled: a job that it needs did not pass
    TIMED_OUT = "timed_out"  # failed
    EVIDENCE = "evidence"  # waiting for a baseline run
    EXPIRED = "expired"  # passed, and its artifacts have been pruned
    NO_WORKER = "no_worker"  # queued, or errored
    INPUTS = "inputs"  # waiting for its upstream inputs, or errored for want of one


class Verdict(StrEnum):
    NEW = "new"
    PRE_EXISTING = "pre-existing"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"
    UPSTREAM = "upstream"


class Event(StrEnum):
    PULL_REQUEST = "pull_request"
    MERGE_GROUP = "merge_group"
    PUSH = "push"
    SCHEDULE = "schedule"
    TAG = "tag"
    MANUAL = "manual"
    # Started by kernelgate to gather evidence; never reported. The value is stored, and public.
    BASELINE = "control"


BRANCH_EVENTS = (Event.PUSH, Event.SCHEDULE)
PRIORITY: dict[str, int] = {
    Event.MERGE_GROUP: 40,
    Event.PULL_REQUEST: 30,
    Event.MANUAL: 30,
    Event.BASELINE: 30,
    Event.PUSH: 20,
    Event.TAG: 20,
    Event.SCHEDULE: 10,
}
IDLE_PRIORITY = 0
