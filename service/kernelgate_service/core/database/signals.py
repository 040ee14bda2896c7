"""Hints that something was committed, so that waiters need not poll fast. One may be lost."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

RUN_CHANGED = "run-changed"
WORK_QUEUED = "work-queued"


def announce(session: Session, topic: str) -> None:
    """Wakes the topic's listeners, in every service process, once the session commits."""
    announced(session).add(topic)


def announced(session: Session) -> set[str]:
    topics: set[str] = session.info.setdefault("topics", set())
    return topics


class Signals:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: defaultdict[str, list[Callable[[], object]]] = defaultdict(list)

    def publish(self, topic: str) -> None:
        with self._lock:
            for listener in self._listeners.get(topic, ()):
                listener()

    @contextmanager
    def listening(self, topics: Iterable[str], listener: Callable[[], object]) -> Iterator[None]:
        """`listener` is called on the publisher's thread, so it should only set an event."""
        topics = list(topics)
        with self._lock:
            for topic in topics:
                self._listeners[topic].append(listener)
        try:
            yield
        finally:
            with self._lock:
                for topic in topics:
                    self._listeners[topic].remove(listener)
