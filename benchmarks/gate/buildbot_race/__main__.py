import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import psutil

from benchmarks.gate.buildbot_race import gates
from benchmarks.gate.buildbot_race.gates import JOBS_BY_BRANCH, Gate
from benchmarks.gate.buildbot_race.race import Race
from benchmarks.gate.hosting import cpu_seconds
from github_standin import GitHub


def _cpu_seconds(gate: Gate) -> float:
    return sum(cpu_seconds(psutil.Process(pid)) for pid in gate.pids)


def _measure(race: Race, gate: Gate, repeats: int, jobs: int, hooks: int) -> Iterator[float]:
    race.jobs_per_second(gate, JOBS_BY_BRANCH["many"])  # Every worker makes its first checkout.
    yield race.first_command(gate, repeats)
    spent = _cpu_seconds(gate)
    yield race.jobs_per_second(gate, jobs)
    yield (_cpu_seconds(gate) - spent) / jobs
    yield from race.hooks_per_second(gate, hooks)


@click.command()
@click.option(
    "--buildbot",
    "programs",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder with `buildbot` and `buildbot-worker`. Left out, kernelgate runs alone.",
)
@click.option("--repeats", default=9, show_default=True)
@click.option("--jobs", default=200, show_default=True, help="A multiple of 20.")
@click.option("--hooks", default=2000, show_default=True)
def main(programs: Path | None, repeats: int, jobs: int, hooks: int) -> None:
    """Webhook to first command, trivial jobs a second, and a burst of webhooks."""
    entrants = {"kernelgate": gates.kernelgate}
    if programs:
        entrants["Buildbot"] = partial(gates.buildbot, programs=programs)
    click.echo(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    results = []
    for name, start in entrants.items():
        with tempfile.TemporaryDirectory() as scratch, GitHub(Path(scratch)) as github:
            github.install_app()
            github.lift_limits()
            race = Race(Path(scratch), github)
            with start(Path(scratch), race.repository, race.command) as gate:
                wait, rate, cpu, burst, lost = _measure(race, gate, repeats, jobs, hooks)
        results.append((1 / wait, rate, burst))
        click.echo(
            f"{name}: first command after {wait:.3f} s; {rate:.1f} jobs/s, {cpu:.3f} CPU-s each; "
            f"{burst:.0f} webhooks/s, {lost} lost"
        )
    if programs:
        wait, rate, burst = (ours / theirs for ours, theirs in zip(*results, strict=True))
        click.echo(f"Ratios: first command {wait:.1f}x, jobs {rate:.1f}x, webhooks {burst:.1f}x")


main()
