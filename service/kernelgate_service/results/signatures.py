"""Fingerprints that say whether two failures are the same failure.

The exact one ignores only what changes from run to run by itself: addresses, folders, times, line
numbers. The loose one ignores every number.
"""

import hashlib
import re

_NOISE = re.compile(
    r"""
      \ufffd?\[[0-9;]*m                                  # colours
    | \b0x[0-9a-f]{6,}\b                                 # addresses
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b    # UUIDs
    | \b(?=[0-9]{0,63}[a-f])[0-9a-f]{12,64}\b            # hashes
    | \b\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]{0,16}Z?
    | \b\d\d:\d\d:\d\d[\d.,]{0,10}
    | (?<![\w.])\d{1,12}(?:[.,]\d{1,12})?\ ?(?:[mnuµ]?s|secs?|seconds?)\b
    | (?<![\w.])/(?:[\w.@+-]{1,200}/){1,40}              # the folders of an absolute path
    | \btmp[a-z0-9_]{8}\b
    | (?<=[a-z]):\d{1,6}(?::\d{1,4})?\b                  # file.cc:12, host:8080
    | \b(?:line|pid|port|thread|process)[ =:]{1,2}\d+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?")


def fingerprints(kind: str, text: str) -> tuple[str, str]:
    steady = " ".join(_NOISE.sub("", text).split())
    return _digest(kind, steady), _digest(kind, _NUMBER.sub("#", steady))


def _digest(kind: str, text: str) -> str:
    return hashlib.sha256(f"{kind}\n{text}".encode(errors="replace")).hexdigest()[:16]
