import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable

import click
import torch

from benchmarks.mutations import by_opinfo, by_suite
from benchmarks.mutations.every import MUTANTS
from benchmarks.mutations.mutant import Mutant


def _grouped(mutants: Iterable[Mutant], key: Callable[[Mutant], object]) -> Iterable[list[Mutant]]:
    groups = defaultdict(list)
    for mutant in mutants:
        groups[key(mutant), mutant.kind].append(mutant)
    return groups.values()


def _share(caught: Iterable[Mutant], among: list[Mutant]) -> str:
    count = len(set(caught).intersection(among))
    return f"{count} of {len(among)} ({count / len(among):.1%})" if among else "none to score"


def _tell(mutant: Mutant, failure: str | None, verbose: bool) -> None:
    if mutant.correct and failure:
        click.echo(f"FALSE ALARM {mutant}\n  {failure}")
    elif not (mutant.correct or failure):
        click.echo(f"ESCAPED {mutant}")
    elif verbose:
        click.echo(f"{mutant}\n  {failure or 'passed'}")
    if verbose and mutant.slips:
        click.echo(f"  errors in the mutant: {sorted(mutant.slips)[:2]}")


@click.command()
@click.option("--ops", default="", help="Only the mutants of these ops.")
@click.option("--seed", default=0)
@click.option("--opinfo/--no-opinfo", default=True, help="Score OpInfo's inputs too.")
@click.option("--verbose", is_flag=True, help="Show each catch, and errors in the mutants.")
def main(ops: str, seed: int, opinfo: bool, verbose: bool) -> None:
    """Exits 1 on a false alarm, or if under 98% of either set of faults is caught."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    mutants = [mutant for mutant in MUTANTS if not ops or mutant.op in ops.split(",")]
    executor, ours, started = by_suite.new_executor(), {}, time.process_time()
    for group in _grouped(mutants, lambda mutant: mutant.op):
        ours |= by_suite.reported(executor, group, seed)
        for mutant in group:
            _tell(mutant, ours.get(mutant), verbose)
    click.echo(f"The suite took {time.process_time() - started:.0f} CPU-s, on seed {seed}.")
    sets = {
        "forward faults": [m for m in mutants if not m.correct and m.kind == "forward"],
        "gradient, composite and fused faults": [
            m for m in mutants if not m.correct and m.kind != "forward"
        ],
        "correct kernels": [m for m in mutants if m.correct],
    }
    for name, among in sets.items():
        click.echo(f"{name}: the suite reports {_share(ours, among)}")
    if opinfo:
        _compare(sets, ours)
    *faulty, correct = sets.values()
    weak = any(len(ours.keys() & among) < 0.98 * len(among) for among in faulty)
    sys.exit(weak or bool(ours.keys() & correct))


def _compare(sets: dict[str, list[Mutant]], ours: dict[Mutant, str]) -> None:
    click.echo("Of those whose function has an OpInfo:")
    for name, among in sets.items():
        shared = [mutant for mutant in among if by_opinfo.entries(mutant.function)]
        theirs: dict[Mutant, str] = {}
        for group in _grouped(shared, lambda mutant: mutant.function):
            theirs |= by_opinfo.reported(group)
        samples = [mutant for mutant, tier in theirs.items() if tier == "sample"]
        click.echo(
            f"{name}: the suite {_share(ours, shared)}; OpInfo's sample inputs "
            f"{_share(samples, shared)}; all its inputs {_share(theirs, shared)}"
        )


main()
