"""Runs commands, and outlives every process that they start. A script; standard library only.

Its standard input is a socket to the worker. A command comes on it, with the descriptors for its
output and its locks, and once its whole tree has ended the exit code goes back. When the socket
closes, because the job is to stop or the worker has died, it ends the tree and exits.

It then waits for another command, since starting Python costs more than a small job does.
"""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 3
CANNOT_START = 126
_PR_SET_CHILD_SUBREAPER = 36
_MOST_DESCRIPTORS = 16


def main() -> None:
    _adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    with socket.socket(fileno=0) as worker, suppress(ConnectionError, json.JSONDecodeError):
        clean = True
        while clean and (descriptors := socket.recv_fds(worker, 1, _MOST_DESCRIPTORS)[1]):
            with worker.makefile("rb") as orders:
                order = json.loads(orders.readline())
            code, clean = _keep(worker, woken, descriptors[0], *order)
            for descriptor in descriptors:
                os.close(descriptor)
            worker.sendall(json.dumps([code, clean]).encode())


def _keep(
    worker: socket.socket,
    woken: int,
    output: int,
    command: list[str],
    env: dict[str, str],
    cwd: str,
    cleanup: list[str],
) -> tuple[int, bool]:
    """The exit code, and whether it left no process behind."""
    try:  # The command gets no input and none of the worker's locks.
        child = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    except (OSError, ValueError) as error:
        why = f"kernelgate: cannot run {command[0]}: {getattr(error, 'strerror', error)}\n"
        os.write(output, why.encode(errors="replace"))
        return CANNOT_START, True
    codes: dict[int, int] = {}
    while _reap(codes) and child.pid not in codes:
        if worker.fileno() in select.select([worker.fileno(), woken], [], [])[0]:
            break
        os.read(woken, 4096)
    _end_tree(child.pid, codes)
    code = child.returncode = codes.get(child.pid, -signal.SIGKILL)
    if cleanup:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                cleanup, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
            )
    return code if code >= 0 else 128 - code, not _reap(codes)


def _adopt_orphans() -> None:
    """On Linux, a process that detaches itself becomes this one's child and not init's."""
    if sys.platform == "linux":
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
        in_grace = waited < GRACE_SECONDS
        for pid in alive - asked if in_grace else alive:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGTERM if in_grace else signal.SIGKILL)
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
        for stat in (f / "stat" for f in Path("/proc").iterdir() if f.name.isdigit()):
            with suppress(OSError):
                state, parent, group = (
                    stat.read_bytes().rpartition(b")")[2].split()[:3] or [b"Z"] * 3
                )
                if state != b"Z":
                    rows.append((int(stat.parent.name), int(parent), int(group)))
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
    main()
