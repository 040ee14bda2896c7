"""Makes a crash cheap, and leaves no process behind. Linux only; elsewhere the host restarts us."""

from __future__ import annotations

import ctypes
import faulthandler
import itertools
import mmap
import os
import signal
import sys
from collections.abc import Callable

_PR_SET_PDEATHSIG = 1
_ATTEMPT_SECONDS = 30
_SIGNAL_STACK = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE)


def die_with_parent() -> None:
    """A hung kernel never reads the end of its input, so it would outlive a killed host."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def report_fatal_signals() -> None:
    """Prints Python's stack, and then lets the framework's own handler print the native one.

    That handler runs on faulthandler's alternate stack, which is too small for it.
    """
    faulthandler.enable(all_threads=False)
    if sys.platform == "linux":
        stack = ctypes.addressof(ctypes.c_char.from_buffer(_SIGNAL_STACK))
        # A stack_t: the address, flags that padding widens to a word, and the size.
        ctypes.CDLL(None).sigaltstack((ctypes.c_size_t * 3)(stack, 0, len(_SIGNAL_STACK)), None)


def works_in_fork(attempt: Callable[[], object]) -> bool:
    """A driver that was loaded before a fork may refuse to work after it, or hang."""
    pid = os.fork()
    if pid == 0:
        die_with_parent()
        signal.alarm(_ATTEMPT_SECONDS)
        try:
            attempt()
        finally:
            os._exit(1 if sys.exc_info()[0] else 0)
    return os.waitpid(pid, 0)[1] == 0


def supervise(work: Callable[[bool], None], report_death: Callable[[int], None]) -> None:
    """Runs `work` in a fork, and again after each crash, so the framework is imported once.

    `work` is told whether it is the first.
    """
    for deaths in itertools.count():
        pid = os.fork()
        if pid == 0:
            die_with_parent()
            try:
                work(deaths == 0)
            finally:
                os._exit(1 if sys.exc_info()[0] else 0)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if code >= 0:
            os._exit(code)
        report_death(code)
