"""Kombu's `filesystem` transport, made safe for several processes.

The original creates a message's file before writing it, and a consumer that reads it empty dies.
It also polls, where this one waits on a named pipe that gets a byte for each message.
"""

import os
import selectors
import time
import uuid
from contextlib import suppress
from functools import cached_property
from io import FileIO
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads

_LOOK_ANYWAY_SECONDS = 0.5


class Channel(filesystem.Channel):
    # Keeps the table of bindings in memory; on disk it has the same race.
    supports_fanout = False

    def get_table(self, exchange: str) -> Any:
        return virtual.Channel.get_table(self, exchange)

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f"{time.time_ns()}_{uuid.uuid4()}.draft"
        draft.write_text(dumps(payload))
        draft.rename(draft.with_suffix(f".{queue}.msg"))
        with suppress(OSError):
            self._bell.write(b".")

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        with suppress(Empty):
            return self._take(queue)
        # The folder may be where no pipe can be made, and kombu then polls.
        with suppress(OSError), selectors.PollSelector() as selector:
            selector.register(self._bell, selectors.EVENT_READ)
            selector.select(_LOOK_ANYWAY_SECONDS)
        return self._take(queue)

    def _take(self, queue: str) -> Any:
        with suppress(OSError):
            self._bell.read(1)  # Only one, so that the next message wakes another consumer.
        for message in self._messages(queue):
            try:
                text = message.read_text()
                message.unlink()  # Whoever removes it has it.
                return loads(text)
            except (FileNotFoundError, ValueError):  # Taken, or cut short by a power failure.
                continue
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))

    def close(self) -> None:
        super().close()
        if bell := vars(self).pop("_bell", None):
            bell.close()

    @cached_property
    def _bell(self) -> FileIO:
        path = self._folder / "bell"
        self._folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.mkfifo(path)
        return FileIO(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+")

    @property
    def _folder(self) -> Path:
        return Path(self.transport_options["folder"])

    def _messages(self, queue: str) -> list[Path]:
        try:
            names = os.listdir(self._folder)  # noqa: PTH208
        except FileNotFoundError:
            return []
        return [self._folder / name for name in sorted(names) if name.endswith(f".{queue}.msg")]


class Transport(filesystem.Transport):
    Channel = Channel
