from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kernelgate_service.runs import attempts, lifecycle
from kernelgate_service.runs.lifecycle import Skip
from kernelgate_service.runs.planned import WHOLE_JOB, AttemptPlan
from kernelgate_service.runs.states import UNFINISHED, IllegalMove, State
from kernelgate_workers.protocol.messages import Finish
from service.tests.support import job, load, start, states

CHAIN = (job("build"), job("unit", needs=["build"]), job("publish", needs=["unit"]))
MAINTAINER = Skip("maintainer", "skip-ci: all")


@contextmanager
def locked(service, run_id):
    with service.database.write() as session:
        yield session, lifecycle.lock_run(session, run_id)


def rerun(service, run_id, *names, plans=None):
    with locked(service, run_id) as (session, run):
        lifecycle.rerun(session, run, [j for j in run.jobs if j.name in names], "author", plans)


def skip(service, run_id, *names):
    with locked(service, run_id) as (session, run):
        return lifecycle.set_skips(session, run, dict.fromkeys(names, MAINTAINER))


def test_jobs_run_after_their_needs(service, worker):
    run = start(service, *reversed(CHAIN))
    assert states(service, run) == {"build": "queued", "unit": "waiting", "publish": "waiting"}
    assert worker.work() == ["build", "unit", "publish"]
    assert load(service, run).state == "passed"


def test_a_rerun_repeats_the_failed_job_and_frees_those_it_blocked(service, worker):
    run = start(service, *CHAIN)
    worker.work(unit="failed")
    assert states(service, run) == {"build": "passed", "unit": "failed", "publish": "cancelled"}
    assert load(service, run).state == "failed"

    rerun(service, run, "unit")

    assert worker.work() == ["unit", "publish"]
    build, unit, publish = load(service, run).jobs
    assert (build.attempt, unit.attempt, publish.attempt) == (1, 2, 1)
    assert [attempt.state for attempt in unit.attempts] == ["failed", "passed"]
    assert load(service, run).state == "passed"


def test_rerunning_a_blocked_job_reruns_what_blocked_it(service, worker):
    run = start(service, *CHAIN)
    worker.work(build="failed")
    rerun(service, run, "publish")
    assert worker.work() == ["build", "unit", "publish"]


@pytest.mark.parametrize(("again", "only"), [(["unit"], ["t"]), (["build", "unit"], None)])
def test_a_narrowed_rerun_runs_whole_after_a_rebuild(service, worker, again, only):
    run = start(service, *CHAIN[:2])
    worker.work(unit="failed")
    rerun(service, run, *again, plans={"unit": AttemptPlan(only_tests=["t"])})
    worker.work()
    assert load(service, run).jobs[1].attempts[-1].only_tests == only


def test_a_held_run_starts_nothing_even_on_a_rerun(service, worker):
    run = start(service, *CHAIN, hold="Waiting for /ok-to-test.")
    with locked(service, run) as (session, held):
        lifecycle.cancel(session, held, "Cancelled by author.")
    rerun(service, run, "build", "unit", "publish")
    assert worker.claim() is None
    assert lifecycle.conclusion(load(service, run)) == "pending"

    with locked(service, run) as (session, held):
        held.hold = None
        lifecycle.advance(session, held)
    assert worker.work() == ["build", "unit", "publish"]


def test_a_skip_stops_a_running_job_and_its_removal_runs_it(service, worker):
    run = start(service, job("unit"))
    running = worker.claim()

    skip(service, run, "unit")

    assert running.heartbeat().json() == {"cancel": True}
    running.finish("passed")
    (unit,) = load(service, run).jobs
    assert (unit.state, unit.skipped_by) == ("skipped", "maintainer")
    skip(service, run)
    assert worker.work() == ["unit"]


def test_what_a_running_job_needs_is_not_skipped(service, worker):
    run = start(service, *CHAIN, job("licence", skippable=False))
    assert skip(service, run, "build", "unit", "licence") == {
        "unit": "publish needs it",
        "build": "unit needs it",
        "licence": "it is unskippable",
    }
    assert len(worker.work()) == 4


