"""From changed files to the ops that they affect."""

import re
from collections.abc import Collection, Mapping, Sequence

from kernelgate_service.pipelines.filters import path_matcher

_OP = "{op}"


def affected_ops(
    select: Mapping[str, Sequence[str]], changed: Sequence[str], known_ops: Collection[str]
) -> set[str] | None:
    """None means everything: some file is not accounted for, or none names an op.

    `{op}` in a pattern stands for any of `known_ops`.
    """
    plain = [(path_matcher([p]), ops) for p, ops in select.items() if _OP not in p]
    named = [(p, path_matcher([p.replace(_OP, "*")]), ops) for p, ops in select.items() if _OP in p]
    plain_names = [op for op in known_ops if re.fullmatch(r"\w+", op)]
    affected: set[str] = set()
    for path in changed:
        found = [list(ops) for matches, ops in plain if matches(path)]
        found += [
            [name.replace(_OP, op) for name in ops]
            for pattern, may_match, ops in named
            if may_match(path)
            for op in plain_names
            if op in path and path_matcher([pattern.replace(_OP, op)])(path)
        ]
        if not found:
            return None
        affected.update(*found)
    return affected or None


def within(affected: set[str], listed: Sequence[str], families: Mapping[str, str]) -> list[str]:
    """The job's new list of ops, given the ops and families that it `listed`; empty is all.

    `families` has each op that the job is known to run. The list stays as it is wherever a name
    cannot be placed, since a selection must never drop a case by mistake.
    """
    if not listed:
        return sorted(affected)
    if not families:
        return sorted(affected) if affected <= set(listed) else list(listed)
    if not set(listed) <= {*families, *families.values()}:
        return list(listed)
    ops = [op for op, family in families.items() if op in affected or family in affected]
    return sorted(ops) or list(listed)
