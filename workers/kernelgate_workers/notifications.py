"""The Celery worker that listens for one pool's notifications."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from celery import bootsteps
from celery.exceptions import WorkerShutdown

from kernelgate_workers.protocol import broker
from kernelgate_workers.protocol.messages import BrokerAccess

log = logging.getLogger(__name__)

_RECONNECT_SECONDS = (0.5, 1, 2, 5, 15, 30)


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
        self._consumer: Any = None
        self._failures = 0
        threading.Thread(target=self._keep_listening, name=f"pool {pool}", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._consumer is not None:
            self._consumer.call_soon(_leave)

    def _keep_listening(self) -> None:
        while not self._closed.is_set():
            with suppress(Exception, SystemExit):  # Celery ends a failed worker with either.
                self._listen()
            self.connected = False
            if self._failures == 0 and not self._closed.is_set():
                log.warning("pool %s: no broker, so waiting on the claim route", self._pool)
                self._wake()
            self._closed.wait(_RECONNECT_SECONDS[min(self._failures, len(_RECONNECT_SECONDS) - 1)])
            self._failures += 1

    def _listen(self) -> None:
        app: Any = broker.celery_app(self.access, self._pool, self._ca_file)
        app.set_current()  # For this thread only.
        publisher = broker.Publisher(app)
        listener = self

        def answer() -> None:
            if not self._wake():
                with suppress(broker.BrokerUnreachable):
                    publisher.notify()
            while not (self._wait_for_room(1) or self._closed.is_set()):
                pass

        class Connected(bootsteps.StartStopStep):
            requires = ("celery.worker.consumer.tasks:Tasks",)

            def start(self, parent: Any) -> None:
                listener._on_connect(parent)

        app.task(name=broker.TASK, shared=False)(answer)
        app.steps["consumer"].add(Connected)
        try:
            app.WorkController(
                pool_cls="solo",  # It holds no message besides the one it is answering.
                concurrency=1,
                use_eventloop=False,  # That loop is one per process, and pools need one each.
                without_mingle=True,
                without_gossip=True,
                without_heartbeat=True,
            ).start()
        finally:
            publisher.close()
            app.close()

    def _on_connect(self, consumer: Any) -> None:
        self._consumer = consumer
        if self._closed.is_set():
            _leave()
        log.info("pool %s: listening to the broker", self._pool)
        self.connected = True
        self._failures = 0


def _leave() -> None:
    raise WorkerShutdown
