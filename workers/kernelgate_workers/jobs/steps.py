"""How a job's commands ended, and in which of its steps."""

import signal
from collections.abc import Mapping
from contextlib import suppress

from kernelgate_workers import disk
from kernelgate_workers.jobs.folder import JobFolder
from kernelgate_workers.protocol.messages import MOST_NAMED, STEP_MARK, FailedStep, Finish


class Steps:
    def __init__(self, names: list[str], folder: JobFolder) -> None:
        self._names = names
        self._root = folder.root
        self._mark = folder.control / STEP_MARK

    def ended(self, code: int) -> Finish:
        step = self.current()
        if code == 0 and not (step and step.not_run):
            return Finish(outcome="passed", exit_code=0)
        how = f"exited with {code}"
        with suppress(ValueError):
            how += f" ({signal.Signals(code - 128).name})"
        message = f"It {how}."
        if step and len(self._names) > 1:
            message = f"Step {step.number} of {len(self._names)}, `{step.name}`, {how}."
            if step.not_run:
                later = "The step" if step.not_run == 1 else f"The {step.not_run} steps"
                message += f" {later} after it did not run."
        return Finish(outcome="failed", exit_code=code, message=message, failed_step=step)

    def current(self) -> FailedStep | None:
        """The last that began. Without a mark that is the first, so losing it passes nothing."""
        if not self._names:
            return None
        number = 1
        if self._has_mark():
            with suppress(OSError, ValueError), self._mark.open("rb") as file:
                number = min(max(int(file.read(10)), 1), len(self._names))
        not_run = len(self._names) - number
        return FailedStep(number=number, name=self._names[number - 1], not_run=not_run)

    def written_earlier(self, times: Mapping[str, int]) -> list[str]:
        """The files that were finished before the current step began."""
        began = self._mark.stat().st_mtime_ns if self._has_mark() else 0
        return [name for name, time in times.items() if time < began][:MOST_NAMED]

    def _has_mark(self) -> bool:
        return disk.inside(self._root, self._mark) and self._mark.is_file()
