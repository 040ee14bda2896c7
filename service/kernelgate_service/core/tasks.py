"""Heavy work, as Celery tasks.

What is due is always read from the database, and a message holds only a key. So one that is lost
is sent again by the next sweep, and one that comes twice finds nothing to do.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from celery import Celery
from celery.concurrency.base import BasePool, apply_target
from sqlalchemy.exc import OperationalError

from kernelgate_service.core.background import BackgroundTask
from kernelgate_service.core.database.engine import Database
from kernelgate_workers.protocol import broker

_log = logging.getLogger(__name__)
# A pool's Redis user reaches only `kg:POOL:*`, and its folder is under `broker`.
_KEY_PREFIX, _FOLDER = "kg-service:", "tasks"
_SURELY_LOST_SECONDS = 60
_STOP_WAIT_SECONDS = 3


class Queue(StrEnum):
    """Each has threads of its own, so that no kind of work waits behind another."""

    EVENTS = "events"  # It never waits for a git host.
    GIT = "git"  # What a run waits for. Its keys are repositories, and its threads mostly wait.
    UPKEEP = "upkeep"  # The rest of what may wait for a git host.
    REPORTS = "reports"


# On PostgreSQL a busy thread holds a connection, and the pool must have more than these.
_THREADS = {Queue.EVENTS: 4, Queue.GIT: 48, Queue.UPKEEP: 16, Queue.REPORTS: 4}


@dataclass(frozen=True)
class Task:
    name: str  # Announcing this topic has its due keys sent.
    queue: Queue
    seconds: float  # Between sweeps.
    # The keys that have work, each with a value that changes when there is more.
    due: Callable[[], Mapping[str, object]]
    run: Callable[[str], object]  # Returns True when there is more to do at once.
    wake_on: tuple[str, ...] = ()
    rest_seconds: float = 0.02  # The least time between sweeps.


def perform(database: Database, task: Task, key: str) -> bool:
    """One process at a time has a key. Returns whether anything moved."""
    moved = False
    with database.exclusive(f"{task.name} {key}") as held:
        while held and task.run(key) is True:
            moved = True
    return moved


class Tasks:
    """One process's end of the queues."""

    def __init__(
        self, database: Database, home: Path, broker_url: str | None, tasks: Sequence[Task]
    ) -> None:
        self._database, self._tasks = database, tasks
        self._url = broker_url or f"filesystem://{quote(str(home / _FOLDER))}"
        self._stopping = threading.Event()
        self._threads = {queue: _Threads(_THREADS[queue]) for queue in Queue}
        self._reachable = True

    def sweeps(self) -> list[BackgroundTask]:
        """The loops that enqueue: after each commit that announces work, and now and then."""
        publishers = {queue: broker.Publisher(self._app(queue)) for queue in Queue}
        return [
            BackgroundTask(
                task.name,
                task.seconds,
                partial(self._sweep, task, publishers[task.queue], {}),
                task.wake_on,
                rest_seconds=task.rest_seconds,
                exclusive=False,
            )
            for task in self._tasks
        ]

    @contextmanager
    def working(self, queues: Collection[Queue]) -> Iterator[None]:
        consumers = [
            broker.Consumer(
                queue, partial(self._app, queue), _pool_of(self._threads[queue], self._stopping)
            )
            for queue in queues
        ]
        try:
            yield
        finally:
            self._stopping.set()
            for consumer in consumers:
                consumer.close()
            deadline = time.monotonic() + _STOP_WAIT_SECONDS
            for threads in self._threads.values():
                threads.wait_until_idle(deadline - time.monotonic())

    def _app(self, queue: Queue) -> Celery:
        app = broker.queue_app(self._url, queue, _KEY_PREFIX, queue)
        for task in self._tasks:
            app.task(name=f"kernelgate.{task.name}", shared=False)(self._body(task))
        return app

    def _body(self, task: Task) -> Callable[[str], None]:
        def body(key: str) -> None:
            try:
                perform(self._database, task, key)
            except OperationalError as error:
                _log.warning("%s waits for the database: %s", task.name, error.orig)
            except Exception:
                _log.exception("%s failed for %s, and will try again", task.name, key)

        return body

    def _sweep(
        self, task: Task, publisher: broker.Publisher, sent: dict[str, tuple[object, float]]
    ) -> None:
        due, now = task.due(), time.monotonic()
        for key in sent.keys() - due.keys():
            del sent[key]
        fresh = [key for key, mark in due.items() if key not in sent or sent[key][0] != mark]
        ages = {key: now - at for key, (_, at) in sent.items() if key not in fresh}
        overdue = [key for key, age in ages.items() if age >= task.seconds]
        with suppress(broker.BrokerUnreachable):
            if overdue and publisher.waiting():  # They may only be standing in line.
                overdue = [key for key in overdue if ages[key] >= _SURELY_LOST_SECONDS]
        keys, sending = [*fresh, *overdue], True
        for key in keys:
            sending = sending and self._send(task, publisher, key)
            if not sending:  # The gate must not stop with its broker.
                self._threads[task.queue].start(partial(self._body(task), key))
            sent[key] = due[key], now

    def _send(self, task: Task, publisher: broker.Publisher, key: str) -> bool:
        was_reachable = self._reachable
        try:
            publisher.send(f"kernelgate.{task.name}", key)
            self._reachable = True
        except broker.BrokerUnreachable as error:
            self._reachable = False
            if was_reachable:
                _log.warning("the broker is down, so the scheduler runs its tasks: %s", error)
            return False
        return True


class _Threads:
    """They are daemons, so that a clone of hours does not keep the process from stopping."""

    def __init__(self, most: int) -> None:
        self._most, self._busy = most, 0
        self._changed = threading.Condition()

    def start(self, work: Callable[[], object]) -> None:
        """Returns once there is room for another."""
        with self._changed:
            self._busy += 1
            threading.Thread(target=self._run, args=(work,), daemon=True).start()
            self._changed.wait_for(lambda: self._busy < self._most)

    def wait_until_idle(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._busy, seconds)

    def _run(self, work: Callable[[], object]) -> None:
        try:
            work()
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()


def _pool_of(threads: _Threads, stopping: threading.Event) -> type[BasePool]:
    class Pool(BasePool):
        """Celery's own pool of threads takes messages that it has no thread for."""

        def on_apply(self, target: Any, args: Any, kwargs: Any, **hooks: Any) -> None:
            hooks["accept_callback"](os.getpid(), time.monotonic())

            def work() -> None:
                self.app.set_current()
                apply_target(target, args, kwargs, hooks["callback"])

            if not stopping.is_set():
                threads.start(work)

    return Pool