def test_an_advisory_failure_does_not_block(service, worker):
    run = start(service, job("unit"), job("style", required=False))
    worker.work(style="failed")
    assert lifecycle.conclusion(load(service, run)) == "success"


def test_cancelling_ends_the_baseline_runs_too(service, worker):
    run = start(service, *CHAIN)
    baseline = start(service, job("build"), event="control", parent_id=run)
    with locked(service, run) as (session, parent):
        lifecycle.cancel(session, parent, "A newer commit was pushed.")
    assert [load(service, i).state for i in (run, baseline)] == ["cancelled", "cancelled"]
    assert lifecycle.conclusion(load(service, run)) == "failure"
    assert worker.claim() is None


ILLEGAL = {
    "a queued job passes without running": lambda session, jobs: lifecycle.settle(
        session, jobs["lint"], State.PASSED
    ),
    "a failed job turns green without another attempt": lambda session, jobs: lifecycle.settle(
        session, jobs["build"], State.PASSED
    ),
    "a blocked job is queued past its needs": lambda session, jobs: lifecycle.queue_attempt(
        session, jobs["unit"], WHOLE_JOB
    ),
    "a queued job gets a second attempt": lambda session, jobs: lifecycle.queue_attempt(
        session, jobs["lint"], WHOLE_JOB
    ),
    "an ended attempt begins again": lambda session, jobs: lifecycle.begin(
        session, jobs["build"].attempts[0]
    ),
    "an ended attempt ends otherwise": lambda _, jobs: attempts.close(
        jobs["build"].attempts[0], Finish(outcome="passed")
    ),
    "an attempt passes unclaimed": lambda _, jobs: attempts.close(
        jobs["lint"].attempts[0], Finish(outcome="passed")
    ),
    "a state is set behind the lifecycle's back": lambda _, jobs: setattr(
        jobs["unit"], "state", State.PASSED
    ),
}


def test_a_move_that_is_not_one_is_refused_and_changes_nothing(service, worker):
    run = start(service, *CHAIN, job("lint"))
    worker.claim().finish("failed")
    before = states(service, run)
    assert (before["build"], before["unit"], before["lint"]) == ("failed", "cancelled", "queued")
    for name, move in ILLEGAL.items():
        with (
            pytest.raises(IllegalMove, match="cannot go from"),
            locked(service, run) as (session, current),
        ):
            move(session, {each.name: each for each in current.jobs})
        assert states(service, run) == before, name
    assert [len(each.attempts) for each in load(service, run).jobs] == [1, 0, 0, 1]


NAMES = st.sets(st.sampled_from(["build", "unit", "publish", "lint"]))
STEPS = st.one_of(
    st.tuples(st.sampled_from(["skip", "rerun"]), NAMES),
    st.tuples(st.sampled_from(["claim", "cancel"]), st.none()),
    st.tuples(st.just("finish"), st.sampled_from(["passed", "failed", "infrastructure"])),
)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(steps=st.lists(STEPS, min_size=4, max_size=14))
def test_any_history_ends_and_is_green_only_on_real_passes(service, worker, steps):
    run = start(service, *CHAIN, job("lint"))
    held = []
    for step, value in steps:
        if step == "skip":
            skip(service, run, *value)
        elif step == "rerun":
            rerun(service, run, *value)
        elif step == "cancel":
            with locked(service, run) as (session, current):
                lifecycle.cancel(session, current, "Cancelled.")
        elif claimed := worker.claim():
            held.append(claimed)
        if step == "finish" and held:
            held.pop(0).finish(value).raise_for_status()
        for each in load(service, run).jobs:
            unended = [a.state for a in each.attempts if a.state in UNFINISHED]
            assert unended == ([each.state] if each.state in ("queued", "running") else [])
    for claimed in held:
        claimed.finish().raise_for_status()
    worker.work()

    ended = load(service, run)
    assert ended.state not in UNFINISHED
    earned = all(
        each.skipped_by or (each.state == "passed" and each.attempts[-1].outcome == "passed")
        for each in ended.jobs
    )
    assert (lifecycle.conclusion(ended) == "success") == earned
