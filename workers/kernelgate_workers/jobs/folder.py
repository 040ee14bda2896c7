"""The one folder that a job may write to."""

from pathlib import Path

from kernelgate_workers import disk


class JobFolder:
    """At the same path for every job of a slot, which compilers' caches depend on."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.workspace = root / "workspace"
        self.home = root / "home"
        self.control = root / "control"  # The job's scripts, and the suite's report.

    def create(self) -> None:
        self.remove()
        for folder in (self.workspace, self.home, self.control, self.root / "tmp"):
            folder.mkdir(parents=True)

    def remove(self) -> None:
        disk.remove(self.root)
