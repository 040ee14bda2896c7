"""Merges are made in their repository's lane, so that no label or command waits for one.

The outcome is noted in the mirror, where the pull request's lane finds it from any process.
"""

import json
import secrets
from contextlib import suppress

from kernelgate_service.core.git.mirror import MERGES, PINS, MergeConflict, Mirror, Pinned
from kernelgate_service.gate.errors import NeedsMerge


def merge(mirror: Mirror, head: str, base: str) -> None:
    """Raises GitError."""
    outcome: dict[str, object]
    try:
        outcome = {"commit": mirror.pin(head, base).commit}
    except MergeConflict as conflict:
        outcome = {"conflicts": conflict.paths}
    draft = mirror.path / MERGES / secrets.token_hex(8)
    draft.parent.mkdir(exist_ok=True)
    draft.write_text(json.dumps(outcome))
    draft.rename(draft.with_name(f"{base}-{head}"))


def merged(mirror: Mirror, head: str, base: str) -> Pinned:
    """As `Mirror.pin`, but where that would merge, this raises NeedsMerge."""
    with suppress(FileNotFoundError, ValueError):
        outcome = json.loads((mirror.path / MERGES / f"{base}-{head}").read_text())
        if "conflicts" in outcome:
            raise MergeConflict(outcome["conflicts"])
        if (mirror.path / PINS / outcome["commit"]).exists() and mirror.resolve(outcome["commit"]):
            return mirror.pin(outcome["commit"])
    if not mirror.is_ancestor(base, head):
        raise NeedsMerge(head, base)
    return mirror.pin(head)
