"""python -m benchmarks.gate.replay --seeds 101,102 [--pulls 5000] [--runner plain]

Exits 1 if a target is missed. Stopped early, it reports on the history so far.
"""

import signal
import sys
import tempfile
from collections import defaultdict
from itertools import product, takewhile
from pathlib import Path

import click

from benchmarks.gate.replay.branch import Branch, make_commits
from benchmarks.gate.replay.history import (
    DETERMINISTIC,
    INNOCENT,
    INTERMITTENT,
    PULLS_A_COMMIT,
    QUIET,
    Change,
    History,
)
from benchmarks.gate.replay.runners import RUNNERS
from benchmarks.gate.replay.strategies import Kernelgate, Outcome, retrying

NAMES = ("No retries", "Up to 3 retries", "kernelgate")
Row = tuple[Change, list[Outcome]]


@click.command(help=__doc__)
@click.option("--seeds", default="101", show_default=True, help="With commas between them.")
@click.option("--pulls", default=5000, show_default=True, type=click.IntRange(1))
@click.option(
    "--runner", "runners", multiple=True, type=click.Choice([*RUNNERS]), help="Default: each."
)
@click.option("--database-url", help="An empty database, for one history. Default: SQLite.")
@click.option("--explain", is_flag=True, help="Print each wrong or costly verdict.")
def main(
    seeds: str, pulls: int, runners: tuple[str, ...], database_url: str | None, explain: bool
) -> None:
    met, stopped = [], []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.append(True))
    for seed, name in product(map(int, seeds.split(",")), runners or RUNNERS):
        runner, rows = RUNNERS[name], []
        with tempfile.TemporaryDirectory() as home:
            origin = Path(home, "origin")
            history = History(seed, pulls, make_commits(origin, pulls // PULLS_A_COMMIT + 1))
            gate = Kernelgate(history, runner, Path(home), origin, database_url)
            for change in takewhile(lambda _: not stopped, history.changes()):
                ours = gate.gate(change)
                rows.append(
                    (change, [*(retrying(history, runner, change, n) for n in (0, 3)), ours])
                )
                if explain:
                    _explain(change, ours)
            gate.service.database.close()
        done = sum(change.base is not None for change, _ in rows)
        click.echo(f"\nSeed {seed}, the {name} runner, {done:,} simulated pull requests\n")
        met.append(report(rows, gate.branch))
    sys.exit(0 if all(met) else 1)


def _explain(change: Change, ours: Outcome) -> None:
    wrong = change.base and ours.green != (change.truth == INNOCENT)
    minutes = (ours.added_seconds + ours.search_seconds) / 60
    if wrong or minutes > 60:
        said = f"{change.truth}; {'WRONG' if wrong else 'costly'}, {minutes:.0f} min"
        click.echo(f"{change.number or 'branch'} ({said}): {ours.detail}")


def report(rows: list[Row], branch: Branch) -> bool:
    groups: defaultdict[str, list[list[Outcome]]] = defaultdict(list)
    for change, outcomes in rows:
        if change.base:
            kind = "intermittent" if change.truth in INTERMITTENT else "deterministic"
            groups[change.truth].append(outcomes)
            if change.truth != INNOCENT:
                groups[f"all {kind}"].append(outcomes)
            if change.truth in INTERMITTENT and outcomes[0].met_its_fault:
                groups["shown"].append(outcomes)
            if change.truth in INTERMITTENT:
                edited = any(name in change.edits for name in change.brought)
                groups["edited" if edited else "unedited"].append(outcomes)

    def count(group: str, green: bool) -> list[int]:
        return [sum(each[n].green == green for each in groups[group]) for n in range(len(NAMES))]

    def line(title: str, cells: list[str]) -> None:
        click.echo(f"| {title} | {' | '.join(cells)} |")

    def passed(title: str, group: str) -> None:
        line(f"{title}, of {len(groups[group])}", [*map(str, count(group, True))])

    innocent, red = len(groups[INNOCENT]), count(INNOCENT, False)
    hours = [
        sum(outcomes[n].added_seconds for _, outcomes in rows) / 3600 for n in range(len(NAMES))
    ]
    builds = sum(outcomes[-1].build_seconds for _, outcomes in rows) / 3600
    line("", list(NAMES))
    line("---", ["---"] * len(NAMES))
    passed("Deterministic regressions passed", "all deterministic")
    for truth in (*DETERMINISTIC, *QUIET):
        passed(f"- {truth}", truth)
    passed("Intermittent regressions passed", "all intermittent")
    passed("- that failed in the first attempt", "shown")
    passed("- in a test that the change edits", "edited")
    passed("- in another test", "unedited")
    line("Of those that passed, named after the merge", ["", "", str(len(branch.named))])
    line("Commits named wrongly", ["", "", str(branch.wrongly_named)])
    line(
        f"Innocent pull requests red, of {innocent:,}",
        [f"{n} ({n / max(innocent, 1):.2%})" for n in red],
    )
    line("Device hours added", [f"{h:,.0f} ({h / (hours[1] or 1):.1%})" for h in hours])
    line("- rebuilding bases", ["", "", f"{builds:,.0f}"])
    repeats = sum(outcomes[-1].repeat_seconds for _, outcomes in rows) / 3600
    line("- repeating edited tests", ["", "", f"{repeats:,.0f}"])
    searches = sum(outcomes[-1].search_seconds for _, outcomes in rows) / 3600
    line("Idle device hours spent on searches", ["", "", f"{searches:,.0f}"])
    cheap = hours[-1] <= hours[1] / 10
    return not count("all deterministic", True)[-1] and red[-1] < innocent / 100 and cheap


main()
