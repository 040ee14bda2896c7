"""How a backend finds out which kernels a call ran."""

from __future__ import annotations

from collections.abc import Sequence

from kernelgate_conformance.device.messages import Kernel


class Tracer:
    #: For the report: where the evidence comes from.
    evidence = ""

    def registered(self) -> dict[str, list[str]]:
        """The device's own kernels, each with its dtypes if the framework lists them."""
        raise NotImplementedError

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> Sequence[Kernel]:
        """The kernels since `start`, in order."""
        raise NotImplementedError

    def new_case(self) -> None:
        """Forgets the last case, so that only this one is found after a crash."""

    def after_crash(self, stderr: str) -> Sequence[Kernel] | None:
        """The kernels that another process had reached, if it left word of them."""
        return None
