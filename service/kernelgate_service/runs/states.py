"""The words that describe a run, a job and an attempt."""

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


class Cause(StrEnum):
    """Why a job is in its state, where the state alone does not say."""

    FILTERED = "filtered"  # skipped: its paths or branches do not match
    LABEL = "label"  # skipped by someone
    BLOCKED = "blocked"  # cancelled: a job that it needs did not pass
    TIMED_OUT = "timed_out"  # failed
    EVIDENCE = "evidence"  # waiting for a control run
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
    CONTROL = "control"  # Started by kernelgate to gather evidence; never reported.


BRANCH_EVENTS = (Event.PUSH, Event.SCHEDULE)
PRIORITY: dict[str, int] = {
    Event.MERGE_GROUP: 40,
    Event.PULL_REQUEST: 30,
    Event.MANUAL: 30,
    Event.CONTROL: 30,
    Event.PUSH: 20,
    Event.TAG: 20,
    Event.SCHEDULE: 10,
}
IDLE_PRIORITY = 0
