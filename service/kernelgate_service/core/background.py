"""Background work. A chore does all that is due, so a missed turn loses nothing."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from sqlalchemy.exc import OperationalError

from kernelgate_service.context import Service

_log = logging.getLogger(__name__)
_STOP_WAIT_SECONDS = 3


@dataclass(frozen=True)
class Chore:
    name: str  # Announcing this topic wakes it.
    seconds: float  # The longest it sleeps.
    work: Callable[[Service], object]  # Returns True when there is more to do at once.
    wake_on: tuple[str, ...] = ()
    # How long it lingers once woken, so that one turn deals with a burst, after what is urgent.
    gather_seconds: float = 0
    # The least time from one turn to the next, where the first of a burst must not wait.
    rest_seconds: float = 0
    # Runs in every process that serves HTTP, and not in one scheduler at a time.
    beside_routes: bool = False


def run_once(service: Service, chore: Chore) -> bool:
    turn = nullcontext(True) if chore.beside_routes else service.database.exclusive(chore.name)
    with turn as held:
        return held and chore.work(service) is True


@contextmanager
def running(service: Service, chores: Iterable[Chore]) -> Iterator[None]:
    stop = threading.Event()
    alarms = {chore: threading.Event() for chore in chores}
    threads = [
        threading.Thread(target=_repeat, args=(service, c, alarm, stop), name=c.name, daemon=True)
        for c, alarm in alarms.items()
    ]
    if not service.database.is_sqlite:
        relay = service.database.relay_signals
        threads.append(threading.Thread(target=relay, args=(stop,), daemon=True))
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


def _repeat(service: Service, chore: Chore, alarm: threading.Event, stop: threading.Event) -> None:
    with service.database.signals.listening((chore.name, *chore.wake_on), alarm.set):
        while not stop.is_set():
            alarm.clear()
            try:
                if run_once(service, chore) or stop.wait(chore.rest_seconds):
                    continue
                if alarm.wait(chore.seconds):
                    stop.wait(chore.gather_seconds)
            except OperationalError as error:
                _log.warning("%s waits for the database: %s", chore.name, error.orig)
                stop.wait(1)
            except Exception:
                _log.exception("%s failed and will try again", chore.name)
                stop.wait(min(chore.seconds, 60))
