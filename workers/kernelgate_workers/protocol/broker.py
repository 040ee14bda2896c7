"""A pool's notification: a Celery message that says "this pool has work" and nothing more.

Losing, doubling or delaying one is harmless, because a job is only ever claimed over HTTP. The
service's own tasks use the same publisher and consumer, on queues that no pool can reach.
"""

import os
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from celery import Celery, bootsteps
from celery.exceptions import WorkerShutdown

from kernelgate_workers.protocol.messages import BrokerAccess

# Released workers listen under these names.
QUEUE = "doorbell"
TASK = "kernelgate.doorbell"
# A worker claims until nothing is left, so more notifications than this would wake nobody new.
MAX_WAITING = 16

_FOLDER_TRANSPORT = "kernelgate_workers.protocol.folder_transport:Transport"
_FOLDER_POLL_SECONDS = 0.02
_SOCKET_SECONDS = 2
_RECONNECT_SECONDS = (0.5, 1, 2, 5, 15, 30)
_REDIS_COMMANDS = ("ping", "brpop", "llen", "sadd", "multi", "exec", "lpush")


class BrokerUnreachable(Exception):
    """The message was not sent."""


def redis_rules(pool: str, password: str) -> list[str]:
    """What follows `ACL SETUSER NAME` to confine that user to one pool's queue, in database 0."""
    commands = [f"+{command}" for command in _REDIS_COMMANDS]
    return ["reset", "on", f">{password}", f"~{_key_prefix(pool)}*", *commands]


def celery_app(access: BrokerAccess, pool: str, ca_file: Path | None = None) -> Celery:
    """The Celery application of one pool, for either end."""
    folder = f"pool-{quote(pool, safe='')}"
    return queue_app(access.url, QUEUE, _key_prefix(pool), folder, ca_file)


def queue_app(
    url: str, queue: str, key_prefix: str, folder: str, ca_file: Path | None = None
) -> Celery:
    """The queue's place is `key_prefix` in Redis, and `folder` under a `filesystem` address."""
    app = Celery("kernelgate", set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_default_queue=queue,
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
        **_transport_settings(url, key_prefix, folder, ca_file),
    )
    return app


def notify(access: BrokerAccess, pool: str, count: int = 1) -> None:
    """Wakes that many of the pool's workers. Thread-safe; gives up within a few seconds."""
    key = (os.getpid(), access.url, pool)
    with _publishers_lock:
        if key not in _publishers:
            _publishers[key] = Publisher(celery_app(access, pool))
        publisher = _publishers[key]
    publisher.notify(count)


class Publisher:
    """One kept connection to an application's queue."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._connection: Any = None

    def notify(self, count: int = 1) -> None:
        for _ in range(min(count, MAX_WAITING - self.waiting())):
            self.send(TASK)

    def send(self, task: str, *arguments: str) -> None:
        with self._connected() as connection:
            self._app.send_task(task, arguments, connection=connection, ignore_result=True)

    def waiting(self) -> int:
        with self._connected() as connection:
            queue = self._app.conf.task_default_queue
            return int(connection.default_channel.queue_declare(queue).message_count)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.collect()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        if not self._lock.acquire(timeout=_SOCKET_SECONDS):
            raise BrokerUnreachable("the broker does not answer")
        try:
            if self._connection is None:
                self._connection = self._app.connection_for_write()
                self._connection.ensure_connection(max_retries=0)
            yield self._connection
        except Exception as error:  # Each transport raises its own library's errors.
            self.close()
            raise BrokerUnreachable(str(error) or type(error).__name__) from error
        finally:
            self._lock.release()


class Consumer:
    """A Celery worker on a thread of its own. It reconnects until it is closed.

    `changed` hears True when it has connected, and False once when the broker is lost.
    """

    def __init__(
        self,
        name: str,
        make_app: Callable[[], Celery],
        pool: str | type,
        changed: Callable[[bool], None] = lambda _: None,
    ) -> None:
        self._make_app, self._pool, self._changed = make_app, pool, changed
        self._closed = threading.Event()
        self._consumer: Any = None
        self._failures = 0
        threading.Thread(target=self._keep_consuming, name=name, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._consumer is not None:
            self._consumer.call_soon(_leave)

    def _keep_consuming(self) -> None:
        while not self._closed.is_set():
            with suppress(Exception, SystemExit):  # Celery ends a failed worker with either.
                self._consume()
            if self._failures == 0 and not self._closed.is_set():
                self._changed(False)
            self._closed.wait(_RECONNECT_SECONDS[min(self._failures, len(_RECONNECT_SECONDS) - 1)])
            self._failures += 1

    def _consume(self) -> None:
        app: Any = self._make_app()
        app.set_current()  # For this thread only.
        on_connect = self._on_connect

        class Connected(bootsteps.StartStopStep):
            requires = ("celery.worker.consumer.tasks:Tasks",)

            def start(self, parent: Any) -> None:
                on_connect(parent)

        app.steps["consumer"].add(Connected)
        with app:
            app.WorkController(
                pool_cls=self._pool,
                concurrency=1,
                use_eventloop=False,  # That loop is one per process, and queues need one each.
                without_mingle=True,
                without_gossip=True,
                without_heartbeat=True,
            ).start()

    def _on_connect(self, consumer: Any) -> None:
        self._consumer = consumer
        if self._closed.is_set():
            _leave()
        self._failures = 0
        self._changed(True)


def _leave() -> None:
    raise WorkerShutdown


_publishers: dict[tuple[int, str, str], Publisher] = {}
_publishers_lock = threading.Lock()


def _key_prefix(pool: str) -> str:
    # Quoted, so that no pool's name is a pattern or a prefix that covers another's.
    return f"kg:{quote(pool, safe='')}:"


def _transport_settings(
    url: str, key_prefix: str, folder: str, ca_file: Path | None
) -> dict[str, Any]:
    parts = urlsplit(url)
    if parts.scheme == "filesystem":
        return {
            "broker_url": "filesystem://localhost",
            "broker_transport": _FOLDER_TRANSPORT,
            "broker_transport_options": {
                "folder": str(Path(unquote(parts.path)) / folder),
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
            "global_keyprefix": key_prefix,
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_connect_timeout": _SOCKET_SECONDS,
            "socket_timeout": _SOCKET_SECONDS,
            "socket_keepalive": True,
            "max_retries": 0,
        },
    }
