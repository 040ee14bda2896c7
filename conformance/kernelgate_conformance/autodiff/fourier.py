"""How Fourier transforms are differentiated: each one's transpose is another transform."""

from functools import partial

import numpy as np

from kernelgate_conformance.autodiff.bounded import Bounded, size
from kernelgate_conformance.autodiff.traced import Traced
from kernelgate_conformance.ops.spectral import error_growth


def transform(name: str, x: Traced, n: int | None, axis: int, norm: str) -> Traced:
    arithmetic, given = x.number.arithmetic, x.shape[axis]
    result = getattr(np.fft, name)(x.number.value, n, axis, norm)
    length = n or (result if name == "irfft" else x).shape[axis]

    def pull(cotangent: Bounded) -> Bounded:
        inverse = name.startswith("i")
        whole = (np.fft.ifft if inverse else np.fft.fft)(cotangent.value, length, axis, norm)  # type: ignore[arg-type]
        whole, bins = np.moveaxis(whole, axis, -1), np.arange(length)
        spread = np.sqrt(np.sum(size(whole) ** 2, -1, keepdims=True))
        # Each of irfft's inputs but the first and the middle also stands for its mirror image.
        counts = np.sign(length - 2 * bins) + (bins > 0) if name == "irfft" else np.ones(length)
        counts = np.maximum(counts, 0)
        found = Bounded(
            whole * counts,
            error_growth(length) * arithmetic.dtype.eps * spread * counts,
            arithmetic,
        )
        widths = [(0, 0)] * (whole.ndim - 1) + [(0, max(given - length, 0))]
        fitted = found.moved(lambda each: np.pad(each[..., :given], widths))
        return fitted.moved(partial(np.moveaxis, source=-1, destination=axis))

    return Traced(arithmetic.exact(result), [(x, pull)])
