"""Makes a crash cheap, and leaves no process behind. Linux only; elsewhere the host restarts us."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
from collections.abc import Callable

_PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    """A hung kernel never reads the end of its input, so it would outlive a killed host."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def supervise(work: Callable[[], None], report_death: Callable[[int], None]) -> None:
    """Runs `work` in a fork, and again after each crash, so the framework is imported once."""
    while True:
        pid = os.fork()
        if pid == 0:
            die_with_parent()
            try:
                work()
            finally:
                os._exit(1 if sys.exc_info()[0] else 0)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if code >= 0:
            os._exit(code)
        report_death(code)
