"""Lining up two sets of results."""

import numpy as np
from numpy.typing import NDArray

from kernelgate_service.results.sheets import Sheet

ABSENT = 255


def aligned(sheet: Sheet, other: Sheet) -> NDArray[np.uint8]:
    """For each of `sheet`'s names, its status code in `other`, or ABSENT."""
    if sheet.names is other.names:
        return other.codes
    if len(other.codes) < len(sheet.codes) // 10:
        codes = np.full(len(sheet.codes), ABSENT, np.uint8)
        names = other.names.all()
        places = sheet.names.places(names)
        shared = [n for n, name in enumerate(names) if name in places]
        codes[[places[names[n]] for n in shared]] = other.codes[shared]
        return codes
    theirs = dict(zip(other.names.all(), other.codes.tolist(), strict=True))
    return np.array([theirs.get(name, ABSENT) for name in sheet.names.all()], np.uint8)
