"""Fourier transforms."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = named("paddle.fft", "fft fft2 ifft irfft irfft2 rfft rfft2")
