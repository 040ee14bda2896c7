"""The framework's CPU, in a process of its own, as the judge of calls that have no spec."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import psutil

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.device.calls import oracle
from kernelgate_conformance.device.calls.oracle import Measurement, Probe
from kernelgate_conformance.device.messages import Request
from kernelgate_conformance.errors import NotJudged, SuiteError
from kernelgate_conformance.launching.child import without_stderr
from kernelgate_conformance.session import Session

Parameters = list[tuple[str, str | None]]


class Cpu:
    """Started when first needed, and again in each process that it is copied to."""

    def __init__(self, backend: Backend, timeout: float) -> None:
        self.backend, self.timeout = backend, timeout
        #: What one call may take. The device, the host and other jobs need theirs too.
        self.memory = psutil.virtual_memory().total // 4
        self._session: Session | None = None
        self._limited = False
        self._parameters: dict[str, Parameters | NotJudged] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_session": None, "_limited": False}

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session, self._limited = None, False

    def _ask(self, function: Callable[..., Any], *arguments: Any, factor: float = 1) -> Any:
        self._session = session = self._session or Session(self.backend)
        if not self._limited:
            session.call(oracle.limit_memory, self.memory)
            self._limited = True
        try:
            name = f"{oracle.__name__}.{function.__name__}"
            return session.ask(name, *arguments, timeout=self.timeout * factor)
        except SuiteError:
            self._limited = False
            raise

    def parameters(self, function: str) -> Parameters:
        """Nothing is called, here or on the device, before this has accepted its name."""
        if function not in self._parameters:
            try:
                self._parameters[function] = self._ask(oracle.parameters, function)
            except SuiteError as error:
                _, refused, reason = str(error).partition("Unsupported: ")
                if not refused:
                    raise
                self._parameters[function] = NotJudged("unsupported", reason)
        if isinstance(found := self._parameters[function], NotJudged):
            raise found
        return found

    @cached_property
    def ops_called_directly(self) -> frozenset[str]:
        return frozenset(self._ask(oracle.ops_called_directly))

    def probe(self, request: Request, with_outputs: bool = False) -> Probe:
        started = time.monotonic()
        try:
            found: Probe = self._ask(
                oracle.probe, request, with_outputs, factor=request.timeout_factor
            )
        except SuiteError as error:
            slow = time.monotonic() - started >= self.timeout * request.timeout_factor
            return Probe("too large" if slow else "crashed", without_stderr(str(error)))
        return replace(found, timeout_share=(time.monotonic() - started) / self.timeout)

    def measure(
        self, request: Request, widened: bool, widens: bool, seeds: int
    ) -> list[Measurement]:
        arguments = request, widened, widens, seeds
        try:
            found: list[Measurement] = self._ask(
                oracle.measure, *arguments, factor=10 * request.timeout_factor
            )
        except SuiteError as error:
            raise NotJudged("unsupported", f"no reference: {without_stderr(str(error))}") from None
        return found
