import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select

from kernelgate_service.runs.fleet import workers
from kernelgate_service.runs.fleet.tables import Worker
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.scheduling import leases, waits
from service.tests.support import ScriptedWorker, job, judge_ended, load, run_tasks, start, states


def test_the_merge_queue_goes_before_pull_requests_and_those_before_nightlies(service, worker):
    for event in ("schedule", "pull_request", "push", "merge_group"):
        start(service, job(event), event=event)
    assert worker.work() == ["merge_group", "pull_request", "push", "schedule"]


def test_a_small_run_does_not_wait_behind_a_large_one(service, worker):
    start(service, *(job(f"large {n}") for n in range(5)))
    start(service, job("small"))
    assert worker.work().index("small") == 1


def test_newcomers_do_not_hold_an_older_run_back_for_ever(service, worker, clock):
    start(service, job("old 1"), job("old 2"))
    clock.advance(minutes=2)
    start(service, job("new"))
    assert worker.work() == ["old 1", "old 2", "new"]


def test_racing_workers_never_share_an_attempt(service, client):
    for _ in range(4):
        start(service, *(job(f"job {n}") for n in range(4)))
    racers = [ScriptedWorker(service, client, name=f"racer {n}") for n in range(4)]
    with ThreadPoolExecutor(4) as threads:
        done = list(threads.map(ScriptedWorker.work, racers))
    assert sum(map(len, done)) == 16
    with service.database.read() as session:
        assert session.scalars(select(Attempt.state)).all() == ["passed"] * 16


def test_a_claim_whose_answer_was_lost_can_be_repeated(service, worker):
    start(service, job("first"), job("second"))
    assert worker.claim(lease="a" * 32).assignment == worker.claim(lease="a" * 32).assignment


def test_a_waiting_claim_gets_work_that_comes_later(service, worker):
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(worker.claim, wait_seconds=30)
        time.sleep(0.2)
        start(service, job("late"))
        assert waiting.result().assignment.job == "late"


def test_a_worker_gets_only_its_own_pools_work(service, client):
    start(service, job("theirs", pool="xpu"))
    cpu = ScriptedWorker(service, client, serves=["cpu"])
    assert cpu.claim() is None
    greedy = {"worker": "bench", "pools": ["xpu"], "devices": []}
    assert cpu.request("POST", "presence", json=greedy).status_code == 403


def test_a_bad_card_and_a_draining_worker_get_nothing(service, worker):
    start(service, job("unit"))
    worker.present(broken=["0"])
    assert worker.claim() is None
    with service.database.write() as session:
        workers.set_draining(session, session.scalars(select(Worker)).one(), True, "operator")
    assert worker.present()["draining"]
    assert worker.claim() is None


@pytest.mark.parametrize(("cards", "takes_it"), [(("0",), True), (("0", "1"), False)])
def test_a_retry_goes_to_another_card_where_there_is_one(service, client, cards, takes_it):
    worker = ScriptedWorker(service, client, cards=cards)
    start(service, job("unit"))
    worker.claim("0").finish("infrastructure", message="The disk is full.")
    assert bool(worker.claim("0")) == takes_it
    assert takes_it or worker.claim("1")


def test_a_retry_prefers_another_host_to_another_card(service, client):
    first, second = (ScriptedWorker(service, client, name=n, cards=("0", "1")) for n in "ab")
    start(service, job("unit"))
    first.claim("0").finish("infrastructure")
    assert first.claim("1") is None
    assert second.claim("0")


def test_a_card_taken_out_stays_out_for_its_time_whatever_its_probe_says(service, worker, clock):
    start(service, job("unit"))
    with service.database.write() as session:
        until = clock.now() + timedelta(hours=1)
        workers.take_out(session, "cpu", "bench/0", "It failed a baseline run.", until)
    worker.present()
    assert worker.claim() is None
    clock.advance(minutes=61)
    worker.present()
    assert worker.claim()


