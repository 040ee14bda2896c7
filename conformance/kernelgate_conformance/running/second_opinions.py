"""Runs a failing case on another backend, to say whose failure it is."""

import contextlib
from dataclasses import replace
from functools import cached_property

from kernelgate_conformance.backends import Backend, find_backend
from kernelgate_conformance.cases import Case
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.expectations.read import read_entries, shipped_files
from kernelgate_conformance.judge import Failure, Outcome
from kernelgate_conformance.running.batch_runner import BatchRunner
from kernelgate_conformance.session import Session

#: A device's failure is still the CPU's while it is at most this many times as bad.
_SAME_WITHIN = 2


def comparison(name: str, failure: Failure, outcome: Outcome) -> str:
    """For `--against`: what the backend `name` made of the same case."""
    if outcome.status == "passed":
        return f"only this device: {name} passes"
    if any(other.kind == failure.kind for other in outcome.failures):
        return f"the {name} kernel does this too"
    if outcome.failures:
        return f"{name} fails in another way ({outcome.failures[0].kind})"
    return f"{name} cannot say ({outcome.status})"


class FrameworkCpu:
    """The CPU of a device's own framework. It is started for the first failure."""

    def __init__(self, device: Backend, profile: str | None, timeout: float) -> None:
        self._device, self._profile, self._timeout = device, profile, timeout
        self._session: Session | None = None
        self._usable = device.device != "cpu" and bool(shipped_files(device.framework))

    def close(self) -> None:
        if self._session:
            self._session.close()

    def label(self, case: Case, failures: list[Failure]) -> None:
        """Marks the failures that the CPU shows too, and no more mildly."""
        if not self._usable or failures[0].kind == "internal":
            return
        known = [entry for entry in self._shipped if entry.matches(case) and not entry.variant]
        if skip := next((entry for entry in known if entry.skip), None):
            # It is not safe to run there, so it counts only where that very kernel ran.
            for failure in (x for x in failures if "fell back to the CPU" in x.reason):
                failure.framework_defect = skip.reason
            return
        theirs = {failure.kind: failure for failure in self._failures(case)}
        for failure in failures:
            if (other := theirs.get(failure.kind)) and _is_same(failure, other):
                reasons = (entry.reason for entry in known if entry.names(other))
                failure.framework_defect = next(reasons, "No shipped entry explains it.")

    def _failures(self, case: Case) -> list[Failure]:
        try:
            self._session = self._session or Session(self._backend(), self._timeout)
            ((_, outcome),) = BatchRunner(self._session, self._profile).judged([case])
        except SuiteError:  # a label is not worth the run
            self._usable = False
            return []
        return outcome.failures

    def _backend(self) -> Backend:
        device, name = self._device, f"{self._device.framework}:cpu"
        with contextlib.suppress(SuiteError):  # a variant that only the device has
            return replace(find_backend(name, None, device.variant_name), python=device.python)
        return replace(find_backend(name), python=device.python)

    @cached_property
    def _shipped(self) -> list[Entry]:
        return read_entries(shipped_files(self._device.framework))


def _is_same(ours: Failure, theirs: Failure) -> bool:
    if ours.kind == "crash":
        return ours.frame == theirs.frame or "fell back to the CPU" in ours.reason
    if ours.kind == "raised":
        return ours.reason == theirs.reason
    sizes = ((ours.error_ulps, theirs.error_ulps), (ours.wrong, theirs.wrong))
    return all((one or 0) <= _SAME_WITHIN * (other or 0) for one, other in sizes)
