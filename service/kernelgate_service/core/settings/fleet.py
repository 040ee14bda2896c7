"""`[local]`, `[fleet]` and `[broker]`."""

from typing import Annotated

from pydantic import Field

from kernelgate_service.core.settings.section import Section

# A pool's name becomes part of folder names, Redis keys and Redis key patterns.
POOL_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
# Database 0, since choosing another takes a command that a pool's user does not have.
_REDIS_URL = r"^rediss?://[^/?]+(/0?)?(\?.*)?$"


class LocalSettings(Section):
    pools: list[Annotated[str, Field(pattern=POOL_NAME)]] = ["cpu"]  # noqa: RUF012


class FleetSettings(Section):
    lease_seconds: float = Field(default=60, ge=1)
    no_worker_minutes: float = Field(default=120, gt=0)

    @property
    def heartbeat_seconds(self) -> float:
        # A cancel travels on a heartbeat, so they come sooner than the lease needs.
        return min(self.lease_seconds / 4, 5)

    @property
    def presence_seconds(self) -> float:
        return self.lease_seconds / 4


class BrokerSettings(Section):
    url: str | None = Field(default=None, pattern=_REDIS_URL)
    # The same Redis as workers reach it. Left out, they are given the address in `url`.
    worker_url: str | None = Field(default=None, pattern=_REDIS_URL)