def test_an_expired_lease_is_retried_and_its_late_report_refused(service, worker, clock):
    run = start(service, job("unit"))
    paused = worker.claim()
    clock.advance(seconds=61)
    leases.expire_overdue(service)
    judge_ended(service)

    retry = worker.claim()
    late = [
        paused.heartbeat(),
        paused.log(b"x"),
        paused.upload("artifact", "a", b"x"),
        paused.finish(),
    ]

    assert [answer.status_code for answer in late] == [409] * 4
    retry.finish("failed")
    (unit,) = load(service, run).jobs
    assert [(a.number, a.state) for a in unit.attempts] == [(1, "errored"), (2, "failed")]


def test_heartbeats_keep_a_lease_for_hours(service, worker, clock):
    run = start(service, job("unit"))
    running = worker.claim()
    clock.advance(hours=9)
    assert running.heartbeat().json() == {"cancel": False}
    leases.expire_overdue(service)
    judge_ended(service)
    assert states(service, run) == {"unit": "running"}


def test_heartbeats_do_not_keep_a_job_far_past_its_timeout(service, worker, clock):
    run, up_since = start(service, job("unit", timeout_minutes=60)), clock.now()
    running = worker.claim()

    def answer_after(reachable_since, **span):
        clock.advance(**span)
        leases.end_overrunning(service, reachable_since or clock.now())
        judge_ended(service)
        return running.heartbeat().status_code

    assert answer_after(up_since, minutes=119) == 200
    assert answer_after(None, minutes=2) == 200  # The service has only just come back.
    assert answer_after(up_since, minutes=0) == 409
    (unit,) = load(service, run).jobs
    assert (unit.state, "60 minutes after its timeout" in unit.detail) == ("queued", True)


def test_lost_leases_are_retried_only_up_to_a_limit(service, worker, clock):
    run = start(service, job("unit"))
    for _ in range(20):
        if worker.claim():
            clock.advance(seconds=61)
            leases.expire_overdue(service)
            judge_ended(service)
    (unit,) = load(service, run).jobs
    assert (unit.state, unit.verdict) == ("errored", "infrastructure")
    assert 1 < unit.attempt < 10


def test_after_an_outage_workers_get_a_whole_lease_to_deliver(service, worker, clock, monkeypatch):
    run = start(service, job("delivered"), job("lost"))
    delivered, _lost = worker.claim(), worker.claim()
    clock.advance(hours=1)
    sweeper = leases.Sweeper(service)
    for second in range(0, 70, 10):
        monkeypatch.setattr(leases, "monotonic", lambda second=second: second)
        sweeper.sweep()
        judge_ended(service)
        if second == 50:
            assert delivered.finish().status_code == 204
    assert states(service, run) == {"delivered": "passed", "lost": "queued"}


def test_a_repeated_report_counts_once(service, worker):
    run = start(service, job("unit"))
    claimed = worker.claim()
    assert [claimed.finish(said).status_code for said in ("failed", "passed")] == [204, 204]
    assert states(service, run) == {"unit": "failed"}


def test_a_pool_without_a_worker_says_so_then_times_out_as_infrastructure(service, clock):
    run = start(service, job("ops", pool="xpu"))
    run_tasks(service, "unserved")
    assert load(service, run).jobs[0].detail == "Pool xpu has no live worker."
    clock.advance(minutes=121)
    run_tasks(service, "unserved")
    (ops,) = load(service, run).jobs
    assert (ops.state, ops.verdict) == ("errored", "infrastructure")


def test_a_long_queue_with_a_live_worker_does_not_time_out(service, worker, clock):
    run = start(service, job("ops"))
    clock.advance(hours=5)
    run_tasks(service, "unserved")
    worker.present()
    clock.advance(hours=5)
    worker.present()
    run_tasks(service, "unserved")
    (ops,) = load(service, run).jobs
    assert (ops.state, ops.detail) == ("queued", "")


def test_the_wait_is_estimated_from_recent_jobs(service, worker, clock):
    start(service, *(job(f"job {n}") for n in range(4)))
    first = worker.claim()
    clock.advance(minutes=10)
    first.finish()
    worker.present()
    worker.claim()
    with service.database.read() as session:
        wait = waits.Waits(session).estimate("cpu")
    assert (wait.ahead, round(wait.seconds / 60)) == (2, 30)
