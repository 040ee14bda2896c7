"""Fingerprints that say whether two failures are the same failure.

The exact one ignores only what changes from run to run by itself: addresses, folders, times, line
numbers. The loose one ignores every number.
"""

import hashlib
import re

_ALWAYS_NOISE = r"""
      \ufffd?\[[0-9;]*m                                  # colours
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b    # UUIDs
    | \b\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]{0,16}Z?
    | \b\d\d:\d\d:\d\d[\d.,]{0,10}
    | (?<![\w.])\d{1,12}(?:[.,]\d{1,12})?\ ?(?:[mnuµ]?s|secs?|seconds?)\b
    | (?<![\w.])/(?:[\w.@+-]{1,200}/){1,40}              # the folders of an absolute path
    | \btmp[a-z0-9_]{8}\b
    | \b(?:line|pid|port|thread|process)[ =:]{1,2}\d+
"""
# Each of these could be a value, such as a float's bits, unless its shape or its place says not.
_NOISE = re.compile(
    _ALWAYS_NOISE
    + r"""
    | \b0x(?:0000)?[0-9a-f]{12}\b                        # addresses
    | \b(?:at|addr(?:ess)?|p(?:oin)?te?r|[bps][cp])[ =:]{1,2}0x[0-9a-f]{6,}\b
    | \b(?=[0-9]{0,63}[a-f])(?![0-9a-f]{16}\b)[0-9a-f]{12,64}\b    # hashes
    | (?:\.(?:[ch](?:c|h|pp|xx)?|cuh?|xpu|hip|in[cl]|mm?|py[xi]?|go|rs|java|kt|scala|[cm]?[jt]sx?
        |rb|cs|swift|sh|cmake|txt|f\d*|php|lua|pl)|localhost):\d{1,6}(?::\d{1,4})?\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LOOSE_NOISE = re.compile(
    _ALWAYS_NOISE
    + r"""
    | \b0x[0-9a-f]{6,}\b
    | \b(?=[0-9]{0,63}[a-f])[0-9a-f]{12,64}\b
    | (?<=[a-z]):\d{1,6}(?::\d{1,4})?\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
_VALUE = re.compile(rf"\b(?:0x([0-9a-f]{{1,32}})|([0-9a-f]{{16}}))\b|{_NUMBER.pattern}", re.I)
_LARGEST = 1e300


def fingerprints(kind: str, text: str) -> tuple[str, str]:
    exact, loose = (" ".join(noise.sub("", text).split()) for noise in (_NOISE, _LOOSE_NOISE))
    return _digest(kind, exact), _digest(kind, _NUMBER.sub("#", loose))


def numbers(text: str) -> tuple[float, ...]:
    """Those that the exact fingerprint counts, in order."""
    return tuple(
        int(bits, 16) if (bits := found[1] or found[2]) else _finite(float(found[0]))
        for found in _VALUE.finditer(_NOISE.sub("", text))
    )


def _finite(value: float) -> float:
    return max(-_LARGEST, min(value, _LARGEST))


def _digest(kind: str, text: str) -> str:
    return hashlib.sha256(f"{kind}\n{text}".encode(errors="replace")).hexdigest()[:16]
