"""Why a run could not take place."""

import difflib
from collections.abc import Iterable


class SuiteError(Exception):
    """The message is complete, and written for the user."""


class NotJudged(Exception):
    """One case cannot be made or has no answer. The status is "unsupported" or "skipped"."""

    def __init__(self, status: str, reason: str) -> None:
        self.status, self.reason = status, reason


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    choices = list(known)
    typed = str(name).lower()
    nearest = difflib.get_close_matches(typed, choices, n=3, cutoff=0.5)
    # Between equally near names, people rarely mistype the first letter.
    nearest.sort(
        key=lambda c: (-difflib.SequenceMatcher(None, c, typed).ratio(), c[:1] != typed[:1])
    )
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    listed = f" (known: {', '.join(choices)})" if 0 < len(choices) <= 16 else ""
    return f"unknown {what} {str(name)[:100]!r}{hint}{listed}"
