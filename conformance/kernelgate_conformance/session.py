"""A backend in a child process, restarted whenever a case kills or hangs it."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.device import wire
from kernelgate_conformance.device.messages import Batch, Declaration, Kernel, Request, Response
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.launching.child import START_TIMEOUT, Child, Lost
from kernelgate_conformance.launching.stderr import crash_frame

DEFAULT_TIMEOUT = 30.0
_DEVICE = wire.__package__
#: In seconds. A host that sleeps this long for each case to come is awake before the last.
_QUICKEST_CASE = 5e-5


class Encoded(NamedTuple):
    """A request, as it goes to the device."""

    frame: bytes | memoryview
    timeout_factor: float
    #: The digest of an answer that need not be sent, since its verdict is known. Empty to be
    #: told the digest of any answer.
    known: bytes | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(wire.encode(request), request.timeout_factor)


class Session:
    """Starts the child at once, and waits for it only when first needed."""

    def __init__(self, backend: Backend, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.backend, self.timeout = backend, timeout
        self._child: Child | None = None
        self._declaration: Declaration | None = None
        self._ready = False
        self._environment: dict[str, str] = {}
        #: What else is closed with it.
        self.companions = contextlib.ExitStack()
        self._spawn()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.companions.close()
        if self._child:
            self._child.stop()
        self._child, self._ready = None, False

    def interrupt(self) -> None:
        """From another thread: ends the child, so that a wait for its answer ends too."""
        if child := self._child:
            child.kill()

    @property
    def declaration(self) -> Declaration:
        if self._declaration is None:
            self._started()
        assert self._declaration is not None
        return self._declaration

    def run(self, requests: Sequence[Request]) -> Iterator[Response]:
        """One response per request. The device works ahead while the caller judges."""
        for response in self.exchange([Encoded.of(request) for request in requests]):
            assert response is not None
            yield response

    def exchange(self, requests: Sequence[Encoded]) -> Iterator[Response | None]:
        """None stands for a request's known answer."""
        done = 0
        while done < len(requests):
            child, rest = self._started(), requests[done:]
            batch = wire.encode(Batch([each.known for each in rest]))
            child.write([batch, *(each.frame for each in rest)], self.timeout)
            for request in rest:
                replaced = False
                # Waking for each answer would cost as much as a small case.
                nap = _QUICKEST_CASE * (len(requests) - done - 1)
                try:
                    response = child.receive(self.timeout * request.timeout_factor, nap)
                except Lost as lost:
                    response, replaced = self._post_mortem(lost), True
                done += 1
                ended = response is not None and response.status in ("crashed", "timeout")
                if ended and not replaced:
                    self.close()
                yield response
                if ended:
                    break

    def _post_mortem(self, lost: Lost) -> Response:
        """Leaves a fresh process in the lost one's place, or none."""
        if not lost.replaced:
            self.close()
        kernels: tuple[Kernel, ...] | None = None
        if self.declaration.kernel_evidence:
            with contextlib.suppress(SuiteError):  # the next case will say that it cannot start
                kernels = self.ask(f"{_DEVICE}.registry.kernels_before_crash", lost.stderr)
        ran = [kernel for kernel in kernels or () if kernel.origin != "implied"]
        frame = crash_frame(lost.stderr) or (f"kernel `{ran[-1].name}`" if ran else None)
        place = f" in {frame}" if frame else ""
        if fallen := [kernel.name for kernel in ran if kernel.origin == "cpu"]:
            place += f", after `{fallen[-1]}` fell back to the CPU"
        return Response(lost.status, lost.explained(place), kernels=kernels, frame=frame)

    def ask(self, function: str, *arguments: Any, timeout: float = START_TIMEOUT) -> Any:
        """Calls `function(executor, *arguments)` on the device side, by its dotted name."""
        child = self._started()
        child.send((function, arguments), timeout)
        try:
            succeeded, value = child.receive(timeout)
        except Lost as lost:
            if not lost.replaced:
                self.close()
            succeeded, value = False, lost.explained()
        if not succeeded:
            raise SuiteError(f"{self.backend.name}: {value}")
        return value

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """As `ask`, for a function of this package."""
        return self.ask(f"{function.__module__}.{function.__name__}", *arguments)

    def _spawn(self) -> Child:
        backend = self.backend
        self._child = Child(backend, self._environment)
        self._child.send(
            {
                "adapter": backend.adapter,
                "location": backend.location,
                "device": backend.device,
                # Linux counts the thread that started the child as its parent.
                "die_with_parent": threading.current_thread() is threading.main_thread(),
                "traced": backend.traced,
                "settings": dict(backend.variant.settings),
            },
            START_TIMEOUT,
        )
        return self._child

    def _started(self) -> Child:
        child = self._child or self._spawn()
        if not self._ready:
            try:
                child.await_greeting()
                answer = child.receive(START_TIMEOUT)
            except Lost as lost:
                answer = lost.explained()
            if not isinstance(answer, Declaration):
                self.close()
                raise SuiteError(self._start_problem(str(answer)))
            if answer.tracer_environment and not self._environment:
                self._environment = answer.tracer_environment
                self.close()
                return self._started()
            without = self.backend.variant.without
            answer.relaxations = [name for name in answer.relaxations if name not in without]
            self._declaration, self._ready = answer, True
        return child

    def _start_problem(self, problem: str) -> str:
        backend = self.backend
        if problem.startswith("No module named"):
            problem += f" in {backend.python}; install it there, or name another with --python"
        return f"could not start {backend.name}: {problem}"
