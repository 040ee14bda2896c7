"""The process that calls kernels, and the pipes to it."""

import contextlib
import fcntl
import os
import pickle
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.device import wire
from kernelgate_conformance.device.messages import Died
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.launching.stderr import last_lines

START_TIMEOUT = 300.0
_STDERR_BYTES = 1 << 16
#: What faulthandler writes on a fatal signal, and how long the process then has to end.
_FATAL, _DYING_SECONDS = b"Fatal Python error: ", 2.0
_BEFORE_STDERR = "; the last of stderr"
_PIPE_BYTES = 1 << 20
_PARTS_AT_ONCE = os.sysconf("SC_IOV_MAX")
_BOOT = Path(wire.__file__).with_name("boot.py")


class Lost(Exception):
    """The child stopped answering. If `replaced`, it has already put a fresh fork in its place."""

    def __init__(self, status: str, problem: str, stderr: str, replaced: bool = False) -> None:
        self.status, self.problem, self.stderr, self.replaced = status, problem, stderr, replaced

    def explained(self, place: str = "") -> str:
        text = last_lines(self.stderr)
        return self.problem + place + (f"{_BEFORE_STDERR}:\n{text}" if text else "")


def without_stderr(reason: str) -> str:
    """What `Lost.explained` said, less the output that it quotes."""
    return reason.partition(_BEFORE_STDERR)[0]


def _ending(code: int) -> str:
    with contextlib.suppress(ValueError):
        # A shell that wraps the interpreter reports a signal as 128 more than its number.
        return f"the process died of {signal.Signals(-code if code < 0 else code - 128).name}"
    return f"the process exited with status {code}"


class Child:
    def __init__(self, backend: Backend, environment: Mapping[str, str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop()
        try:
            self._process = subprocess.Popen(
                [backend.python, str(_BOOT)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={**backend.environment(), **environment},
                bufsize=0,
            )
        except OSError as error:
            self._log.close()
            raise SuiteError(f"could not run {backend.python}: {error}") from error
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._input, self._output = self._process.stdin.fileno(), self._process.stdout.fileno()
        os.set_blocking(self._input, False)
        self._buffer, self._chunk = bytearray(), memoryview(bytearray(_PIPE_BYTES))
        if hasattr(fcntl, "F_SETPIPE_SZ"):
            for pipe in (self._input, self._output):
                with contextlib.suppress(OSError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def send(self, message: object, timeout: float) -> None:
        self.write([wire.encode(message)], timeout)

    def write(self, parts: Sequence[bytes | memoryview], timeout: float) -> None:
        """Gives up on a child that has gone or stopped reading: the next receive() says which."""
        rest = [memoryview(part) for part in parts]
        with contextlib.suppress(BrokenPipeError):
            while rest and select.select([], [self._input], [], timeout)[1]:
                with contextlib.suppress(BlockingIOError):
                    written = os.writev(self._input, rest[:_PARTS_AT_ONCE])
                    while rest and written >= len(rest[0]):
                        written -= len(rest.pop(0))
                    if written:
                        rest[0] = rest[0][written:]

    def await_greeting(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while wire.GREETING not in self._buffer:
            self._read(deadline, START_TIMEOUT)
        del self._buffer[: self._buffer.index(wire.GREETING) + len(wire.GREETING)]

    def receive(self, timeout: float, nap: float = 0) -> Any:
        """If no answer has been read ahead, sleeps `nap` seconds to let several gather."""
        if nap and not self._buffer:
            time.sleep(nap)
        deadline, start = time.monotonic() + timeout, wire.HEADER.size
        while len(self._buffer) < start:
            self._read(deadline, timeout)
        end = start + wire.HEADER.unpack_from(self._buffer)[0]
        while len(self._buffer) < end:
            self._read(deadline, timeout)
        frame = self._buffer[start:end]
        del self._buffer[:end]
        try:
            message = pickle.loads(frame)
        except Exception as error:
            raise Lost("crashed", f"the answer was garbled ({error!r})", self._stderr()) from error
        if isinstance(message, Died):
            lost = Lost("crashed", _ending(message.returncode), self._stderr(), replaced=True)
            self.write([wire.RESUME], timeout)
            raise lost
        return message

    def _read(self, deadline: float, timeout: float) -> None:
        dying = False
        while not self._answers_within(min(_DYING_SECONDS, deadline - time.monotonic())):
            if dying:  # a framework's own signal handler can deadlock on a damaged heap
                raise Lost("crashed", "the process hung after a fatal signal", self._stderr())
            if time.monotonic() >= deadline:
                raise Lost("timeout", f"no answer in {timeout:g} s", self._stderr())
            dying = _FATAL in self._log_tail()
        count = os.readv(self._output, [self._chunk])
        if not count:
            raise Lost("crashed", self._ending(), self._stderr())
        self._buffer += self._chunk[:count]

    def _answers_within(self, seconds: float) -> bool:
        return bool(select.select([self._output], [], [], max(0, seconds))[0])

    def _log_tail(self) -> bytes:
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), _STDERR_BYTES, max(0, size - _STDERR_BYTES))

    def _ending(self) -> str:
        try:
            return _ending(self._process.wait(10))
        except subprocess.TimeoutExpired:
            return "the process closed its output"

    def _stderr(self) -> str:
        raw = self._log_tail()
        self._log.truncate(0)
        os.lseek(self._log.fileno(), 0, os.SEEK_SET)  # the child shares this offset
        return raw.decode(errors="replace")

    def kill(self) -> None:
        self._process.kill()

    def stop(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe is not None
            pipe.close()
        self._process.kill()
        self._process.wait()
        self._log.close()
