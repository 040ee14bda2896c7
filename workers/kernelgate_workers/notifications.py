"""The Celery worker that listens for one pool's notifications."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from celery import Celery

from kernelgate_workers.protocol import broker
from kernelgate_workers.protocol.messages import BrokerAccess

log = logging.getLogger(__name__)


class Listener:
    """Calls `wake` for each notification, and takes no other until `wait_for_room` returns True.

    `wake` says whether anybody was free to answer. If not, it goes back for another worker.
    """

    def __init__(
        self,
        access: BrokerAccess,
        pool: str,
        wake: Callable[[], bool],
        wait_for_room: Callable[[float], bool],
        ca_file: Path | None = None,
    ) -> None:
        self.access = access
        self.connected = False
        self._pool = pool
        self._wake = wake
        self._wait_for_room = wait_for_room
        self._ca_file = ca_file
        self._closed = threading.Event()
        self._publisher: broker.Publisher | None = None
        # The solo pool holds no message besides the one that it is answering.
        self._consumer = broker.Consumer(f"pool {pool}", self._app, "solo", self._changed)

    def close(self) -> None:
        self._closed.set()
        self._consumer.close()

    def _app(self) -> Celery:
        app = broker.celery_app(self.access, self._pool, self._ca_file)
        if self._publisher:
            self._publisher.close()
        publisher = self._publisher = broker.Publisher(app)

        def answer() -> None:
            if not self._wake():
                with suppress(broker.BrokerUnreachable):
                    publisher.notify()
            while not (self._wait_for_room(1) or self._closed.is_set()):
                pass

        app.task(name=broker.TASK, shared=False)(answer)
        return app

    def _changed(self, connected: bool) -> None:
        self.connected = connected
        if connected:
            log.info("pool %s: listening to the broker", self._pool)
        else:
            log.warning("pool %s: no broker, so waiting on the claim route", self._pool)
            self._wake()
