"""Runs one command, and outlives every process that it starts. A script; standard library only.

Its standard input is a pipe from the worker. When that closes, because the job is to stop or the
worker has died, it ends the whole tree. The first line on it says what to run.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 3
CANNOT_START = 126
_PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    order = json.loads(sys.stdin.readline() or "null")
    if order is None:
        return CANNOT_START
    _adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    options = {"env": order["env"], "stdin": subprocess.DEVNULL}
    try:
        child = subprocess.Popen(order["command"], cwd=order["cwd"], process_group=0, **options)
    except OSError as error:
        print(f"kernelgate: cannot run {order['command'][0]}: {error.strerror}")
        return CANNOT_START

    codes: dict[int, int] = {}
    while _reap(codes) and child.pid not in codes:
        if sys.stdin in select.select([sys.stdin, woken], [], [])[0]:
            break
        os.read(woken, 4096)
    _end_tree(child.pid, codes)
    if order["cleanup"]:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(order["cleanup"], capture_output=True, timeout=60, **options)
    child.returncode = codes.get(child.pid, -signal.SIGKILL)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _adopt_orphans() -> None:
    """On Linux, a process that detaches itself becomes this one's child and not init's."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _reap(codes: dict[int, int]) -> bool:
    """Notes the exit code of each child that has ended. True while any is left."""
    try:
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return True
            codes[pid] = os.waitstatus_to_exitcode(status)
    except ChildProcessError:
        return False


def _end_tree(group: int, codes: dict[int, int]) -> None:
    if sys.platform == "linux" and not _reap(codes):
        return
    started = time.monotonic()
    asked: set[int] = set()
    # A process stuck in a driver cannot be killed, so the wait has an end.
    while (waited := time.monotonic() - started) < GRACE_SECONDS + 5:
        alive = _tree(group, asked)
        if not _reap(codes) and not alive:
            return
        patient = waited < GRACE_SECONDS
        for pid in alive - asked if patient else alive:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGTERM if patient else signal.SIGKILL)
        asked = alive
        time.sleep(0.02)


def _tree(group: int, seen: set[int]) -> set[int]:
    """Descendants, and what has lost its parent but is in the job's group or was seen before."""
    table = _processes()
    found = {os.getpid()} | {pid for pid, _, its in table if its == group or pid in seen}
    while more := {pid for pid, parent, _ in table if parent in found} - found:
        found |= more
    return found - {os.getpid()}


def _processes() -> list[tuple[int, int, int]]:
    """Each live process's id, parent and group."""
    if sys.platform == "linux":
        rows = []
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
            with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
                state, parent, group = file.read().rpartition(b")")[2].split()[:3] or [b"Z"] * 3
                if state != b"Z":
                    rows.append((int(name), int(parent), int(group)))
        return rows
    command = ["/bin/ps", "-axo", "pid=,ppid=,pgid=,state="]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ps:
        listed = [line.split() for line in ps.communicate()[0].splitlines()]
    return [
        (int(pid), int(parent), int(group))
        for pid, parent, group, state in listed
        if int(pid) != ps.pid and not state.startswith("Z")
    ]


if __name__ == "__main__":
    sys.exit(main())
