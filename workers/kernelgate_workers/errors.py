"""The ways in which a worker, or one of its attempts, ends early."""

from kernelgate_workers.protocol.messages import Outcome


class WorkerError(Exception):
    """The worker cannot go on. The message tells its operator why."""


class EndedEarly(Exception):
    """An attempt ended without its command's exit code."""

    outcome: Outcome


class JobFailure(EndedEarly):
    """The fault lies with the commit or its pipeline."""

    outcome = "failed"


class Infrastructure(EndedEarly):
    """The fault lies with this machine or the service, so the job is tried again."""

    outcome = "infrastructure"


class TimedOut(EndedEarly):
    outcome = "timed_out"


class Cancelled(EndedEarly):
    outcome = "cancelled"


class LeaseLost(Exception):
    """The attempt is no longer this worker's, and nothing more is accepted for it."""
