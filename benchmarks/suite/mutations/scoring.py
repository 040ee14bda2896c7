"""Puts the same mutants to the suite and to OpInfo's inputs, and times both."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import torch

from benchmarks.suite.mutations import by_opinfo, by_suite
from benchmarks.suite.mutations.mutant import Mutant


@dataclass
class Score:
    #: Each mutant that was reported, with the evidence.
    reported: dict[Mutant, str] = field(default_factory=dict)
    #: CPU seconds, shared equally among the mutants that were tried together.
    seconds: dict[Mutant, float] = field(default_factory=dict)

    def caught(self, among: Iterable[Mutant], evidence: str | None = None) -> int:
        found = [self.reported[mutant] for mutant in among if mutant in self.reported]
        return found.count(evidence) if evidence else len(found)


def score_suite(
    mutants: Sequence[Mutant], seed: int = 0, excluded: frozenset[str] = frozenset()
) -> Score:
    executor = by_suite.new_executor()
    return _score(
        mutants, lambda m: m.op, lambda group: by_suite.reported(executor, group, seed, excluded)
    )


def score_opinfo(mutants: Sequence[Mutant]) -> Score:
    """Only the mutants of functions that have an OpInfo get an entry in `seconds`."""
    shared = [mutant for mutant in mutants if by_opinfo.entries(mutant.function)]
    return _score(shared, lambda mutant: mutant.function, by_opinfo.reported)


def _score(
    mutants: Iterable[Mutant],
    key: Callable[[Mutant], str],
    report: Callable[[list[Mutant]], dict[Mutant, str]],
) -> Score:
    torch.set_num_threads(1)
    groups, score = defaultdict(list), Score()
    for mutant in mutants:
        groups[key(mutant), mutant.kind, mutant.correct].append(mutant)
    for group in groups.values():
        started = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            score.reported |= report(group)
        score.seconds |= dict.fromkeys(group, (time.process_time() - started) / len(group))
    return score
