"""Folders kept between jobs. A job gets a copy, and only its own scope gets what it leaves."""

import hashlib
import json
import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from kernelgate_workers import disk
from kernelgate_workers.errors import JobFailure
from kernelgate_workers.jobs.folder import JobFolder
from kernelgate_workers.jobs.outputs import matches
from kernelgate_workers.protocol.messages import Assignment, Cache

REFERENCES = ".cache/kernelgate"  # In the job's home.
_SIZE = "size"  # Written last, so it marks a complete entry; its time is the entry's last use.


@dataclass
class Planned:
    """A cache whose key was worked out before the job could change the key's files."""

    key: str
    places: list[tuple[Path, str]]
    entries: list[Path]  # By scope; the first is the job's own.
    read_only: bool = False


class Caches:
    def __init__(self, root: Path, limit_mb: int) -> None:
        self._root = root
        self._limit = limit_mb * 2**20
        self._locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def plan(self, job: Assignment, cache: Cache, folder: JobFolder) -> Planned:
        contents = [
            (str(path.relative_to(folder.workspace)), _digest(path))
            for pattern in cache.key_files
            for path in matches(folder.workspace, pattern)
            if disk.inside(folder.workspace, path) and path.is_file()
        ]
        # What a job with secrets or private inputs leaves behind is not for a job without them.
        identity = [job.repository, job.pool, sorted(job.secrets), cache.key, cache.paths, contents]
        identity += job.confidential
        names = (json.dumps([scope, identity]).encode() for scope in job.cache_scopes)
        entries = [self._root / hashlib.sha256(name).hexdigest() for name in names]
        return Planned(cache.key, [_place(path, folder) for path in cache.paths], entries)

    def plan_references(self, job: Assignment, folder: JobFolder) -> Planned:
        """The suite's cache. Only a run on a branch saves it, and the others get a copy."""
        cache = Cache(key=f"of references for {job.job}", paths=[f"~/{REFERENCES}"])
        scopes = [scope for scope in job.cache_scopes if scope.startswith("branch:")]
        planned = self.plan(job.model_copy(update={"cache_scopes": scopes}), cache, folder)
        return replace(planned, read_only=scopes != job.cache_scopes)

    def restore(self, cache: Planned, say: Callable[[str], None]) -> None:
        for entry in cache.entries:
            with self._locks[entry]:
                if not (entry / _SIZE).exists():
                    continue
                (entry / _SIZE).touch()
                try:
                    for number, (root, path) in enumerate(cache.places):
                        _copy_missing(entry / str(number), disk.make_parents(root, path))
                except PermissionError:
                    disk.remove(entry)
                    say(f"cache {cache.key} holds unreadable files, and is dropped")
                else:
                    say(f"cache {cache.key} restored")
                return
        say(f"cache {cache.key} is not on this worker yet")

    def save(self, cache: Planned, say: Callable[[str], None]) -> None:
        """Moves the files out of the job's folder."""
        if cache.read_only or not cache.entries:
            return
        entry = cache.entries[0]
        with self._locks[entry]:
            try:
                self._drop(entry)
                entry.mkdir(parents=True)
                for number, (root, path) in enumerate(cache.places):
                    if disk.inside(root, root / path) and (root / path).exists():
                        (root / path).resolve().rename(entry / str(number))
                (entry / _SIZE).write_text(str(_size(entry)))
            except (OSError, RecursionError) as error:
                disk.remove(entry)
                say(f"cache {cache.key} was not saved: {error}")
        self.evict(lambda total: total <= self._limit)

    def evict(self, enough: Callable[[int], bool]) -> None:
        """Drops the longest unused entries until `enough(bytes still cached)`."""
        entries = sorted((*_last_use_and_size(entry), entry) for entry in self._root.glob("*"))
        total = sum(size for _, size, _ in entries)
        for _, size, entry in entries:
            if enough(total) and size:
                return
            if self._locks[entry].acquire(blocking=False):
                try:
                    if size or not (entry / _SIZE).exists():
                        self._drop(entry)
                finally:
                    self._locks[entry].release()
                total -= size

    def _drop(self, entry: Path) -> None:
        (entry / _SIZE).unlink(missing_ok=True)
        disk.remove(entry)


def _place(path: str, folder: JobFolder) -> tuple[Path, str]:
    root = folder.home if path.startswith("~/") else folder.workspace
    relative = str(PurePosixPath(path.removeprefix("~/")))
    if not disk.is_plain(relative):
        raise JobFailure(f"The cache path {path!r} must lie in the workspace or under ~/.")
    return root, relative


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _copy_missing(source: Path, target: Path) -> None:
    """Never replaces a file, so a cache cannot hide what the commit changed."""
    pending = [(source, target)]
    while pending:
        source, target = pending.pop()
        if source.is_dir() and not source.is_symlink():
            if not os.path.lexists(target):
                target.mkdir()
            if target.is_dir() and not target.is_symlink():
                pending += [(child, target / child.name) for child in source.iterdir()]
        elif (source.is_symlink() or source.is_file()) and not os.path.lexists(target):
            shutil.copy2(source, target, follow_symlinks=False)


def _size(entry: Path) -> int:
    files = (Path(folder, name) for folder, _, names in os.walk(entry) for name in names)
    return 1 + sum(file.lstat().st_size for file in files)


def _last_use_and_size(entry: Path) -> tuple[float, int]:
    with suppress(OSError, ValueError):
        return (entry / _SIZE).stat().st_mtime, int((entry / _SIZE).read_text())
    return 0, 0
