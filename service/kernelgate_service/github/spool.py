"""Where deliveries wait, a file each, for the few milliseconds until they are in the inbox.

GitHub never repeats a delivery, so its answer must not wait for a database that is busy or down.
"""

import json
import random
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from kernelgate_service import clock
from kernelgate_service.context import Service
from kernelgate_service.github import inbox

TOPIC = "github-spool"
_BATCH = 100
_BATCH_BYTES = 16 * 2**20


def keep(service: Service, guid: str, event: str, body: bytes) -> None:
    """It outlives this process from here on. Raises OSError."""
    draft = service.shared(_folder) / f"{time.time_ns()}-{random.getrandbits(64):x}.draft"
    head = json.dumps([guid, event, clock.now().isoformat()]).encode()
    try:
        with draft.open("wb", buffering=2**16) as file:  # With a size given, one system call fewer.
            file.write(head + b"\n" + body)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    draft.rename(draft.with_suffix(".delivery"))
    service.wake(TOPIC)


def drain(service: Service) -> bool:
    """Those of a process that died too. Any number may drain at once: the inbox takes each once."""
    waiting = sorted(service.shared(_folder).glob("*.delivery"))
    arrivals, taken, size = [], [], 0
    for path in waiting[:_BATCH]:
        # Another process has taken it, or a power failure cut it short.
        with suppress(FileNotFoundError, ValueError):
            head, _, body = path.read_bytes().partition(b"\n")
            guid, event, at = json.loads(head)
            arrivals.append(inbox.Arrival(guid, event, body, datetime.fromisoformat(at)))
            size += len(body)
        taken.append(path)
        if size > _BATCH_BYTES:
            break
    if arrivals:
        with service.database.write() as session:
            inbox.store(session, arrivals)
    for path in taken:
        path.unlink(missing_ok=True)
    return len(taken) < len(waiting)


def _folder(service: Service) -> Path:
    folder = service.home / "deliveries"
    folder.mkdir(exist_ok=True)
    return folder
