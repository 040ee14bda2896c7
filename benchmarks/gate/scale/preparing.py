"""Giving a site its history, and its fleet work."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.gate.scale import history
from benchmarks.gate.scale.site import JOBS_A_RUN, Site
from testservers import wait_for

RUNS_A_DAY, WORKERS = 500, 50  # At size 1.
# Loading the history needs no write-ahead log. What is measured is logged and synced as usual.
POSTGRES_SETTINGS = {"wal_level": "minimal", "max_wal_senders": 0, "shared_buffers": "1GB"}


@contextmanager
def running_site(
    url: str, workers: int, mean_job_seconds: float, servers: int = 1
) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder), url) as site:
        site.start(workers, mean_job_seconds, servers)
        yield site


def give_history(url: str, size: int) -> None:
    with psycopg.connect(url) as database:
        used = database.execute("SELECT to_regclass('runs')").fetchall()[0][0]
    if not used:
        with running_site(url, 5, 0) as site:
            site.start_run()
            done = "SELECT bool_and(state = 'passed' AND NOT unreported) FROM runs"
            wait_for(lambda: site.ask(done), "the first run", 300)
            sent = "SELECT count(due_at) = 0 FROM github_outbox"
            wait_for(lambda: site.ask(sent), "its checks", 300)
        history.multiply(url, size * RUNS_A_DAY)
    history.forget_the_rest(url)


def fill(site: Site, jobs: float) -> None:
    """A run at a time, since a burst of pushes would supersede each other."""
    count = "SELECT count(*) FROM attempts WHERE state IN ({})"
    while site.ask(count.format("'running', 'queued'")) < jobs:
        newest = site.ask("SELECT max(id) FROM runs")
        site.start_run()
        begun = f"SELECT max(id) > {newest} FROM runs"
        wait_for(lambda: site.ask(begun), "a run")  # noqa: B023
        wait_for(lambda: site.ask(count.format("'queued'")) <= JOBS_A_RUN, "claims", 600)
