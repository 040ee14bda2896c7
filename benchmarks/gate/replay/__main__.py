"""python -m benchmarks.gate.replay --seeds 101,102 [--pulls 5000]

Exits 1 if a target is missed. Stopped early, it reports on the history so far.
"""

import signal
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import click

from benchmarks.gate.replay.history import DETERMINISTIC, INNOCENT, INTERMITTENT, Change, History
from benchmarks.gate.replay.strategies import Kernelgate, Outcome, retrying

NAMES = ("No retries", "Up to 3 retries", "kernelgate")
Row = tuple[Change, list[Outcome]]


@click.command(help=__doc__)
@click.option("--seeds", default="101", show_default=True, help="With commas between them.")
@click.option("--pulls", default=5000, show_default=True, type=click.IntRange(1))
@click.option("--database-url", help="An empty database, for one seed. Default: SQLite.")
@click.option("--explain", is_flag=True, help="Print each wrong or costly verdict.")
def main(seeds: str, pulls: int, database_url: str | None, explain: bool) -> None:
    met, stopped = [], []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.append(True))
    for seed in map(int, seeds.split(",")):
        history, rows = History(seed, pulls), []
        with tempfile.TemporaryDirectory() as home:
            gate = Kernelgate(history, Path(home), database_url)
            for change in history.changes():
                if stopped:
                    break
                ours = gate.gate(change)
                rows.append(
                    (change, [retrying(history, change, 0), retrying(history, change, 3), ours])
                )
                wrong = change.base and ours.green != (change.truth == INNOCENT)
                if explain and (wrong or ours.added_seconds > 1800):
                    said = f"{'WRONG' if wrong else 'costly'}, {ours.added_seconds / 60:.0f} min"
                    click.echo(f"{change.number} ({change.truth}; {said}): {ours.detail}")
            gate.service.database.close()
        done = sum(change.base is not None for change, _ in rows)
        click.echo(f"\nSeed {seed}, {done:,} simulated pull requests\n")
        met.append(report(rows))
    sys.exit(0 if all(met) else 1)


def report(rows: list[Row]) -> bool:
    groups: defaultdict[str, list[list[Outcome]]] = defaultdict(list)
    for change, outcomes in rows:
        if change.base:
            kind = "deterministic" if change.truth in DETERMINISTIC else "intermittent"
            groups[change.truth].append(outcomes)
            if change.truth != INNOCENT:
                groups[f"all {kind}"].append(outcomes)
            if change.truth in INTERMITTENT and outcomes[0].met_its_fault:
                groups["shown"].append(outcomes)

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
    for truth in DETERMINISTIC:
        passed(f"- {truth}", truth)
    passed("Intermittent regressions passed", "all intermittent")
    passed("- that failed in the first attempt", "shown")
    line(
        f"Innocent pull requests red, of {innocent:,}",
        [f"{n} ({n / max(innocent, 1):.2%})" for n in red],
    )
    line("Device hours added", [f"{h:,.0f} ({h / (hours[1] or 1):.1%})" for h in hours])
    line("- rebuilding bases", ["", "", f"{builds:,.0f}"])
    return (
        not count("all deterministic", True)[-1]
        and red[-1] < innocent / 100
        and hours[-1] <= hours[1] / 10
    )


main()
