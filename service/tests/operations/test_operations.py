import random

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select, text

from kernelgate_service.context import Service
from kernelgate_service.core.database import dump, schema
from kernelgate_service.core.database.migrations.versions import v0007_proved_verdicts
from kernelgate_service.core.errors import SetupError
from kernelgate_service.core.settings import Settings
from kernelgate_service.core.storage import blobs
from kernelgate_service.operations.backup import back_up, restore
from kernelgate_service.operations.pruning import Pruned, prune
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.tables import Run
from kernelgate_service.tables import METADATA
from service.tests.conftest import DATABASES
from service.tests.support import job, load, start

REPORT = b'<testsuite><testcase name="t"/></testsuite>'


@pytest.fixture
def migrated(service):
    """As an installation's database is: made by the migrations."""
    METADATA.drop_all(service.database.engine)
    schema.upgrade(service.database)


@pytest.fixture(params=DATABASES)
def fresh(request, tmp_path):
    postgres = request.param == "postgres" and request.getfixturevalue("postgres")
    settings = {"database": {"url": postgres.new_database()}} if postgres else {}
    service = Service(tmp_path / "fresh", Settings.model_validate(settings))
    yield service
    service.database.close()


def build(service, worker, content, **fields):
    run = start(service, job("build", junit=["r.xml"]), job("test", needs=["build"]), **fields)
    claimed = worker.claim()
    claimed.log(b"compiling")
    claimed.upload("artifact", "wheel", content).raise_for_status()
    claimed.upload("junit", "r.xml", REPORT).raise_for_status()
    claimed.finish().raise_for_status()
    worker.work()
    return run


def stored(service):
    return {b"".join(blobs.chunks(service.blobs, sha)) for sha in service.blobs.listing()} - {
        REPORT
    }


def test_the_migrations_make_the_tables_that_the_code_expects(fresh):
    schema.upgrade(fresh.database)
    with fresh.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []


def test_the_histories_of_a_jobs_shards_are_joined_by_the_upgrade(service, worker):
    names = ["ops (f16, 1/2)", "ops (f16, 2/2)", "lint"]
    start(service, *(job(name, junit=["r.xml"]) for name in names))  # As older series were named.
    while claimed := worker.claim():
        claimed.upload("junit", "r.xml", REPORT)
        claimed.finish()
    with (
        service.database.write() as session,
        Operations.context(MigrationContext.configure(session.connection())),
    ):
        v0007_proved_verdicts._join_shards()
        query = "SELECT job FROM result_sets JOIN series ON series.id = series_id ORDER BY job"
        assert session.scalars(text(query)).all() == ["lint", "ops (f16)", "ops (f16)"]
        assert session.scalar(text("SELECT count(*) FROM series")) == 2


def test_a_newer_database_is_left_alone(service, migrated):
    with service.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer kernelgate"):
        schema.upgrade(service.database)


def test_pruning_keeps_recent_work_and_a_branchs_latest_green_build(service, worker, clock):
    old_branch = build(service, worker, b"old branch")
    latest_green = build(service, worker, b"latest green")
    build(service, worker, b"pull request", event="pull_request", pr_number=1)
    clock.advance(days=15)
    recent = build(service, worker, b"recent", event="pull_request", pr_number=2)

    assert prune(service) == Pruned(runs=0, artifacts=1, blobs=1)
    assert stored(service) == {b"old branch", b"latest green", b"recent"}

    old_log = service.logs.path(load(service, old_branch).jobs[0].attempts[0].id)
    clock.advance(days=80)
    prune(service)
    assert stored(service) == {b"latest green"}
    assert not old_log.exists()
    with service.database.read() as session:
        assert set(session.scalars(select(Run.id))) == {latest_green, recent}


def test_pruning_keeps_exactly_the_last_passes_of_each_branch(service, clock):
    dice, last, releases = random.Random(0), {}, set()
    for _ in range(60):
        branch, event = dice.choice("ab"), dice.choice(["push", "schedule", "pull_request", "tag"])
        jobs = map(job, dice.sample("uvwxyz", 2))
        run_id = start(service, *jobs, branch=branch, event=event)
        with service.database.write() as session:
            run = lifecycle.lock_run(session, run_id)
            for each in run.jobs:
                lifecycle.begin(session, each.attempts[-1])
                lifecycle.settle(
                    session, each, dice.choice(["passed", "passed", "failed", "skipped"])
                )
            green, passes = run.state == "passed", [j.name for j in run.jobs if j.state == "passed"]
        if event == "tag" and green:
            releases.add(run_id)
        elif event in ("push", "schedule"):
            last |= {(branch, name): run_id for name in passes}
            last |= {(branch, name, "green"): run_id for name in [*passes, None] if green}
    clock.advance(days=91)
    assert prune(service).runs > 20
    with service.database.read() as session:
        assert set(session.scalars(select(Run.id))) == {*last.values(), *releases}


def test_a_rerun_after_pruning_builds_again(service, worker, clock):
    run_id = build(service, worker, b"wheel", event="pull_request", pr_number=1)
    clock.advance(days=15)
    prune(service)
    with service.database.write() as session:
        run = lifecycle.lock_run(session, run_id)
        lifecycle.rerun(session, run, run.jobs[1:], "author")
    assert worker.claim().assignment.job == "build"


def test_a_backup_restores_whole_into_either_database(
    service, migrated, worker, repo, fresh, tmp_path
):
    sha = repo.commit({"kernel.cc": "code"})
    service.mirror("acme/chip").fetch(str(repo.path), ["main"])
    service.mirror("acme/chip").pin(sha)
    run = build(service, worker, b"wheel", title="修复 'x'\n")
    back_up(service, tmp_path / "backup")

    restore(fresh, tmp_path / "backup")

    with service.database.engine.connect() as old, fresh.database.engine.connect() as new:
        assert sorted(dump.dump(old)) == sorted(dump.dump(new))
    assert stored(fresh) == {b"wheel"}
    assert fresh.logs.read(load(fresh, run).jobs[0].attempts[0].id, 0, 99) == b"compiling"
    assert fresh.mirror("acme/chip").read_file(sha, "kernel.cc") == b"code"
    assert start(fresh, job("next")) == run + 1
    with pytest.raises(SetupError, match="not empty"):
        restore(fresh, tmp_path / "backup")


@pytest.mark.parametrize("damaged", ["blobs/*", "database*", "manifest*"])
def test_a_damaged_backup_is_refused_and_writes_no_table(
    service, migrated, worker, tmp_path, damaged
):
    build(service, worker, b"wheel")
    back_up(service, tmp_path / "backup")
    victim = next((tmp_path / "backup").glob(damaged))
    victim.write_bytes(victim.read_bytes()[:-3])
    target = Service(tmp_path / "target", Settings())
    with pytest.raises(SetupError, match=r"damaged|not a finished backup"):
        restore(target, tmp_path / "backup")
    assert not schema.is_current(target.database)


def test_metrics_count_queues_and_cards(service, client, worker):
    start(service, job("a"), job("b"), job("c"), job("d"))
    worker.claim().finish("failed")
    worker.claim()
    worker.present(broken=["0"])
    families = text_string_to_metric_families(client.get("/metrics").text)
    cpu = {s.name: s.value for f in families for s in f.samples if s.labels.get("pool") == "cpu"}
    assert cpu.pop("kernelgate_longest_wait_seconds") > 0
    assert cpu == {
        "kernelgate_jobs_queued": 2,
        "kernelgate_jobs_running": 1,
        "kernelgate_cards_usable": 0,
        "kernelgate_cards_unhealthy": 1,
        "kernelgate_attempts_last_hour": 1,
    }
