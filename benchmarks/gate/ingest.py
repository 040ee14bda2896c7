"""python -m benchmarks.gate.ingest [--database-url URL]

Times a worker's `finish` for a conformance report of 100,000 cases: parsing, storing and judging
against the base's results. It does so first with only the base stored, then with 10 million results
behind it. The peer, in the same run, parses the same file and inserts a row for each case.
"""

import hashlib
import json
import random
import secrets
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
from sqlalchemy import Column, Integer, MetaData, Table, Text, func, select

from kernelgate_service.context import Service
from kernelgate_service.core.settings import Settings
from kernelgate_service.results import history
from kernelgate_service.results.tables import CatalogPage, DetailPage, JobResults, ResultSet
from kernelgate_service.runs import attempts, lifecycle
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.tables import Attempt, Run, StoredFile
from kernelgate_service.scheduling import leases
from kernelgate_service.tables import METADATA
from kernelgate_service.verdicts import judging, judging_task
from kernelgate_workers.protocol.messages import Conform, Finish

CASES = 100_000
BEHIND = 10_000_000
ROUNDS = 5
JOB = PlannedJob(name="ops", pool="chip", conform=Conform(backend="paddle:chip"))
DTYPES = ("float16", "bfloat16", "float32", "float64", "int32")
ROWS = Table(
    "a_row_for_each_case",
    MetaData(),
    Column("attempt", Integer, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("status", Text),
    Column("reason", Text),
)


def report(failing: int, added: str | None = None) -> bytes:
    """One case in twenty falls back. `added` names a further case, which makes a new catalog."""
    dice, cases = random.Random(0), []
    for number in range(CASES):
        op, dtype = f"op{number // 250}", DTYPES[number % 5]
        name = f"{op}/forward/{dtype}/shape={dice.randrange(99)},values={dice.getrandbits(32):x}"
        case = {"id": name, "op": op, "dtype": dtype, "kind": "forward", "status": "passed"}
        if number // 250 % 20 == 7:
            case |= {"status": "fallback", "reason": f"kernel `{op}` is not registered"}
        elif failing and number % (CASES // failing) == 0:
            reason = f"{name}: got {dice.random()}, wanted {dice.random()}"
            case |= {"status": "failed", "failure": "value", "error_ulps": 9.5, "reason": reason}
        cases.append({"reason": None, **case})
    cases[-1]["id"] = added or cases[-1]["id"]
    return json.dumps({"format": 1, "backend": "paddle:chip", "cases": cases}).encode()


def running_attempt(service: Service, content: bytes, sha: str, base: str | None) -> Attempt:
    sha256, scratch = hashlib.sha256(content).hexdigest(), service.home / "report.json"
    scratch.write_bytes(content)
    service.blobs.put(sha256, scratch)
    event = "pull_request" if base else "push"
    run = Run(repository="a/b", event=event, branch="main", sha=sha, commit=sha, base_sha=base)
    with service.database.write() as session:
        attempt = lifecycle.start_run(session, run, [JOB]).jobs[0].attempts[0]
        lifecycle.begin(session, attempt)
        attempt.lease_hash = secrets.token_hex(20)
        file = {"kind": "conformance", "path": "report.json", "size": len(content)}
        session.add(StoredFile(attempt_id=attempt.id, sha256=sha256, **file))
    return attempt


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def ours(service: Service, content: bytes, base: str) -> tuple[float, float]:
    attempt = running_attempt(service, content, secrets.token_hex(20), base)

    def finish_and_judge() -> None:
        leases.finish(service, attempt, Finish(outcome="failed", exit_code=1))
        judging_task.judge_ended(service, attempt.run_id)

    return timed(finish_and_judge)


def peer(service: Service, content: bytes) -> tuple[float, float]:
    def insert() -> None:
        attempt = secrets.randbits(30)
        rows = [
            {"attempt": attempt, "id": c["id"], "status": c["status"], "reason": c["reason"]}
            for c in json.loads(content)["cases"]
        ]
        with service.database.write() as session:
            session.execute(ROWS.insert(), rows)

    return timed(insert)


def push(service: Service, content: bytes, count: int) -> str:
    """Stores `count` runs of a branch, and returns the last one's commit."""
    reports = None
    for _ in range(count):
        sha = secrets.token_hex(20)
        attempt = running_attempt(service, b"" if reports else content, sha, None)
        reports = reports or judging.read_reports(service, attempt.id)
        with service.database.write() as session:
            attempt = session.get_one(Attempt, attempt.id)
            attempts.close(attempt, Finish(outcome="passed", exit_code=0))
            judging.judge(service, session, attempt, reports)
    return sha


def show(title: str, samples: list[tuple[float, float]]) -> None:
    wall, cpu = (statistics.median(column) for column in zip(*samples, strict=True))
    click.echo(f"{title:<58}{wall:7.3f} s wall {cpu:7.3f} s CPU")


@click.command(help=__doc__)
@click.option("--database-url", help="An empty database. Default: SQLite.")
def main(database_url: str | None) -> None:
    clean, usual = report(0), report(200)
    with tempfile.TemporaryDirectory() as home:
        service = Service(Path(home), Settings.model_validate({"database": {"url": database_url}}))
        METADATA.create_all(service.database.engine)
        ROWS.create(service.database.engine)
        for title, runs in (("base alone", 1), (f"{BEHIND:,} behind", BEHIND // CASES)):
            base = push(service, clean, runs)
            pairs = [(ours(service, usual, base), peer(service, usual)) for _ in range(ROUNDS)]
            show(f"200 failures, {title}", [pair[0] for pair in pairs])
            show("  peer: a row for each case, with no judging", [pair[1] for pair in pairs])
        with service.database.read() as session:
            blobs = (ResultSet.statuses, JobResults.statuses, DetailPage.details, CatalogPage.names)
            size = sum(session.scalar(select(func.sum(func.length(blob)))) or 0 for blob in blobs)
            stored = session.scalars(select(func.count(ResultSet.attempt_id))).one() * CASES
            name = json.loads(usual)["cases"][0]["id"]
            asked = timed(lambda: history.last_passed(session, "a/b", name, "chip"))
        show("When did this last pass here?", [asked])
        show("200 failures and a new case", [ours(service, report(200, "new"), base)])
        show("95,000 failures", [ours(service, report(CASES), base)])
        click.echo(f"{size / stored:.2f} bytes for each of {stored:,} results, before row overhead")
        service.database.close()


if __name__ == "__main__":
    main()
