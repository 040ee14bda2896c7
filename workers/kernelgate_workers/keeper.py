"""Runs one command, and outlives every process that it starts. A script; standard library only.

Its standard input is a pipe from the worker. When that closes, because the job is to stop or the
worker has died, it ends the whole tree. What to run comes first on it.

It starts once for each command, so it loads few modules: `json` and `subprocess` would double that.
"""

import marshal
import os
import select
import signal
import sys
import time

GRACE_SECONDS = 3
CANNOT_START = 126
_PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    try:
        command, env, cwd, cleanup = marshal.load(sys.stdin.buffer)
    except EOFError:
        return CANNOT_START
    _adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    child = os.fork() or _become(command, env, cwd)

    codes: dict[int, int] = {}
    while _reap(codes) and child not in codes:
        if sys.stdin in select.select([sys.stdin, woken], [], [])[0]:
            break
        os.read(woken, 4096)
    _end_tree(child, codes)
    if cleanup:
        _clean_up(cleanup, env)
    code = codes.get(child, -signal.SIGKILL)
    return code if code >= 0 else 128 - code


def _become(command: list[str], env: dict[str, str], cwd: str) -> int:
    """Never returns. The command gets no input and none of the worker's locks."""
    try:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)  # noqa: PTH208
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.chdir(cwd)
        os.execvpe(command[0], command, env)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", error)
        print(f"kernelgate: cannot run {command[0]}: {why}", flush=True)
    finally:
        os._exit(CANNOT_START)


def _clean_up(command: list[str], env: dict[str, str]) -> None:
    import subprocess
    from contextlib import suppress

    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)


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
    from contextlib import suppress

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
    import subprocess
    from contextlib import suppress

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
    os._exit(main())  # An orderly end would take as long as the start.
