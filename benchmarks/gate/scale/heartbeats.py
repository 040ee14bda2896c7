"""Heartbeats of 1,000 busy workers on two `serve` processes, beside those of 50."""

import statistics
import time

import click
import psutil

from benchmarks.gate.hosting import cpu_seconds
from benchmarks.gate.scale.preparing import (
    POSTGRES_SETTINGS,
    RUNS_A_DAY,
    WORKERS,
    fill,
    give_history,
    running_site,
)
from benchmarks.gate.scale.site import JOBS_A_RUN
from benchmarks.targets import Targets
from testservers import Postgres

_JOB_SECONDS = WORKERS * 86400 / RUNS_A_DAY / JOBS_A_RUN


def _median_heartbeat(url: str, workers: int, seconds: float) -> float:
    with running_site(url, workers, _JOB_SECONDS, servers=2) as site:
        fill(site, workers)
        site.keep_starting_runs(_JOB_SECONDS * JOBS_A_RUN / workers)
        postgres = psutil.Process(site.ask("SELECT pg_backend_pid()")).parent()
        parts = {each.name: each.itself for each in site.processes} | {"PostgreSQL": postgres}
        own = time.process_time()
        site.floor.measuring = True
        site.floor.times.clear()
        before = {name: cpu_seconds(process) for name, process in parts.items()}
        time.sleep(seconds)
        median = statistics.median(site.floor.times["heartbeat"])
        rate = sum(map(len, site.floor.times.values())) / seconds
        cores = (f"{n} {(cpu_seconds(p) - before[n]) / seconds:.2f}" for n, p in parts.items())
        fleet = f"the simulated fleet {(time.process_time() - own) / seconds:.2f}"
        busy = site.ask("SELECT count(*) FROM attempts WHERE state = 'running'")
        click.echo(
            f"{busy} of {workers} busy: median {median * 1000:.1f} ms, {rate:.0f} requests a "
            f"second, {len(site.floor.errors)} failed. Cores: {', '.join(cores)}, {fleet}"
        )
        return median


@click.command(help=__doc__)
@click.option("--history", default=1, show_default=True, help="Its size; each takes 2.5 GB.")
@click.option("--seconds", default=60, show_default=True)
@click.option("--workers", "many", default=1000, show_default=True)
def main(many: int, history: int, seconds: int) -> None:
    with Targets() as targets, Postgres(durable=True, settings=POSTGRES_SETTINGS) as postgres:
        medians = []
        for workers in (many, 50):  # The larger fleet comes straight after the loading.
            give_history(postgres.url(), history)
            medians.append(_median_heartbeat(postgres.url(), workers, seconds))
        targets.at_most(f"The median of {many:,} over that of 50", medians[0] / medians[1], 5)


if __name__ == "__main__":
    main()
