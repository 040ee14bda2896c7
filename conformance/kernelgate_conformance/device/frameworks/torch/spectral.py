"""Fourier transforms."""

from __future__ import annotations

import torch

from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = {
    **named("torch.fft", "fft2 irfft2 rfft2"),
    "fft": lambda x, n, axis, norm: torch.fft.fft(x, n, axis, norm),
    "ifft": lambda x, n, axis, norm: torch.fft.ifft(x, n, axis, norm),
    "irfft": lambda x, n, axis, norm: torch.fft.irfft(x, n, axis, norm),
    "rfft": lambda x, n, axis, norm: torch.fft.rfft(x, n, axis, norm),
}
