"""A backend in a child process, restarted whenever a case kills or hangs it."""

import contextlib
import fcntl
import os
import pickle
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.device import wire
from kernelgate_conformance.device.messages import Declaration, Died, Request, Response
from kernelgate_conformance.errors import SuiteError

DEFAULT_TIMEOUT = 30.0
_START_TIMEOUT = 300.0
_STDERR_BYTES = 1500
_PIPE_BYTES = 1 << 20
_BOOT = Path(wire.__file__).with_name("boot.py")


class _Lost(Exception):
    """The child stopped answering. If `replaced`, it has already put a fresh fork in its place."""

    def __init__(self, status: str, problem: str, replaced: bool = False) -> None:
        self.status, self.problem, self.replaced = status, problem, replaced


def _ending(code: int) -> str:
    with contextlib.suppress(ValueError):
        # A shell that wraps the interpreter reports a signal as 128 more than its number.
        return f"the process died of {signal.Signals(-code if code < 0 else code - 128).name}"
    return f"the process exited with status {code}"


class _Child:
    def __init__(self, backend: Backend) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop()
        try:
            self._process = subprocess.Popen(
                [backend.python, str(_BOOT)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=backend.environment(),
                bufsize=0,
            )
        except OSError as error:
            self._log.close()
            raise SuiteError(f"could not run {backend.python}: {error}") from error
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._input, self._output = self._process.stdin.fileno(), self._process.stdout.fileno()
        os.set_blocking(self._input, False)
        self._buffer = bytearray()
        if hasattr(fcntl, "F_SETPIPE_SZ"):
            for pipe in (self._input, self._output):
                with contextlib.suppress(OSError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def send(self, message: object, timeout: float) -> None:
        self.write(wire.encode(message), timeout)

    def write(self, data: bytes, timeout: float) -> None:
        """Gives up on a child that has gone or stopped reading: the next receive() says which."""
        rest = memoryview(data)
        with contextlib.suppress(BrokenPipeError):
            while rest and select.select([], [self._input], [], timeout)[1]:
                with contextlib.suppress(BlockingIOError):
                    rest = rest[os.write(self._input, rest) :]

    def await_greeting(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT
        while wire.GREETING not in self._buffer:
            self._read(deadline, _START_TIMEOUT)
        del self._buffer[: self._buffer.index(wire.GREETING) + len(wire.GREETING)]

    def receive(self, timeout: float) -> Any:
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
            raise _Lost("crashed", f"the answer was garbled ({error!r}){self._stderr()}") from error
        if isinstance(message, Died):
            self.write(wire.RESUME, timeout)
            raise _Lost("crashed", f"{_ending(message.returncode)}{self._stderr()}", replaced=True)
        return message

    def _read(self, deadline: float, timeout: float) -> None:
        if not select.select([self._output], [], [], max(0, deadline - time.monotonic()))[0]:
            raise _Lost("timeout", f"no answer in {timeout:g} s{self._stderr()}")
        data = os.read(self._output, _PIPE_BYTES)
        if not data:
            raise _Lost("crashed", f"{self._ending()}{self._stderr()}")
        self._buffer += data

    def _ending(self) -> str:
        try:
            return _ending(self._process.wait(10))
        except subprocess.TimeoutExpired:
            return "the process closed its output"

    def _stderr(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        raw = os.pread(self._log.fileno(), 8 * _STDERR_BYTES, max(0, size - 8 * _STDERR_BYTES))
        self._log.truncate(0)
        os.lseek(self._log.fileno(), 0, os.SEEK_SET)  # the child shares this offset
        lines = raw.decode(errors="replace").splitlines()
        ours = (f'  File "{_BOOT.parent}', "Extension modules:")
        text = "\n".join(line for line in lines if line.strip() and not line.startswith(ours))
        return f"; the last of stderr:\n{text[-_STDERR_BYTES:]}" if text else ""

    def stop(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe is not None
            pipe.close()
        self._process.kill()
        self._process.wait()
        self._log.close()


class Session:
    """Starts the child at once, and waits for it only when first needed."""

    def __init__(self, backend: Backend, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.backend, self.timeout = backend, timeout
        self._child: _Child | None = None
        self._declaration: Declaration | None = None
        self._ready = False
        self._spawn()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._child:
            self._child.stop()
        self._child, self._ready = None, False

    @property
    def declaration(self) -> Declaration:
        if self._declaration is None:
            self._started()
        assert self._declaration is not None
        return self._declaration

    def run(self, requests: Sequence[Request]) -> Iterator[Response]:
        """One response per request. The device works ahead while the caller judges."""
        done = 0
        while done < len(requests):
            child = self._started()
            child.send(list(requests[done:]), self.timeout)
            for request in requests[done:]:
                replaced = False
                try:
                    response: Response = child.receive(self.timeout * request.patience)
                except _Lost as lost:
                    response, replaced = Response(lost.status, lost.problem), lost.replaced
                done += 1
                ended = response.status in ("crashed", "timeout")
                if ended and not replaced:
                    self.close()
                yield response
                if ended:
                    break

    def ask(self, function: str, *arguments: Any, timeout: float = _START_TIMEOUT) -> Any:
        """Calls `function(executor, *arguments)` on the device side, by its dotted name."""
        child = self._started()
        child.send((function, arguments), timeout)
        try:
            succeeded, value = child.receive(timeout)
        except _Lost as lost:
            self.close()
            succeeded, value = False, lost.problem
        if not succeeded:
            raise SuiteError(f"{self.backend.name}: {value}")
        return value

    def _spawn(self) -> _Child:
        backend = self.backend
        self._child = _Child(backend)
        self._child.send(
            {
                "adapter": backend.adapter,
                "location": backend.location,
                "device": backend.device,
                # Linux counts the thread that started the child as its parent.
                "die_with_parent": threading.current_thread() is threading.main_thread(),
                "settings": dict(backend.variant.settings),
            },
            _START_TIMEOUT,
        )
        return self._child

    def _started(self) -> _Child:
        child = self._child or self._spawn()
        if not self._ready:
            try:
                child.await_greeting()
                answer = child.receive(_START_TIMEOUT)
            except _Lost as lost:
                answer = lost.problem
            if not isinstance(answer, Declaration):
                self.close()
                raise SuiteError(self._start_problem(str(answer)))
            without = self.backend.variant.without
            answer.relaxations = [name for name in answer.relaxations if name not in without]
            self._declaration, self._ready = answer, True
        return child

    def _start_problem(self, problem: str) -> str:
        backend = self.backend
        if problem.startswith("No module named"):
            problem += f" in {backend.python}; install it there, or name another with --python"
        return f"could not start {backend.name}: {problem}"
