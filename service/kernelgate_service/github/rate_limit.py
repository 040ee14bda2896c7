"""Spending GitHub's hourly requests so that those which matter most never run out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from kernelgate_service.github.outbox import Urgency

_HOUR = 3600
# Progress needs this share of the limit left, at the start of the hour and at its end.
_PROGRESS_FROM, _PROGRESS_TO = 0.9, 0.1
_MARGIN = 2  # For reads, and for a busier rest of the hour.


@dataclass(frozen=True)
class RateLimitBudget:
    remaining: int = 0
    limit: int = 0
    renewed_at: float = 0  # A Unix time.

    @classmethod
    def read(cls, headers: Mapping[str, str]) -> Self:
        try:
            return cls(*(int(headers[f"x-ratelimit-{n}"]) for n in ("remaining", "limit", "reset")))
        except (KeyError, ValueError):  # An Enterprise Server may have no limit.
            return cls()

    def affords(self, now: float, urgent_an_hour: float) -> Urgency:
        """The least urgent write that leaves enough for the rest of the hour."""
        to_go = min((self.renewed_at - now) / _HOUR, 1)
        if to_go <= 0:
            return Urgency.PROGRESS
        if self.remaining < _MARGIN * urgent_an_hour * to_go:
            return Urgency.COURTESY
        share = _PROGRESS_TO + (_PROGRESS_FROM - _PROGRESS_TO) * to_go
        return Urgency.PROGRESS if self.remaining >= share * self.limit else Urgency.ROUTINE
