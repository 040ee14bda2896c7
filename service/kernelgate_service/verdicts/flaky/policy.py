"""When a test enters quarantine, leaves it, or is called broken."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from kernelgate_service.core.settings import QuarantineSettings
from kernelgate_service.verdicts.chance import interval
from kernelgate_service.verdicts.flaky.tracking import Outcome


class Observed(NamedTuple):
    """A test's result in the first report of one run."""

    outcome: Outcome
    change: str  # The pull request, or else the run.
    at: datetime


def reason_to_quarantine(record: Sequence[Observed], settings: QuarantineSettings) -> str | None:
    flakes = [each for each in record if each.outcome == Outcome.FLAKED]
    changes = len({each.change for each in flakes})
    low, high = interval(len(flakes), len(record))
    if changes < settings.after_flakes or low <= settings.above_rate or is_clean(record, settings):
        return None
    return (
        f"It flaked in {len(flakes)} of {len(record)} runs ({low:.1%} to {high:.1%}), "
        f"across {changes} changes."
    )


def is_clean(record: Sequence[Observed], settings: QuarantineSettings) -> bool:
    latest = record[-settings.release_after :]
    return len(latest) == settings.release_after and all_passed(latest)


def all_passed(record: Sequence[Observed]) -> bool:
    return all(each.outcome == Outcome.PASSED for each in record)


def is_broken(record: Sequence[Observed], settings: QuarantineSettings) -> bool:
    """One pull request that keeps breaking it does not count."""
    latest = record[-settings.broken_after :]
    failed = [each for each in latest if each.outcome == Outcome.FAILED]
    return len(failed) == settings.broken_after and len({each.change for each in failed}) > 1
