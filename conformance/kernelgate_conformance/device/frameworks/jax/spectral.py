"""Fourier transforms."""

from __future__ import annotations

from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = named("jax.numpy.fft", "fft ifft irfft rfft")
