"""Pushes and schedules."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from kernelgate_service.context import Service
from kernelgate_service.gate.schedules import latest_firing
from kernelgate_service.pipelines.language import Schedule
from service.tests import support
from service.tests.gate.scenario import JOBS, PIPELINE, as_app

NIGHTLY = (
    PIPELINE + 'schedules: {nightly: {cron: "0 2 * * *", timezone: Asia/Shanghai, jobs: unit}}'
)


def test_pushes_to_gated_branches_run_and_others_do_not(gate):
    for branch in ("develop", "release/3.2", "my-feature"):
        gate.repository.push("wei", {"kernel.c": branch}, branch=branch)
    gate.work()
    assert [run.branch for run in gate.runs(event="push")] == ["develop", "release/3.2"]
    assert (
        gate.repository.checks(gate.repository.branches["develop"])["kernelgate"].state == "success"
    )


def test_a_newer_push_replaces_a_run_that_has_not_begun_and_a_late_one_is_dropped(gate):
    with gate.github.webhooks.held() as late:
        gate.repository.push("wei", {"kernel.c": "0"})
    for number in "123":
        gate.repository.push("wei", {"kernel.c": number})
        gate.settle()
        if number == "1":
            gate.worker.claim()
    gate.github.webhooks.deliver(late[0])
    gate.settle()
    assert [run.state for run in gate.runs(event="push")] == ["running", "cancelled", "queued"]


def test_reconciliation_finds_a_push_that_never_arrived(gate):
    gate.repository.push("wei", {"kernel.c": "1"})
    gate.work()
    with gate.github.webhooks.held():
        missed = gate.repository.push("wei", {"kernel.c": "2"})
    gate.reconcile()
    assert gate.runs(event="push")[-1].sha == missed


@as_app
def test_only_writers_re_run_a_branchs_failed_check(gate):
    commit = gate.repository.push("wei", {"kernel.c": "1"})
    gate.work(unit="failed")
    pressed = gate.repository.checks(commit)["kernelgate"].run_json()
    for user, rerun in (("olga", []), ("wei", ["unit"])):
        gate.repository.emit("check_run", user, action="rerequested", check_run=pressed)
        assert gate.work() == rerun


@pytest.mark.parametrize("files", [{".kernelgate.yml": NIGHTLY}])
def test_a_schedule_fires_once_however_many_processes_run(gate):
    others = [Service(gate.service.home, gate.service.settings) for _ in range(2)]
    support.run_tasks(gate.service, "schedules")
    assert gate.runs(event="schedule") == []
    for _day in range(2):
        gate.clock.advance(days=1)
        with ThreadPoolExecutor() as pool:
            list(
                pool.map(
                    lambda each: support.run_tasks(each, "schedules"), [gate.service, *others] * 2
                )
            )
    for other in others:
        other.database.close()
    runs = gate.runs(event="schedule")
    assert [run.key[-6:] for run in runs] == ["T18:00", "T18:00"]
    assert [job.name for job in runs[0].jobs if job.state != "skipped"] == JOBS[:2]


@pytest.mark.parametrize(
    ("cron", "after", "now", "fires"),
    [
        pytest.param("0 2 * * *", "01-10T06:00", "01-10T06:59", None, id="not yet"),
        pytest.param("0 2 * * *", "01-10T06:00", "01-10T07:00", "01-10T07:00", id="winter"),
        pytest.param("0 2 * * *", "07-10T05:00", "07-10T07:00", "07-10T06:00", id="summer"),
        pytest.param("0 2 * * *", "01-10T07:00", "01-10T07:01", None, id="already fired"),
        pytest.param("0 * * * *", "01-01T00:00", "01-10T07:30", "01-10T07:00", id="many missed"),
        pytest.param("30 2 * * *", "03-08T05:00", "03-08T09:00", "03-08T07:00", id="skipped hour"),
        pytest.param("30 1 * * *", "11-01T05:30", "11-01T08:00", None, id="repeated hour"),
    ],
)
def test_when_a_new_york_schedule_fires(cron, after, now, fires):
    def at(text):
        return text and datetime.fromisoformat(f"2026-{text}").replace(tzinfo=UTC)

    schedule = Schedule(cron=cron, timezone="America/New_York")
    assert latest_firing(schedule, at(after), at(now)) == at(fires)
