"""Spending GitHub's hourly requests so that those which matter most never run out."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from kernelgate_service.github.outbox import Urgency

_HOUR = 3600
_SLACK_SECONDS = 2  # A request is counted here before it arrives there.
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


class Creations:
    """Requests that created content, which GitHub limits by the minute and the hour unannounced."""

    def __init__(self, a_minute: int, an_hour: int) -> None:
        self._limits = {60: a_minute, _HOUR: an_hour}
        self._times: list[float] = []

    def note(self, now: float) -> None:
        del self._times[: bisect_right(self._times, now - _HOUR)]
        self._times.append(now)

    def allowed_from(self, share: float = 1) -> float:
        """When one more fits within that share of both limits."""
        times = [0.0]
        for seconds, limit in self._limits.items():
            if (most := max(int(limit * share), 1)) <= len(self._times):
                times.append(self._times[-most] + seconds + _SLACK_SECONDS)
        return max(times)
