"""Checkouts that a slot keeps from one job to the next, so that only what differs is written.

Nothing that a job did stays. Whatever it changed has a newer change time, which no program can set
back, and is removed before the checkout is kept. So is `.git`, and any folder that is not where the
checkout put it. Git's index, which says what the remaining files are, is copied before the job
begins and never lies within its reach.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from kernelgate_workers import disk
from kernelgate_workers.errors import JobFailure
from kernelgate_workers.jobs import git

_MOST_REPOSITORIES = 3


class Kept:
    """For one job. Each entry, for the workspace or a submodule, has a `tree` and an `index`."""

    def __init__(self, root: Path, repository: str, workspace: Path) -> None:
        self._root, self._workspace = root, workspace
        self._own = root / git.folder_name(repository)
        self._stamp = self._own / "stamp"
        self._made: list[tuple[Path, Path]] = []  # Each folder and its entry, outermost first.
        self._inodes: dict[str, int] = {}  # Of every folder that was checked out.

    def check_out(
        self, mirror: git.Mirror, commit: str, folder: Path, url: str, refs: dict[str, str]
    ) -> dict[str, str | None]:
        """Returns its `git.folders`."""
        entry = self._own / git.folder_name(f"{folder.relative_to(self._workspace)}\0{url}")
        if self._will_do(entry, mirror, commit):
            disk.remove(folder)
            (entry / "tree").rename(folder)
            (folder / ".git").mkdir()
            (entry / "index").rename(folder / ".git/index")
        mirror.check_out(commit, folder, url, refs)
        disk.remove(entry)
        entry.mkdir(parents=True)
        shutil.copy2(folder / ".git/index", entry)
        (entry / "commit").write_text(commit)
        self._made.append((folder, entry))
        folders = git.folders(folder)
        for path in (str(folder), *(f"{folder}/{name}" for name in folders)):
            with suppress(OSError):  # Git makes no empty folder.
                self._inodes[path] = os.lstat(path).st_ino
        return folders

    def seal(self) -> None:
        """Whatever changes from here on is the job's."""
        self._stamp.write_text("checked out")
        tick = self._own / "tick"
        tick.write_text("later")
        while tick.stat().st_mtime_ns <= self._stamp.stat().st_mtime_ns:  # The clock is coarse.
            time.sleep(0.001)
            tick.write_text("later")

    def keep(self) -> None:
        """Once the job has ended. What cannot be cleaned goes with the job's folder."""
        with suppress(OSError, subprocess.SubprocessError, JobFailure):
            if self._workspace.resolve() == self._workspace and self._is_ours(self._workspace):
                self._undo_the_job()
                for folder, entry in reversed(self._made):
                    if folder.resolve() == folder and folder.is_dir():
                        folder.rename(entry / "tree")
        by_use = sorted(self._root.glob("*"), key=lambda each: each.stat().st_mtime, reverse=True)
        for old in by_use[_MOST_REPOSITORIES:]:
            disk.remove(old)

    def _will_do(self, entry: Path, mirror: git.Mirror, commit: str) -> bool:
        """Attributes decide how files are written, and git does not write them anew for that."""
        if not (entry / "tree").exists():
            return False
        before = (entry / "commit").read_text()
        asked = ("diff-tree", "-r", "--name-only", before, commit, "--", "*.gitattributes")
        try:
            return before == commit or not git.git(mirror.path, *asked)
        except git.GitError:
            return False

    def _undo_the_job(self) -> None:
        gits = ["-name", ".[gG][iI][tT]", "-print0", "-prune"]
        listed = subprocess.run(
            ["find", ".", *gits, "-o", "-cnewer", self._stamp.absolute(), "-print0"],
            cwd=self._workspace,
            env=os.environ | {"LC_ALL": "C"},
            capture_output=True,
            check=True,
        )
        mode = self._own.stat().st_mode
        for name in listed.stdout.split(b"\0")[:-1]:
            path = self._workspace / os.fsdecode(name)
            if not self._is_ours(path):
                disk.remove(path)
                continue
            path.chmod(mode)
            os.chown(path, -1, self._own.stat().st_gid)
            if sys.platform == "linux":
                for attribute in os.listxattr(path):
                    if not attribute.startswith("security."):
                        os.removexattr(path, attribute)
            # A folder that was moved here may look unchanged, as the files in it do.
            for child in path.iterdir():
                if child.is_dir() and not child.is_symlink() and not self._is_ours(child):
                    disk.remove(child)
        self._own.touch()

    def _is_ours(self, path: Path) -> bool:
        """Whether it is a folder, and the one that the checkout put there."""
        if path.is_symlink() or not path.is_dir():
            return False
        return self._inodes.get(str(path)) == path.stat().st_ino
