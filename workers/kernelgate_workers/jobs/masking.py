"""Hiding secrets in a stream, wherever its chunks happen to be cut."""

import base64
import html
import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

MASK = b"***"
# A shorter piece of a secret, such as the `}` of a JSON key file, is too common to hide.
_SHORTEST_PIECE = 8


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets for form in _forms(secret)}
        self._forms = sorted(forms, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._forms)) or b"(?!)")
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        """What is safe to show so far. An end that may begin a secret is held back."""
        text = self._held + chunk
        shown, done = [], 0
        hold = self._start_of_unfinished(text, 0)
        while (match := self._pattern.search(text, done)) and match.start() < hold:
            shown += [text[done : match.start()], MASK]
            done = match.end()
            if done > hold:
                hold = self._start_of_unfinished(text, done)
        self._held = text[hold:]
        return b"".join([*shown, text[done:hold]])

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return self._pattern.sub(MASK, held)

    def _start_of_unfinished(self, text: bytes, start: int) -> int:
        earliest = len(text)
        for form in self._forms:
            at = text.find(form[:1], max(start, len(text) - len(form) + 1), earliest)
            while at >= 0 and not form.startswith(text[at:]):
                at = text.find(form[:1], at + 1, earliest)
            earliest = at if at >= 0 else earliest
        return earliest


def _forms(secret: str) -> set[bytes]:
    """The secret, its lines, and how it looks in an address, JSON, XML or base64."""
    raw = os.fsencode(secret).strip()
    text = os.fsdecode(raw)
    escaped = (quote(raw, safe=""), json.dumps(text)[1:-1], html.escape(text, quote=False))
    pieces = {line.strip() for line in raw.splitlines()}
    for lead in range(3):
        # Only the characters that do not depend on the bytes around it.
        encoded = base64.b64encode(bytes(lead) + raw)
        pieces.add(encoded[(lead * 4 + 2) // 3 : (lead + len(raw)) * 4 // 3])
    long_pieces = {piece for piece in pieces if len(piece) >= _SHORTEST_PIECE}
    return ({raw, *map(os.fsencode, escaped)} | long_pieces) - {b""}
