"""A folder of checked files that spares a later run the work of an earlier one.

Whoever can write there can make a wrong kernel pass, and run code, since inputs are kept as
pickles. So the folder must be the user's alone, and under CI it is used only when named.
"""

import contextlib
import hashlib
import os
import platform
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import xxhash

from kernelgate_conformance.errors import SuiteError

LIMIT = 2 << 30
_LIBRARIES = ("numpy", "scipy", "mpmath")
_CHECK_BYTES = 8
# Nothing else in the folder is ever removed.
_OURS = re.compile(r"[0-9a-f]{64}\.entry(\.\w+)?")


@dataclass
class Cache:
    folder: Path
    #: Part of every key. See `fingerprint`.
    salt: str
    limit: int = LIMIT
    #: Entries used since then are not evicted: a run too large to fit would evict all of itself.
    started: float = 0.0
    #: What this process may write before it measures the folder again; None once it is full.
    _room: int | None = 0

    def read(self, key: str) -> memoryview | None:
        """None for an entry that is absent or damaged."""
        path = self._path(key)
        try:
            data = memoryview(path.read_bytes())
            os.utime(path)
        except OSError:
            return None
        body = data[_CHECK_BYTES:]
        return body if data[:_CHECK_BYTES] == _checksum(path.name, [body]) else None

    def write(self, key: str, parts: Sequence[bytes | memoryview]) -> None:
        """A cache that cannot be written only makes the next run slower, so that is no error."""
        path = self._path(key)
        with contextlib.suppress(OSError):
            if not self._reserve(_CHECK_BYTES + sum(map(len, parts))):
                return
            handle, name = tempfile.mkstemp(prefix=f"{path.name}.", dir=self.folder)
            try:
                with os.fdopen(handle, "wb") as file:
                    file.writelines([_checksum(path.name, parts), *parts])
                Path(name).replace(path)
            finally:
                Path(name).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(f'{self.salt} {key}'.encode()).hexdigest()}.entry"

    def _reserve(self, size: int) -> bool:
        # Processes that share the folder can each overshoot the limit by one such share.
        share = self.limit // 32
        if self._room is not None and self._room < size <= share:
            self._room = share if self._make_room(share) else None
        if self._room is None or self._room < size:
            return False
        self._room -= size
        return True

    def _make_room(self, wanted: int) -> bool:
        """Evicts what was used longest ago."""
        entries = []
        for entry in os.scandir(self.folder):
            with contextlib.suppress(FileNotFoundError):
                if _OURS.fullmatch(entry.name):
                    entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        excess = sum(size for _, size, _ in entries) + wanted - self.limit
        for used, size, path in sorted(entries):
            if excess <= 0 or used >= self.started:
                break
            Path(path).unlink(missing_ok=True)
            excess -= size
        return excess <= 0 and shutil.disk_usage(self.folder).free > self.limit


def _checksum(name: str, parts: Sequence[bytes | memoryview]) -> bytes:
    check = xxhash.xxh3_64(name.encode())
    for part in parts:
        check.update(part)
    return check.digest()


def fingerprint(package: Path = Path(__file__).parents[1]) -> str:
    """All that inputs and references depend on: the suite's code, its libraries and the machine."""
    machine = os.environ.get("KERNELGATE_WORKER") or platform.node()  # A container's name varies.
    facts = [sys.version, machine, platform.machine(), *map(version, _LIBRARIES)]
    digest = hashlib.sha256(repr([*facts, *platform.libc_ver()]).encode())
    for path in sorted(package.rglob("*.py")):
        digest.update(f"\0{path.relative_to(package)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


def open_cache() -> Cache | None:
    """The cache that KERNELGATE_CACHE names, or else the user's own."""
    named = os.environ.get("KERNELGATE_CACHE", "")
    if named == "off" or (not named and os.environ.get("CI")):
        return None
    try:
        home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        folder = Path(named or f"{home}/kernelgate").expanduser().absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if status.st_uid != os.getuid() or status.st_mode & 0o022:
            raise PermissionError("other users can write there")
    except (OSError, RuntimeError) as error:
        if named:
            raise SuiteError(f"cannot use KERNELGATE_CACHE={named}: {error}") from error
        return None
    # The clock that stamps files runs a little behind this one.
    return Cache(folder, fingerprint(), started=time.time() - 1)
