"""A pool's notification: a Celery message that says "this pool has work" and nothing more.

Losing, doubling or delaying one is harmless, because a job is only ever claimed over HTTP.
"""

import os
import ssl
import threading
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from celery import Celery

from kernelgate_workers.protocol.messages import BrokerAccess

# Released workers listen under these names.
QUEUE = "doorbell"
TASK = "kernelgate.doorbell"
# A worker claims until nothing is left, so more notifications than this would wake nobody new.
MAX_WAITING = 16

_FOLDER_TRANSPORT = "kernelgate_workers.protocol.folder_transport:Transport"
_FOLDER_POLL_SECONDS = 0.02
_SOCKET_SECONDS = 2
_REDIS_COMMANDS = ("ping", "brpop", "llen", "sadd", "multi", "exec", "lpush")


class BrokerUnreachable(Exception):
    """The notification was not sent."""


def redis_rules(pool: str, password: str) -> list[str]:
    """What follows `ACL SETUSER NAME` to confine that user to one pool's queue, in database 0."""
    commands = [f"+{command}" for command in _REDIS_COMMANDS]
    return ["reset", "on", f">{password}", f"~{_key_prefix(pool)}*", *commands]


def celery_app(access: BrokerAccess, pool: str, ca_file: Path | None = None) -> Celery:
    """The Celery application of one pool, for either end."""
    app = Celery("kernelgate", set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        # Acknowledged on receipt, so no visibility timeout can run out under a long job.
        task_acks_late=False,
        worker_prefetch_multiplier=1,
        # Remote control needs keys outside the pool's prefix.
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        # The caller reconnects, and meanwhile does without the broker.
        broker_connection_retry=False,
        broker_connection_retry_on_startup=False,
        broker_connection_timeout=_SOCKET_SECONDS,
        **_transport_settings(access.url, pool, ca_file),
    )
    return app


def notify(access: BrokerAccess, pool: str) -> None:
    """Wakes one of the pool's workers. Thread-safe; gives up within a few seconds."""
    key = (os.getpid(), access.url, pool)
    with _publishers_lock:
        if key not in _publishers:
            _publishers[key] = Publisher(celery_app(access, pool))
        publisher = _publishers[key]
    publisher.notify()


class Publisher:
    """One kept connection to a pool's queue."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._connection: Any = None

    def notify(self) -> None:
        if not self._lock.acquire(timeout=_SOCKET_SECONDS):
            raise BrokerUnreachable("the broker does not answer")
        try:
            self._publish()
        except Exception as error:  # Each transport raises its own library's errors.
            self.close()
            raise BrokerUnreachable(str(error) or type(error).__name__) from error
        finally:
            self._lock.release()

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.collect()

    def _publish(self) -> None:
        if self._connection is None:
            self._connection = self._app.connection_for_write()
            self._connection.ensure_connection(max_retries=0)
        channel = self._connection.default_channel
        if channel.queue_declare(QUEUE).message_count < MAX_WAITING:
            self._app.send_task(TASK, connection=self._connection, ignore_result=True)


_publishers: dict[tuple[int, str, str], Publisher] = {}
_publishers_lock = threading.Lock()


def _key_prefix(pool: str) -> str:
    # Quoted, so that no pool's name is a pattern or a prefix that covers another's.
    return f"kg:{quote(pool, safe='')}:"


def _transport_settings(url: str, pool: str, ca_file: Path | None) -> dict[str, Any]:
    parts = urlsplit(url)
    if parts.scheme == "filesystem":
        folder = Path(unquote(parts.path)) / f"pool-{quote(pool, safe='')}"
        return {
            "broker_url": "filesystem://localhost",
            "broker_transport": _FOLDER_TRANSPORT,
            "broker_transport_options": {
                "folder": str(folder),
                "polling_interval": _FOLDER_POLL_SECONDS,
            },
        }
    if parts.scheme not in ("redis", "rediss"):
        raise BrokerUnreachable(f"a broker is filesystem, redis or rediss, not {parts.scheme!r}")
    tls = {
        "ssl_cert_reqs": ssl.CERT_REQUIRED,
        "ssl_check_hostname": True,
        "ssl_ca_certs": str(ca_file) if ca_file else None,
    }
    return {
        "broker_url": url,
        "broker_use_ssl": tls if parts.scheme == "rediss" else None,
        "broker_transport_options": {
            "global_keyprefix": _key_prefix(pool),
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_connect_timeout": _SOCKET_SECONDS,
            "socket_timeout": _SOCKET_SECONDS,
            "socket_keepalive": True,
            "max_retries": 0,
        },
    }
