"""Files in folders that a job controls, where any path may be a link to somewhere else."""

import os
import shutil
import stat
from pathlib import Path

from kernelgate_workers.errors import JobFailure


def inside(root: Path, path: Path) -> bool:
    """`root` was resolved before the job ran, since the job may have replaced it too."""
    return Path(os.path.realpath(path)).is_relative_to(root)


def is_plain(relative: str) -> bool:
    return "\0" not in relative and not {"", ".", ".."}.intersection(relative.split("/"))


def make_parents(root: Path, relative: str) -> Path:
    """Returns `root / relative`, having replaced whatever would lead it out of `root`."""
    if not is_plain(relative):
        raise JobFailure(f"{relative!r} is not a plain path inside the workspace.")
    folder = root
    for part in relative.split("/")[:-1]:
        folder /= part
        if not (inside(root, folder) and folder.is_dir()):
            folder.unlink(missing_ok=True)
            folder.mkdir()
    return root / relative


def remove(path: Path) -> None:
    """Removes a file, link or tree if it is there, read-only folders included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (PermissionError, RecursionError):
        _remove_stubborn(path)


def free_mb(path: Path) -> float:
    return shutil.disk_usage(path).free / 2**20


def _remove_stubborn(root: Path) -> None:
    """Moves each subfolder up to the top before emptying it, so depth is no limit."""
    root.chmod(stat.S_IRWXU)
    while entries := list(root.iterdir()):
        for entry in entries:
            if entry.is_symlink() or not entry.is_dir():
                entry.unlink()
                continue
            entry.chmod(stat.S_IRWXU)
            for child in list(entry.iterdir()):
                if not child.is_symlink() and child.is_dir():
                    child.chmod(stat.S_IRWXU)
                child.rename(root / os.urandom(12).hex())
            entry.rmdir()
    root.rmdir()
