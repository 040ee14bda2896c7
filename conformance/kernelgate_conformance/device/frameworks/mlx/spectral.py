"""Fourier transforms."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = named("mlx.core.fft", "fft ifft irfft rfft")
# There is no complex128 to hold the result.
LACKS = dict.fromkeys(CALLS, "float64")
