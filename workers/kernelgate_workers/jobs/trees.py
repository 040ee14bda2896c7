"""Moving whole folders between jobs as one archive, and keeping the workspace's path the same."""

import functools
import gzip
import hashlib
import os
import shutil
import subprocess
import tarfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from kernelgate_workers import disk
from kernelgate_workers.errors import JobFailure
from kernelgate_workers.protocol.messages import TREES, Assignment

_MOUNT = "/job"  # As in the shipped wrappers, so that pools with and without one agree.
_MADE_AT = "kernelgate.workspace"
_UNREADABLE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError)

Watch = Callable[[], None]


def archive_name(job: Assignment) -> str:
    return f"{TREES}{hashlib.sha256(job.job.encode()).hexdigest()[:16]}.tar.gz"


def uses_trees(job: Assignment) -> bool:
    return bool(job.trees) or any(file.path.startswith(TREES) for file in job.inputs)


def pack(job: Assignment, workspace: Path, seen_at: str, archive: Path, watch: Watch) -> None:
    """`seen_at` is the workspace's path as the job saw it."""
    size = 0
    with (
        gzip.open(archive, "wb", compresslevel=1) as packed,
        tarfile.open(fileobj=packed, mode="w|", pax_headers={_MADE_AT: seen_at}) as tar,
    ):
        for tree in job.trees:
            top = workspace / tree
            if Path(os.path.realpath(top)) != top or not top.is_dir():
                raise JobFailure(f"The tree {tree} is not a folder in the workspace.")
            try:
                for path in _walk(top):
                    watch()
                    tar.add(path, path.relative_to(workspace), recursive=False)
                    size += tar.members[-1].size  # type: ignore[attr-defined]
                    _check_size(size, job)
            except PermissionError as error:
                raise JobFailure(f"The tree {tree} cannot be read: {error}") from None


def _walk(top: Path) -> Iterator[Path]:
    """Each folder before what is in it. Sockets, pipes and devices are left out."""
    pending = [top]
    while pending:
        path = pending.pop()
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield path
            pending += sorted(path.iterdir(), reverse=True)


def unpack(job: Assignment, archive: Path, workspace: Path, watch: Watch) -> str:
    """Returns the path that the workspace had when the archive was made.

    A link may point anywhere, as `build/python -> /usr/bin/python3` does, but nothing is ever
    written through one that leads out of the workspace.
    """
    now, size = time.time(), 0
    folders: list[tuple[Path, int]] = []
    try:
        with gzip.open(archive) as packed, tarfile.open(fileobj=packed, mode="r|") as tar:
            for member in tar:
                watch()
                size += member.size
                _check_size(size, job)
                target = _place(tar, member, workspace)
                if member.isdir():
                    folders.append((target, member.mode))
                elif member.isreg():
                    target.chmod(member.mode & 0o777)
                    os.utime(target, (now, now))  # As for artifacts: nothing is out of date.
            made_at = tar.pax_headers.get(_MADE_AT, "")
    except _UNREADABLE as error:
        raise JobFailure(f"A needed job's trees cannot be unpacked: {error}") from None
    for folder, mode in reversed(folders):  # Last, since one may be read-only.
        if disk.inside(workspace, folder) and folder.is_dir():
            folder.chmod(mode & 0o777)
    return made_at


def _place(tar: tarfile.TarFile, member: tarfile.TarInfo, workspace: Path) -> Path:
    target = disk.make_parents(workspace, member.name)
    if member.isdir() and target.is_dir() and not target.is_symlink():
        target.chmod(0o700)
        return target
    disk.remove(target)
    if member.isdir():
        target.mkdir()
    elif member.issym():
        target.symlink_to(member.linkname)
    elif member.islnk():
        first = workspace / member.linkname
        if first.is_symlink() or not (disk.inside(workspace, first) and first.is_file()):
            raise ValueError(f"{member.name} is a hard link to something outside it")
        os.link(first, target)
    elif member.isreg() and (source := tar.extractfile(member)):
        with target.open("xb") as out:
            shutil.copyfileobj(source, out, 2**20)
    else:
        raise ValueError(f"{member.name} is neither a file, a folder nor a link")
    return target


def _check_size(size: int, job: Assignment) -> None:
    if size > job.limits.artifact_bytes:
        raise JobFailure(f"The limit for a job's trees is {job.limits.artifact_bytes:,} bytes.")


def stable_wrapper(folder: Path) -> list[str]:
    """Shows the whole machine as it is, with `folder` at /job. Empty where that cannot be done."""
    if not _can_mount():
        return []
    return [*_this_machine(), "--bind", str(folder), _MOUNT, "--chdir", f"{_MOUNT}/workspace"]


def _this_machine() -> list[str]:
    words = ["bwrap", "--die-with-parent"]
    for entry in sorted(Path("/").iterdir()):
        if entry.is_symlink():
            words += ["--symlink", str(entry.readlink()), str(entry)]
        elif str(entry) != _MOUNT and os.access(entry, os.X_OK if entry.is_dir() else os.R_OK):
            words += ["--dev-bind-try", str(entry), str(entry)]
    return words


@functools.cache
def _can_mount() -> bool:
    if not shutil.which("bwrap"):
        return False
    return subprocess.run([*_this_machine(), "true"], capture_output=True).returncode == 0
