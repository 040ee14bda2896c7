"""Tests that a change stops running, as a condition of the summary check."""

from collections.abc import Collection, Sequence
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


def condition(
    lost: Sequence[LostTests], approved_by: str | None, accepted: Collection[str] | None
) -> dict[str, Any] | None:
    """For `Run.conditions`. A merge group has `accepted`: what its pull requests were let lose."""
    if not lost:
        return None
    lines = [each.text for each in lost[:15]]
    few = _are_few(lost, set(accepted or ()))
    if not few and approved_by:
        lines.append(f"That was approved by {approved_by}.")
    elif not few and accepted is not None:
        lines.append("Its pull requests did not lose them apart. Bring them up to date.")
    elif not few:
        lines.append(
            "If that is meant, it needs an approving review of this commit from a maintainer "
            "other than the author."
        )
    return {"name": NAME, "met": few or bool(approved_by), "text": "\n".join(lines)}


def _are_few(lost: Sequence[LostTests], accepted: set[str]) -> bool:
    """A test that several jobs lose counts once."""
    left = [each for each in lost if not accepted.issuperset(each.names)]
    names = {name for each in left for name in each.names} - accepted
    unnamed = max((each.count - len(each.names) for each in left), default=0)
    return all(len(names) + unnamed <= each.allowed for each in left)
