"""Deliveries that start a run, until it is queued: kernelgate beside Buildbot, with no worker."""

import tempfile
from functools import partial
from pathlib import Path

import click
import psutil

from benchmarks.gate.buildbot_race import gates
from benchmarks.gate.buildbot_race.race import Race
from benchmarks.gate.hosting import cpu_seconds
from benchmarks.targets import Targets
from github_standin import GitHub


@click.command(help=__doc__)
@click.option("--buildbot", "programs", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--pushes", default=500, show_default=True)
def main(programs: Path, pushes: int) -> None:
    entrants = {
        "kernelgate": gates.kernelgate,
        "Buildbot": partial(gates.buildbot, programs=programs),
    }
    rates = []
    with Targets() as targets:
        for name, start in entrants.items():
            with tempfile.TemporaryDirectory() as scratch, GitHub(Path(scratch)) as github:
                github.install_app()
                race = Race(Path(scratch), github)
                with start(Path(scratch), race.repository, race.command, workers=0) as gate:
                    race.runs_per_second(gate, 10)
                    before = cpu_seconds(psutil.Process(gate.pids[0]))
                    rates.append(race.runs_per_second(gate, pushes))
                    each = (cpu_seconds(psutil.Process(gate.pids[0])) - before) / pushes
            click.echo(
                f"{name}: {rates[-1]:.1f} runs queued a second, {each * 1000:.1f} CPU-ms each"
            )
        targets.at_least("kernelgate's rate over Buildbot's", rates[0] / rates[1], 3)


if __name__ == "__main__":
    main()
