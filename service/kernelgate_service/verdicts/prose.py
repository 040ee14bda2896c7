"""Counts and lists, as a check shows them."""

from collections.abc import Sequence

_LISTED = 10
_LONGEST = 200


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], total: int = 0) -> str:
    """`total` is for where `names` are only the first of more."""
    shown = [name[:_LONGEST] for name in names[:_LISTED]]
    more = max(total, len(names)) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")
