"""A synthetic history: one repository, six vendors, and a run every 13 minutes."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.base import Base
from kernelgate_service.core.tables import Repository
from kernelgate_service.gate.tables import SkipRecord
from kernelgate_service.results import storing
from kernelgate_service.results.cases import Case, Detail, Group, Parsed
from kernelgate_service.results.tables import ExpectationsFile, Finding, JobResults, ResultSet
from kernelgate_service.runs.fleet import pools, workers
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts.flaky.tables import FlakyTest
from kernelgate_workers.protocol.messages import Device, Presence

REPOSITORY = "acme/framework"
POOLS = [f"chip{number}" for number in range(6)]
UNIT_TEST = "tests/test_ops.py::test_7"
_UNIT_TESTS = 200
_CONFORMANCE_RUNS = 100  # The latest ones; the rest have only unit tests.
_DTYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64")
_KINDS = ("forward", "gradient", "composite")


@dataclass(frozen=True)
class Seeded:
    results: int
    failed_case: str
    run: int  # A pull request's, in which every vendor fails.
    job: int
    attempt: int


def seed(service: Service, runs: int, ops: int) -> Seeded:
    with service.database.write() as session:
        session.add(Repository(name=REPOSITORY, private=False, default_branch="main"))
        _insert(session, _runs(runs))
        _fleet(session, service)
        failed_case = _results(session, runs, ops)
        _insert(session, _afterthoughts(runs))
        results = sum(sum(counts.values()) for counts in session.scalars(select(JobResults.counts)))
        job = session.scalars(select(Job).filter_by(run_id=runs - 1, name="ops-chip0")).one()
        return Seeded(results, failed_case, job.run_id, job.id, job.attempts[0].id)


def _insert(session: Session, rows: Iterator[tuple[type[Base], dict[str, Any]]]) -> None:
    by_table = defaultdict(list)
    for table, row in rows:
        by_table[table].append(row)
    for table, values in by_table.items():
        session.execute(insert(table), values)


def _runs(count: int) -> Iterator[tuple[type[Base], dict[str, Any]]]:
    dice, now, job_id = random.Random(0), clock.now(), 0
    for run_id in range(1, count + 1):
        at, pushed = now - timedelta(minutes=13 * (count + 1 - run_id)), run_id % 3 == count % 3
        sha = hashlib.sha1(b"%d" % run_id).hexdigest()
        recent = run_id > count - _CONFORMANCE_RUNS
        run = {"id": run_id, "repository": REPOSITORY, "sha": sha, "commit": sha, "priority": 30}
        run |= {"title": f"Change kernel {run_id}", "author": f"author{run_id % 50}"}
        run |= {"event": "push" if pushed else "pull_request"}
        run |= {"pr_number": None if pushed else run_id // 6}
        run |= {"branch": "main" if recent or run_id % 5 else f"release/{run_id % 4}"}
        run |= {"created_at": at, "updated_at": at, "finished_at": at + timedelta(minutes=12)}
        yield Run, run | {"state": "failed" if recent else "passed"}
        for pool in POOLS:
            for kind in ("build", "unit", "ops"):
                job_id, name, failed = job_id + 1, f"{kind}-{pool}", recent and kind == "ops"
                spec: dict[str, Any] = {"name": name, "pool": pool}
                spec |= {"conform": {"backend": pool}} if kind == "ops" else {"run": "make"}
                both = {"id": job_id, "run_id": run_id, "pool": pool}
                both |= {"state": "failed" if failed else "passed"}
                job = {"name": name, "spec": spec, "needs": [f"build-{pool}"] * (kind != "build")}
                job |= {"required": True, "skippable": True, "private": False}
                yield Job, both | job | {"verdict": "new" if failed else None}
                started = at + timedelta(seconds=dice.expovariate(1 / 40))
                attempt = {"job_id": job_id, "number": 1, "priority": 30, "turn": at}
                attempt |= {"queued_at": at, "started_at": started, "device": f"{pool}-0/0"}
                yield Attempt, both | attempt | {"finished_at": started + timedelta(minutes=4)}


def _fleet(session: Session, service: Service) -> None:
    cards = [Device(id=str(card), model="Synthetic") for card in range(8)]
    for pool in POOLS:
        pools.add_pool(session, pool)
        token, _ = pools.create_token(session, pool, [pool])
        for host in range(8):
            presence = Presence(worker=f"{pool}-{host}", devices=cards)
            workers.note_presence(session, token, presence, service.settings.fleet)


def _conformance(ops: int) -> Parsed:
    """306 cases an op. One in a hundred fails, and some ops fall back or are missing."""
    dice, parsed = random.Random(0), Parsed(backend="synthetic:0", profile="strict")
    samples = [[float(x), x * 9.0, 2.5] for x in range(40)]
    message = "op(x=1) in float32: got 3, wanted 2 (8e+06 ulps off, 2.5 allowed); 1 of 9 wrong"
    failure = Detail(message, failure="value", samples=samples, reproduce="kernelgate repro")
    for op in range(ops):
        usual = {1: "fallback", 2: "unsupported"}.get(op % 20, "passed")
        for group in (
            Group(f"op{op}", d, k, "", f"family{op % 16}") for d in _DTYPES for k in _KINDS
        ):
            for number in range(17):
                name = f"{group.op}/{group.kind}/{group.dtype}/values=v{number},shape=odd,layout=c"
                failed = dice.random() < 0.01
                parsed.cases[name] = (
                    Case("failed", group, 0, failure) if failed else Case(usual, group)
                )
    return parsed


def _results(session: Session, runs: int, ops: int) -> str:
    parsed = _conformance(ops)
    packed = storing.pack(parsed)
    failed = [name for name, case in parsed.cases.items() if case.status == "failed"]
    recent = select(Attempt).join(Job).where(Job.run_id > runs - _CONFORMANCE_RUNS)
    for attempt in session.scalars(recent.where(Job.name.startswith("ops-"))).all():
        storing.store(session, attempt, packed)
        if attempt.run_id >= runs - 1:
            finding = {"job_id": attempt.job_id, "attempt_id": attempt.id, "blocks": True}
            finding |= {"verdict": "new", "evidence": "It passes on the base."}
            session.execute(insert(Finding), [finding | {"name": name} for name in failed])
    names = (f"tests/test_ops.py::test_{number}" for number in range(_UNIT_TESTS))
    unit = storing.pack(Parsed({name: Case("passed") for name in names}))
    for pool in POOLS:
        jobs = select(Job.id, Job.run_id).filter_by(name=f"unit-{pool}").order_by(Job.id)
        (first, _), *rest = session.execute(jobs)
        storing.store(session, session.get_one(Attempt, first), unit)
        # The others would store the same rows, so those are copied in bulk.
        row, latest = (_columns(session.get_one(table, first)) for table in (ResultSet, JobResults))
        copies = [row | {"attempt_id": job, "job_id": job, "run_id": run} for job, run in rest]
        session.execute(insert(ResultSet), copies)
        session.execute(insert(JobResults), [latest | {"job_id": job} for job, _ in rest])
    return failed[0]


def _columns(row: Base) -> dict[str, Any]:
    return {column.name: getattr(row, column.name) for column in row.__table__.columns}


def _afterthoughts(runs: int) -> Iterator[tuple[type[Base], dict[str, Any]]]:
    """Skips on a tenth of the runs, 1,200 flaky tests and 3,000 expectations."""
    now = clock.now()
    for run_id in range(1, runs, 10):
        pool = POOLS[run_id % len(POOLS)]
        skip = {"repository": REPOSITORY, "pr_number": run_id // 6, "run_id": run_id, "pool": pool}
        skip |= {"job": f"ops-{pool}", "label": f"skip-ci: {pool}", "by": f"admin{run_id % 7}"}
        yield SkipRecord, skip | {"at": now, "merged_at": now, "base_run_id": run_id + 1}
    for number in range(1200):
        test = {"series_id": 7 + number % 6, "name": f"tests/test_ops.py::test_{number // 6}"}
        test |= {"flakes": 9, "runs": 300, "outcomes": "ppppfppppx" * 5, "seconds": number * 60}
        yield FlakyTest, test | {"first_seen": now, "last_seen": now}
    entry: dict[str, Any] = dict.fromkeys(("op", "dtype", "failure", "max_ulps", "author"), "word")
    entry |= {"reason": "A known defect.", "link": "", "expires": "", "since": now.isoformat()}
    for pool in POOLS:
        file = {
            "repository": REPOSITORY,
            "path": f"ci/{pool}.yml",
            "pool": pool,
            "commit": "0" * 40,
        }
        entries = [entry | {"line": line} for line in range(500)]
        yield ExpectationsFile, file | {"private": False, "entries": entries}


def write_log(service: Service, attempt_id: int, megabytes: int) -> int:
    """Its only error is on its last line. Returns how many lines it has."""
    line = (
        b"[ 42%] \x1b[32mBuilding CXX object\x1b[0m kernels/CMakeFiles/phi.dir/conv_kernel.cc.o\n"
    )
    lines = megabytes * 10**6 // len(line)
    service.logs.write(attempt_id, 0, line * lines + b"conv_kernel.cc:9: error: needle\n")
    return lines + 1
