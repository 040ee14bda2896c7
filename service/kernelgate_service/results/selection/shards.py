"""Sharing ops among shards by how long they took."""

from collections.abc import Mapping, Sequence

PLAN_VARIABLE = "KERNELGATE_SHARD_PLAN"  # JSON: each op's shard, counting from 1.
# Moving an op parts it from its history, so a plan changes only for a real gain.
_WORTH_MOVING = 1.15


def rebalanced(shards: Sequence[Mapping[str, float]]) -> dict[str, int] | None:
    """A better plan than the one that gave these seconds for each op, if there is one."""
    seconds: dict[str, float] = {}
    for shard in shards:
        for op, took in shard.items():
            seconds[op] = seconds.get(op, 0) + took
    loads, plan = [0.0] * len(shards), {}
    for op in sorted(seconds, key=lambda op: (-seconds[op], op)):
        lightest = loads.index(min(loads))
        loads[lightest] += seconds[op]
        plan[op] = lightest + 1
    slowest = max(sum(shard.values()) for shard in shards)
    return plan if slowest > _WORTH_MOVING * max(loads) else None
