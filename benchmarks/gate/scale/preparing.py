"""Giving a site its history, and its fleet work."""

import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.gate.scale import history
from benchmarks.gate.scale.simulated import FILLING_PAUSE_SECONDS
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
    """Returns once that many are running at their usual pace."""
    site.floor.filling = True
    for _ in range(math.ceil(jobs / JOBS_A_RUN)):
        site.start_run(may_push=False)  # A burst of pushes would supersede each other.
    running = "SELECT count(*) FROM attempts WHERE state = 'running'"
    wait_for(lambda: site.ask(running) >= jobs, "claims", 600)
    site.floor.filling = False
    time.sleep(FILLING_PAUSE_SECONDS)
