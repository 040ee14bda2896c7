"""Running a probe's command for one card, beside the worker or inside a pool's wrapper."""

import os
import secrets
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from kernelgate_workers import processes
from kernelgate_workers.config import Config
from kernelgate_workers.devices.discovery import Card
from kernelgate_workers.environment import base_environment
from kernelgate_workers.jobs import script
from kernelgate_workers.jobs.folder import JobFolder
from kernelgate_workers.wrappers import Wrapping

_NO_PROGRAM = (126, 127)  # As a shell exits when it cannot start a command.


class CannotProbe(Exception):
    """The probe itself did not run, which says nothing about the card."""


class Prober:
    def __init__(self, config: Config, scratch: Path) -> None:
        self._config = config
        self._scratch = scratch
        probe = config.probe
        self.python = probe.python or ("python3" if probe.in_wrapper else sys.executable)

    def run(
        self, command: list[str], card: Card, watch: Callable[[], None]
    ) -> tuple[int | None, str]:
        """The exit code, None after a timeout, and what it printed. Raises CannotProbe."""
        seconds = self._config.probe.timeout_seconds
        if self._config.probe.in_wrapper:
            code, printed = self._run_wrapped(command, card, watch)
        else:
            env = {**os.environ, **self._config.env, **card.variables}
            code, printed = processes.capture(command, env, seconds, watch)
        if code in _NO_PROGRAM:
            raise CannotProbe(processes.last_line(printed) or f"{command[0]} cannot be started")
        return code, printed

    def _run_wrapped(
        self, command: list[str], card: Card, watch: Callable[[], None]
    ) -> tuple[int | None, str]:
        settings = self._config.for_probe()
        self._scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as root:
            folder, mirrors = JobFolder(Path(root, "job")), Path(root, "mirrors")
            folder.create()
            mirrors.mkdir()
            image, name = next(iter(settings.images), ""), f"kernelgate-{secrets.token_hex(8)}"
            wrapping = Wrapping(settings, card, folder.root, mirrors, image, name)
            variables = {**wrapping.passed_on, **settings.env, **wrapping.card_variables}
            script.write_start(folder, variables, [f"exec {shlex.join(command)}"])
            code, printed = processes.capture(
                [*wrapping.command, *script.START],
                base_environment(settings),
                self._config.probe.timeout_seconds,
                watch,
                cwd=folder.workspace,
                cleanup=wrapping.cleanup,
            )
            if not (folder.control / script.STARTED).exists():
                raise CannotProbe(f"the wrapper did not start it: {processes.last_line(printed)}")
            return code, printed
