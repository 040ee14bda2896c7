"""Running a command so that nothing it starts survives it, or the worker."""

import marshal
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kernelgate_workers.errors import TimedOut

_KEEPER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py"))]
_WATCH_SECONDS = 0.2
_CAPTURED_BYTES = 2**20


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

    with subprocess.Popen(
        _KEEPER,
        env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        pass_fds=holding,
    ) as keeper:
        assert keeper.stdin
        try:
            keeper.stdin.write(marshal.dumps(order))
            keeper.stdin.flush()
            _relay(keeper, output, watch_and_time)
        finally:
            keeper.stdin.close()
            _relay(keeper, output, lambda: None)  # Its last words may say where it hung.
    if keeper.returncode < 0:
        _kill_session(keeper.pid)
        return 128 - keeper.returncode
    return keeper.returncode


def capture(
    command: Sequence[str],
    env: Mapping[str, str],
    seconds: float,
    watch: Callable[[], None] = lambda: None,
) -> tuple[int | None, str]:
    """The exit code, None after a timeout, and the end of what it printed."""
    printed = bytearray()

    def keep(chunk: bytes) -> None:
        printed.extend(chunk)
        del printed[:-_CAPTURED_BYTES]

    try:
        code = run(command, env=env, cwd=Path("/"), seconds=seconds, output=keep, watch=watch)
    except TimedOut:
        return None, f"no answer in {seconds:g} seconds"
    return code, printed.decode(errors="replace").strip()


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:500]


def _relay(
    keeper: subprocess.Popen[bytes], output: Callable[[bytes], object], watch: Callable[[], None]
) -> None:
    assert keeper.stdout
    with selectors.DefaultSelector() as selector:
        selector.register(keeper.stdout, selectors.EVENT_READ)
        # Something that escaped the keeper may hold the pipe, so its end is not waited for.
        reads_after_exit = 0
        while reads_after_exit < 64:
            gone = keeper.poll() is not None
            reads_after_exit += gone
            if selector.select(0 if gone else _WATCH_SECONDS):
                if not (chunk := os.read(keeper.stdout.fileno(), 2**20)):
                    return
                output(chunk)
            elif gone:
                return
            watch()


def _kill_session(session: int) -> None:
    """For when the keeper itself was killed."""
    import psutil

    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == session:
                for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
                    process.kill()
