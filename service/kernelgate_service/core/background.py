"""Running background tasks. Each does all that is due, so a missed turn loses nothing."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from sqlalchemy.exc import OperationalError

from kernelgate_service.core.database.engine import Database

_log = logging.getLogger(__name__)
_STOP_WAIT_SECONDS = 3


@dataclass(frozen=True)
class BackgroundTask:
    name: str  # Announcing this topic wakes it.
    seconds: float  # The longest it sleeps.
    work: Callable[[], object]  # Returns True when there is more to do at once.
    wake_on: tuple[str, ...] = ()
    # How long it lingers once woken, so that one turn deals with a burst, after what is urgent.
    gather_seconds: float = 0
    # The least time from one turn to the next, where the first of a burst must not wait.
    rest_seconds: float = 0
    exclusive: bool = True  # One process at a time runs it.


def run_once(database: Database, task: BackgroundTask) -> bool:
    with database.exclusive(task.name) if task.exclusive else nullcontext(True) as held:
        return held and task.work() is True


@contextmanager
def running(database: Database, tasks: Iterable[BackgroundTask]) -> Iterator[None]:
    stop = threading.Event()
    alarms = {task: threading.Event() for task in tasks}
    threads = [
        threading.Thread(target=_repeat, args=(database, t, alarm, stop), name=t.name, daemon=True)
        for t, alarm in alarms.items()
    ]
    if not database.is_sqlite:
        threads.append(threading.Thread(target=database.relay_signals, args=(stop,), daemon=True))
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for alarm in alarms.values():
            alarm.set()
        for thread in threads:
            thread.join(_STOP_WAIT_SECONDS)


def _repeat(
    database: Database, task: BackgroundTask, alarm: threading.Event, stop: threading.Event
) -> None:
    with database.signals.listening((task.name, *task.wake_on), alarm.set):
        while not stop.is_set():
            alarm.clear()
            try:
                if run_once(database, task) or stop.wait(task.rest_seconds):
                    continue
                if alarm.wait(task.seconds):
                    stop.wait(task.gather_seconds)
            except OperationalError as error:
                _log.warning("%s waits for the database: %s", task.name, error.orig)
                stop.wait(1)
            except Exception:
                _log.exception("%s failed and will try again", task.name)
                stop.wait(min(task.seconds, 60))


def step_each(ids: Iterable[int], step: Callable[[int], bool]) -> bool:
    """Whether any moved. One's trouble does not hold up the others."""
    moved, errors = False, []
    for each in ids:
        try:
            moved |= step(each)
        except Exception as error:
            errors.append(error)
    if errors and not moved:
        raise errors[0]
    return moved
