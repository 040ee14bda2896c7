"""Running a command so that nothing it starts survives it, or the worker."""

import atexit
import json
import os
import selectors
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kernelgate_workers.errors import TimedOut

_SUPERVISOR = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
_WATCH_SECONDS = 0.2
_CAPTURED_BYTES = 2**20


class _Supervisor:
    """A `supervisor.py` process. It runs one command at a time."""

    def __init__(self) -> None:
        self.line, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                _SUPERVISOR,
                env={
                    name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"
                },
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def outcome(self, reusable: bool) -> int:
        """Waits for the command's exit code."""
        try:
            code, clean = json.loads(self.line.recv(100))
        except (ValueError, ConnectionError):  # The supervisor itself was killed.
            self.close()
            _kill_session(self.process.pid)
            return 128 + abs(self.process.returncode)
        if clean and reusable:
            _idle.append(self)
        else:
            self.close()
        return int(code)

    def close(self) -> None:
        self.line.close()
        self.process.wait()


_idle: list[_Supervisor] = []


@atexit.register
def _close_idle_supervisors() -> None:
    while _idle:
        _idle.pop().close()


def run(
    command: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: Path,
    seconds: float,
    output: Callable[[bytes], object],
    watch: Callable[[], None] = lambda: None,
    cleanup: Sequence[str] = (),
    holding: Sequence[int] = (),
) -> int:
    """Returns the exit code, as a shell gives it. `watch` stops the command by raising.

    The descriptors in `holding` stay open until its last process has gone.
    """
    order = [*map(str, command)], dict(env), str(cwd), [*map(str, cleanup)]
    deadline = time.monotonic() + seconds

    def watch_and_time() -> None:
        watch()
        if time.monotonic() > deadline:
            limit = f"{seconds / 60:g} minutes" if seconds > 90 else f"{seconds:g} seconds"
            raise TimedOut(f"It ran past its limit of {limit}.")

    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", 0) as printed:
        with os.fdopen(writing, "wb", 0):
            supervisor = _hand_over(json.dumps(order), [writing, *holding])
        try:
            _relay(supervisor, printed.fileno(), output, watch_and_time)
        except BaseException:
            try:
                with suppress(OSError):
                    supervisor.line.shutdown(socket.SHUT_WR)
                # Its last words may say where it hung.
                _relay(supervisor, printed.fileno(), output, lambda: None)
            finally:
                supervisor.outcome(reusable=False)
            raise
    return supervisor.outcome(reusable=True)


def _hand_over(order: str, descriptors: list[int]) -> _Supervisor:
    while True:
        try:
            supervisor, is_new = _idle.pop(), False
        except IndexError:
            supervisor, is_new = _Supervisor(), True
        try:
            socket.send_fds(supervisor.line, [b"\0"], descriptors)
            supervisor.line.sendall(f"{order}\n".encode())
        except OSError:  # It was killed while it waited.
            supervisor.close()
            if is_new:
                raise
        else:
            return supervisor


def capture(
    command: Sequence[str],
    env: Mapping[str, str],
    seconds: float,
    watch: Callable[[], None] = lambda: None,
    *,
    cwd: Path = Path("/"),
    cleanup: Sequence[str] = (),
) -> tuple[int | None, str]:
    """The exit code, None after a timeout, and the end of what it printed."""
    printed = bytearray()

    def keep(chunk: bytes) -> None:
        printed.extend(chunk)
        del printed[:-_CAPTURED_BYTES]

    try:
        code = run(
            command, env=env, cwd=cwd, seconds=seconds, output=keep, watch=watch, cleanup=cleanup
        )
    except TimedOut:
        return None, f"no answer in {seconds:g} seconds"
    return code, printed.decode(errors="replace").strip()


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:500]


def _relay(
    supervisor: _Supervisor,
    printed: int,
    output: Callable[[bytes], object],
    watch: Callable[[], None],
) -> None:
    with selectors.DefaultSelector() as selector:
        for source in (printed, supervisor.line):
            selector.register(source, selectors.EVENT_READ)
        # Something that escaped the supervisor may hold the pipe, so its end is not waited for.
        reads_after_exit = 0
        while reads_after_exit < 64:
            ready = [key.fileobj for key, _ in selector.select(_WATCH_SECONDS)]
            reads_after_exit += supervisor.line in ready
            if printed in ready:
                if not (chunk := os.read(printed, 2**20)):
                    return
                output(chunk)
            elif ready:
                return
            watch()


def _kill_session(session: int) -> None:
    import psutil

    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == session:
                for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
                    process.kill()
