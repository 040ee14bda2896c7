"""Why a run could not take place."""

import difflib
from collections.abc import Iterable


class SuiteError(Exception):
    """The message is complete, and written for the user."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    choices = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    listed = f" (known: {', '.join(choices)})" if 0 < len(choices) <= 16 else ""
    return f"unknown {what} {str(name)[:100]!r}{hint}{listed}"
