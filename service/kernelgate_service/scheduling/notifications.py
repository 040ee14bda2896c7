"""Notifying a pool's workers that it has work, through a queue that only they can use."""

import logging
import time
from typing import Any
from urllib.parse import quote, urlsplit

import redis
from sqlalchemy import bindparam, func, select

from kernelgate_service.context import Service
from kernelgate_service.core.database.base import table_of
from kernelgate_service.runs.fleet.pools import digest
from kernelgate_service.runs.fleet.tables import Pool, Token
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt
from kernelgate_workers.protocol import broker
from kernelgate_workers.protocol.messages import BrokerAccess

_log = logging.getLogger(__name__)
_REPEAT_SECONDS = 2
_POOLS = select(table_of(Pool)).where(Pool.name.in_(bindparam("names")))
_QUEUES = (
    select(Attempt.pool, func.count(), func.max(Attempt.id))
    .where(Attempt.state == State.QUEUED)
    .group_by(Attempt.pool)
)


def worker_access(service: Service, token: Token, pools: list[str]) -> dict[str, BrokerAccess]:
    settings = service.settings.broker
    if settings.url is None:
        # The embedded broker is a folder, which only this machine's workers can see.
        return dict.fromkeys(pools, _own_access(service)) if token.local else {}
    address = urlsplit(settings.url if token.local else settings.worker_url or settings.url)
    host = address.netloc.rpartition("@")[2]
    return {
        pool.name: BrokerAccess(
            url=f"{address.scheme}://{_redis_user(pool)}:{pool.broker_password}@{host}/0"
        )
        for pool in service.database.execute(_POOLS, {"names": pools})
    }


def _own_access(service: Service) -> BrokerAccess:
    folder = f"filesystem://{quote(str(service.home / 'broker'))}"
    return BrokerAccess(url=service.settings.broker.url or folder)


def _redis_user(pool: Pool) -> str:
    return f"kernelgate-{pool.name}"


class Notifier:
    """Notifies once for each attempt newly queued, and again now and then while work waits."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._newest: dict[str, int] = {}
        self._sent_at: dict[str, float] = {}
        self._reachable = True

    def notify(self) -> None:
        queues = self._service.database.execute(_QUEUES, {})
        try:
            for pool, count, newest in queues:
                self._notify_pool(pool, count, newest)
        except broker.BrokerUnreachable as error:
            if self._reachable:
                _log.warning("the broker is down, so workers wait on the claim route: %s", error)
            self._reachable = False

    def _notify_pool(self, pool: str, count: int, newest: int) -> None:
        due = time.monotonic() - self._sent_at.get(pool, 0) >= _REPEAT_SECONDS
        wanted = count if due else min(count, newest - self._newest.get(pool, 0))
        if wanted > 0:
            broker.notify(_own_access(self._service), pool, wanted)
            self._reachable = True
            self._sent_at[pool], self._newest[pool] = time.monotonic(), newest


class RedisUsers:
    """Keeps one Redis user per pool. Redis forgets them when it restarts, so this repeats."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._last_error = ""

    def apply(self) -> None:
        url = self._service.settings.broker.url
        if url is None:
            return
        with self._service.database.read() as session:
            pools = session.scalars(select(Pool)).all()
        try:
            with redis.Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2) as client:
                for pool in pools:
                    _apply_user(client, pool)
            self._last_error = ""
        except redis.RedisError as error:
            if str(error) != self._last_error:
                _log.warning("could not set up the pools' Redis users: %s", error)
            self._last_error = str(error)


def _apply_user(client: redis.Redis, pool: Pool) -> None:
    user = _redis_user(pool)
    found: Any = client.acl_getuser(user)
    if found and digest(pool.broker_password) in found["passwords"]:
        return
    client.acl_deluser(user)  # Unlike a new password, this also ends its open connections.
    rules = broker.redis_rules(pool.name, pool.broker_password)
    client.execute_command("ACL SETUSER", user, *rules)  # type: ignore[no-untyped-call]
