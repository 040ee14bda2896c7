"""Gathering a job's reports and artifacts, within the limits and within its workspace."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from kernelgate_workers import disk
from kernelgate_workers.jobs.masking import Masker
from kernelgate_workers.jobs.results import Parcel
from kernelgate_workers.protocol.messages import FileKind, Limits, Upload

_MAX_PATH = 1000
_MAX_NOTES = 20
_NO_BYTES = hashlib.sha256().hexdigest()

Stamps = frozenset[tuple[int, int, int] | None]


class Outputs:
    def __init__(
        self, parcel: Parcel, limits: Limits, secrets: list[str], say: Callable[[str], None]
    ) -> None:
        self.uploads: dict[tuple[FileKind, str], Upload] = {}
        self.report_times: dict[str, int] = {}  # When each test report was last written.
        self.shortfall = ""  # The first file that a limit kept out, and why.
        self._parcel = parcel
        self._limits = limits
        self._secrets = secrets
        self._say = say
        self._bytes: Counter[str] = Counter()
        self._files: Counter[str] = Counter()
        self._notes = 0

    def gather(self, kind: FileKind, root: Path, pattern: str, stale: Stamps = frozenset()) -> bool:
        """True if anything was found, other than files that are still as `stale` has them."""
        found = False
        for path in matches(root, pattern):
            name = path.relative_to(root).as_posix()
            if (kind, name) in self.uploads:
                found = True
            elif len(name) > _MAX_PATH or name != name.encode(errors="replace").decode():
                self._leave_out(name, f"a path must be UTF-8, of at most {_MAX_PATH} characters")
            elif kind == "artifact" and path.is_symlink():
                found |= self._add_link(root, name)
            elif not disk.inside(root, path):
                self._leave_out(name, "it lies outside the workspace")
            elif stale and _stamp(path) in stale:
                self._leave_out(name, "it was there before the job began, and was not written")
            elif path.is_file():
                found = True
                self.add_file(kind, name, path.resolve())
        return found

    def _add_link(self, root: Path, name: str) -> bool:
        path = root / name
        link = path.readlink()
        if link.is_absolute() or ".." in link.parts[link.parts.count("..") :]:
            link = Path(os.path.relpath(os.path.realpath(path), path.parent))
        climbs_out = link.parts.count("..") >= len(PurePosixPath(name).parts)
        if climbs_out or not disk.inside(root, path):
            self._leave_out(name, "it links outside the workspace")
            return False
        if not str(link).isprintable() or len(str(link)) > _MAX_PATH:
            self._leave_out(name, "its target is too long or not text")
            return False
        if self._fits("artifact", name, 0):
            upload = Upload(kind="artifact", path=name, sha256=_NO_BYTES, link=str(link))
            self.uploads["artifact", name] = upload
        return True

    def add_file(self, kind: FileKind, name: str, path: Path) -> None:
        status = path.stat()
        if not os.access(path, os.R_OK):
            self._fall_short(name, "it is not readable")
        elif self._fits(kind, name, status.st_size):
            if kind in ("junit", "conformance"):
                self.report_times[name] = status.st_ctime_ns
                if self._secrets:  # They quote a test's output.
                    path = self._masked_copy(path)
            with path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            self._parcel.add(path, sha256)
            executable = bool(status.st_mode & 0o100)
            self.uploads[kind, name] = Upload(
                kind=kind, path=name, sha256=sha256, executable=executable
            )

    def _masked_copy(self, path: Path) -> Path:
        masker = Masker(self._secrets)
        copy = self._parcel.folder / f"masked-{len(self.uploads)}"
        with path.open("rb") as source, copy.open("wb") as out:
            out.writelines(map(masker.feed, iter(partial(source.read, 2**20), b"")))
            out.write(masker.flush())
        return copy

    def _fits(self, kind: FileKind, name: str, size: int) -> bool:
        limits = self._limits
        sort = "artifacts" if kind == "artifact" else "reports"
        most = limits.artifact_bytes if kind == "artifact" else limits.report_bytes
        if self._files[sort] >= limits.files:
            self._fall_short(name, f"the limit is {limits.files:,} {sort}")
        elif self._bytes[sort] + size > most:
            self._fall_short(name, f"the limit for a job's {sort} is {most:,} bytes in all")
        else:
            self._files[sort] += 1
            self._bytes[sort] += size
            return True
        return False

    def _fall_short(self, name: str, why: str) -> None:
        self.shortfall = self.shortfall or f"{name} was not kept: {why}."
        self._leave_out(name, why)

    def _leave_out(self, name: str, why: str) -> None:
        self._notes += 1
        if self._notes <= _MAX_NOTES:
            more = " Further files are not listed." * (self._notes == _MAX_NOTES)
            self._say(f"{name} was not kept: {why}.{more}")


def stamps(root: Path, patterns: Iterable[str]) -> Stamps:
    """Of the files that are there now: from the checkout, a cache or another job."""
    return frozenset(_stamp(path) for pattern in patterns for path in matches(root, pattern))


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def matches(root: Path, pattern: str) -> Iterator[Path]:
    """The files and links that a glob names, and those in the folders it names."""
    parts = PurePosixPath(pattern).parts
    if pattern.startswith("/") or ".." in parts or "\0" in pattern:
        return
    # Python refuses `**` as a part of a name, where shells read it as `*`.
    steps = [part if part == "**" else _single_stars(part) for part in parts]
    while steps[-1:] == ["**"]:
        steps.pop()
    pending = sorted(root.glob("/".join(steps)), reverse=True) if steps else [root]
    while pending:
        path = pending.pop()
        if ".git" in path.relative_to(root).parts:
            continue
        if path != root and not disk.inside(root, path.parent):
            continue
        if path.is_dir() and not path.is_symlink():
            pending += sorted(path.iterdir(), reverse=True)
        elif path != root:
            yield path


def _single_stars(part: str) -> str:
    while "**" in part:
        part = part.replace("**", "*")
    return part
