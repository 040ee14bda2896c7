import sys
from collections.abc import Sequence

import click

from benchmarks.suite.mutations.every import MUTANTS
from benchmarks.suite.mutations.mutant import Mutant
from benchmarks.suite.mutations.scoring import Score, score_opinfo, score_suite


def _share(count: int, among: Sequence[Mutant]) -> str:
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
    mutants = [mutant for mutant in MUTANTS if not ops or mutant.op in ops.split(",")]
    if not mutants:
        raise click.UsageError(f"there is no mutant of {ops}")
    ours = score_suite(mutants, seed)
    for mutant in mutants:
        _tell(mutant, ours.reported.get(mutant), verbose)
    click.echo(f"The suite took {sum(ours.seconds.values()):.0f} CPU-s, on seed {seed}.")
    sets = {
        "forward faults": [m for m in mutants if not m.correct and m.kind == "forward"],
        "gradient, composite and fused faults": [
            m for m in mutants if not m.correct and m.kind != "forward"
        ],
        "correct kernels": [m for m in mutants if m.correct],
    }
    for name, among in sets.items():
        click.echo(f"{name}: the suite reports {_share(ours.caught(among), among)}")
    if opinfo:
        _compare(sets, ours, score_opinfo(mutants), verbose)
    *faulty, correct = sets.values()
    weak = any(ours.caught(among) < 0.98 * len(among) for among in faulty)
    sys.exit(weak or ours.caught(correct) > 0)


def _compare(sets: dict[str, list[Mutant]], ours: Score, theirs: Score, verbose: bool) -> None:
    for mutant, seconds in theirs.seconds.items() if verbose else ():
        click.echo(f"OpInfo, {seconds:.1f} s: {mutant}: {theirs.reported.get(mutant, 'passed')}")
    click.echo(f"OpInfo took {sum(theirs.seconds.values()):.0f} CPU-s. On the ops that it has:")
    for name, among in sets.items():
        shared = [mutant for mutant in among if mutant in theirs.seconds]
        click.echo(
            f"{name}: the suite {_share(ours.caught(shared), shared)}; OpInfo's sample inputs "
            f"{_share(theirs.caught(shared, 'sample'), shared)}; "
            f"all its inputs {_share(theirs.caught(shared), shared)}"
        )
    faults = [mutant for mutant in theirs.seconds if not mutant.correct]
    if theirs.caught(faults):
        suite, peer = (
            60 * each.caught(faults) / sum(each.seconds[mutant] for mutant in faults)
            for each in (ours, theirs)
        )
        click.echo(
            f"Faults caught per CPU minute, each stopping at a catch: the suite {suite:.0f}, "
            f"OpInfo's inputs without pytest {peer:.0f}, ratio {suite / peer:.1f}"
        )


main()
