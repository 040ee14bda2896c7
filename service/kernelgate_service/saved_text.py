"""Text as editors save it."""

import codecs


def decode(raw: bytes, errors: str = "strict") -> str:
    """UTF-16 where a byte-order mark says so, and otherwise UTF-8."""
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return raw.decode("utf-16" if wide else "utf-8-sig", errors)
