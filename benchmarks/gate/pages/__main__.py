"""python -m benchmarks.gate.pages: exits 1 if a page misses 200 ms at the 95th percentile."""

import math
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import click
import httpx
from sqlalchemy import text

import kernelgate_dashboards
from benchmarks.gate.pages import seeding
from kernelgate_dashboards.addresses import url
from kernelgate_service.app import create_app
from kernelgate_service.context import Service
from kernelgate_service.core.settings import Settings
from kernelgate_service.operations.hosting import server
from kernelgate_service.tables import METADATA

_TARGET_MS = 200


def pages(seeded: seeding.Seeded, log_lines: int) -> dict[str, str]:
    job, repository = f"/jobs/{seeded.job}", seeding.REPOSITORY
    return {
        "home": "/",
        "runs": "/runs",
        "runs, searched in vain": "/runs?q=nothing",
        "pull request": f"/pulls/{repository}/{seeded.run // 6}",
        "run": f"/runs/{seeded.run}",
        "job, the log's end": job,
        "job, the log's middle": url(job, line=log_lines // 2),
        "tests": f"{job}/tests",
        "tests, searched": f"{job}/tests?q=op7/",
        "case": url(f"{job}/case", name=seeded.failed_case),
        "branch": "/branches",
        "matrix": "/matrix",
        "matrix, filtered": "/matrix?dtype=float16&kind=forward&state=failing",
        "op": "/ops/op7",
        "two runs": url("/compare", base=seeded.run - 1, head=seeded.run),
        "badge": "/badges/chip0.svg",
        "flaky tests": "/flaky",
        "a test's history": url("/history", repository=repository, name=seeding.UNIT_TEST),
        "a case's history": url("/history", repository=repository, name=seeded.failed_case),
        "skips": "/skips",
        "expectations": "/expectations",
        "fleet": "/fleet",
    }


def timed(client: httpx.Client, address: str, repeats: int) -> tuple[list[float], list[float]]:
    """Milliseconds of wall time and of CPU time, for the client and the service together."""
    wall, cpu = [], []
    for _ in range(repeats):
        began = time.perf_counter(), time.process_time()
        client.get(address).raise_for_status()
        wall.append(1000 * (time.perf_counter() - began[0]))
        cpu.append(1000 * (time.process_time() - began[1]))
    return wall, cpu


def p95(values: list[float]) -> float:
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]


def measure(client: httpx.Client, seeded: seeding.Seeded, log_lines: int, repeats: int) -> bool:
    client.get(f"/jobs/{seeded.job - 1}").raise_for_status()  # Compiles the job page's templates.
    job = f"/jobs/{seeded.job}"
    for name, address in (
        ("opening the log for the first time", job),
        ("searching all of it", url(job, search="needle")),
        ("finding its only error, on its last line", url(job, first_error=True)),
    ):
        (wall,), (cpu,) = timed(client, address, 1)
        print(f"{name}: {wall:.0f} ms ({cpu:.0f} ms of CPU)")
    floor = statistics.median(timed(client, "/healthz", repeats)[1])
    print(f"\n{'ms':<24}{'median':>8}{'p95':>8}{'CPU p95':>9}{'x /healthz':>12}")
    slowest = 0.0
    for name, address in pages(seeded, log_lines).items():
        client.get(address).raise_for_status()
        wall, cpu = timed(client, address, repeats)
        figures = f"{statistics.median(wall):8.0f}{p95(wall):8.0f}{p95(cpu):9.0f}"
        print(f"{name:<24}{figures}{statistics.median(cpu) / floor:12.0f}", flush=True)
        slowest = max(slowest, p95(wall))
    print(
        f"\nSlowest p95: {slowest:.0f} ms. Load {os.getloadavg()[0]:.1f}, {os.cpu_count()} cores."
    )
    return slowest < _TARGET_MS


@click.command(help=__doc__)
@click.option("--runs", type=click.IntRange(10), default=10_000, show_default=True)
@click.option("--ops", type=click.IntRange(10), default=330, help="Each brings 306 cases.")
@click.option("--log-megabytes", type=click.IntRange(1, 2000), default=100, show_default=True)
@click.option("--repeats", type=click.IntRange(1), default=40, show_default=True)
@click.option("--database", help="An empty PostgreSQL database's URL. Default: SQLite.")
def main(runs: int, ops: int, log_megabytes: int, repeats: int, database: str | None) -> None:
    with tempfile.TemporaryDirectory() as home, server.bind("127.0.0.1", 0) as listener:
        settings = {"database": {"url": database}, "fleet": {"lease_seconds": 86400}}
        service = Service(Path(home), Settings.model_validate(settings), server.local_url(listener))
        METADATA.create_all(service.database.engine)
        seeded = seeding.seed(service, runs, ops)
        if database:  # As autovacuum would have by now.
            with service.database.write() as session:
                session.execute(text("ANALYZE"))
        log_lines = seeding.write_log(service, seeded.attempt, log_megabytes)
        print(f"{runs:,} runs, {seeded.results:,} results and a log of {log_megabytes} MB\n")
        app = create_app(service)
        kernelgate_dashboards.mount(app)
        client = httpx.Client(base_url=service.public_url, timeout=120, trust_env=False)
        with server.serving(app, listener), client:
            met = measure(client, seeded, log_lines, repeats)
        service.database.close()
    sys.exit(not met)


if __name__ == "__main__":
    main()
