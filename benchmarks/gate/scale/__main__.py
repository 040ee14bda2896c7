import math
import os
import time

import click
import psutil
import psycopg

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
from kernelgate_service.operations.pruning import prune
from testservers import Postgres, wait_for

_BUSY_SHARE = 0.9
_RATE_LIMIT = 15_000
_PAGES = ("/", "/runs", "/branches", "/fleet", "/metrics")
_URGENT_WAIT = """SELECT coalesce(extract(epoch FROM now() - min(due_at)), 0)::float
    FROM github_outbox WHERE due_at < now() AND urgency < 4"""


def _measure(url: str, size: int, seconds: float) -> dict[str, float]:
    workers, run_every = size * WORKERS, 86400 / (size * RUNS_A_DAY)
    # Job lengths are exponential, so the fleet is in its steady state as soon as it is full.
    with running_site(url, workers, _BUSY_SHARE * workers * run_every / JOBS_A_RUN) as site:
        faults, floor = site.github.faults, site.floor
        faults.rate_limit = faults.rate_remaining = _RATE_LIMIT
        fill(site, _BUSY_SHARE * workers)
        wait_for(lambda: site.ask(_URGENT_WAIT) == 0, "the outbox", 600)
        # Half of the hour has gone, and half of its requests.
        faults.rate_remaining, site.github.rate_reset = _RATE_LIMIT // 2, site.github.now() + 1800
        site.keep_starting_runs(run_every)
        postgres = psutil.Process(site.ask("SELECT pg_backend_pid()")).parent()
        parts = {each.name: each.itself for each in site.processes} | {"PostgreSQL": postgres}
        floor.times.clear()
        floor.measuring = True
        site.github.requests.clear()
        before, started, waits = {n: cpu_seconds(p) for n, p in parts.items()}, time.monotonic(), []
        while time.monotonic() - started < seconds:
            time.sleep(1)
            waits.append(site.ask(_URGENT_WAIT))
        took, requests = time.monotonic() - started, list(site.github.requests)
        times = {route: sorted(each) for route, each in floor.times.items()}
        figures = {
            "Jobs kept, millions": site.ask("SELECT count(*) FROM runs") * JOBS_A_RUN / 1e6,
            "Database, GB": site.ask("SELECT pg_database_size(current_database())") / 1e9,
            "Jobs running": site.ask("SELECT count(*) FROM attempts WHERE state = 'running'"),
            "Jobs finished a second": len(times.get("finish", ())) / took,
            "Workers' requests a second": sum(map(len, times.values())) / took,
            **{f"Cores: {n}": (cpu_seconds(p) - before[n]) / took for n, p in parts.items()},
            **{f"MiB: {p.name}": p.itself.memory_info().rss / 2**20 for p in site.processes},
            **{f"{r}, median ms": 1000 * t[len(t) // 2] for r, t in times.items() if r != "claim"},
            "heartbeat, p99 ms": 1000 * times["heartbeat"][int(0.99 * len(times["heartbeat"]))],
            "GitHub requests an hour": len(requests) / took * 3600,
            "GitHub's refusals": sum(status >= 400 for _, _, status in requests),
            "A result's longest wait for GitHub, s": max(waits),
            "Failed requests": len(floor.errors),
        }
        for page in _PAGES:
            site.http.get(page).raise_for_status()
            figures[f"Page {page}, ms"] = site.http.get(page).elapsed.total_seconds() * 1000
        floor.stop.set()
        started = time.monotonic()
        prune(site.service)
        return figures | {"The hourly pruning, s": time.monotonic() - started}


@click.command()
@click.option("--size", "sizes", type=click.IntRange(1), multiple=True, default=(1, 10))
@click.option("--seconds", default=180, show_default=True, help="For each size.")
@click.option(
    "--server",
    help="A PostgreSQL on this machine, as a URL with no database. The histories stay there.",
)
def main(sizes: tuple[int, ...], seconds: int, server: str | None) -> None:
    """Size 1 is 500 runs a day of 40 jobs on 50 workers. Size 10 needs 30 GB of disk."""
    click.echo(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    columns = []
    with Postgres(durable=True, settings=POSTGRES_SETTINGS) as own:
        server = server or own.url("").rstrip("/")
        for size in sizes:
            with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
                if not admin.execute(
                    f"SELECT FROM pg_database WHERE datname = 'size{size}'"
                ).rowcount:
                    admin.execute(f"CREATE DATABASE size{size}")
            give_history(f"{server}/size{size}", size)
            columns.append(_measure(f"{server}/size{size}", size, seconds))
            click.echo(f"size {size} is measured")
    click.echo(f"{'Size':40}{''.join(f'{size:12}' for size in sizes)}{'ratio':>8}")
    for name in columns[-1]:
        row = [column.get(name, math.nan) for column in columns]
        ratio = f"{row[-1] / row[0]:8.1f}" if row[0] else ""
        click.echo(f"{name:40}{''.join(f'{value:12,.2f}' for value in row)}{ratio}")


if __name__ == "__main__":
    main()
