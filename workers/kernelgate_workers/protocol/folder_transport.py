"""Kombu's `filesystem` transport, made safe for several processes.

The original creates a message's file before writing it, and a consumer that reads it empty dies.
"""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads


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

    def _get(self, queue: str, timeout: float | None = None) -> Any:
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

    @property
    def _folder(self) -> Path:
        return Path(self.transport_options["folder"])

    def _messages(self, queue: str) -> list[Path]:
        try:
            return sorted(p for p in self._folder.iterdir() if p.name.endswith(f".{queue}.msg"))
        except FileNotFoundError:
            return []


class Transport(filesystem.Transport):
    Channel = Channel
