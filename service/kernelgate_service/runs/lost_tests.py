"""Tests that a change stops running, as a condition of the summary check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

NAME = "lost tests"


@dataclass(frozen=True)
class LostTests:
    """Those of one job that pass on the base, and are now skipped or gone."""

    names: list[str]  # The first of them.
    count: int
    allowed: int  # How many the whole run may lose without an approval.
    text: str


def condition(lost: Sequence[LostTests], approved_by: str | None) -> dict[str, Any] | None:
    """For `Run.conditions`. A test that several jobs lose counts once."""
    if not lost:
        return None
    distinct = len({name for each in lost for name in each.names})
    count = max(distinct, *(each.count for each in lost))
    lines = [each.text for each in lost[:15]]
    few = count <= min(each.allowed for each in lost)
    if not few and approved_by:
        lines.append(f"That was approved by {approved_by}.")
    elif not few:
        lines.append(
            "If that is meant, it needs an approving review of this commit from a maintainer "
            "other than the author."
        )
    return {"name": NAME, "met": few or bool(approved_by), "text": "\n".join(lines)}
