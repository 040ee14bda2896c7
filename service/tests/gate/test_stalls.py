"""Nothing stays pending, and what waits says so."""

import shutil

import pytest
from sqlalchemy import update

from github_standin.hub import Faults
from kernelgate_service.core.git.mirror import MERGES
from kernelgate_service.gate import change, events, reporting
from kernelgate_service.github.tables import Delivery
from kernelgate_service.operations.doctor.examination import _stalls
from kernelgate_service.scheduling import leases
from kernelgate_service.verdicts import assessment, judging
from service.tests import support
from service.tests.gate.scenario import JOBS, NAME, as_app, check, either_way, summary


def without_git(gate):
    """All that the service does while the repository's lane waits for its git host."""
    support.run_tasks(
        gate.service, "github-spool", "github-inbox", "stalls", "github-report", "github-outbox"
    )


def waits(gate):
    """What `doctor` and the metrics say has waited over five minutes."""
    lines = gate.client.get("/metrics").text.splitlines()
    gauges = (line.split('"') for line in lines if line.startswith("kernelgate_oldest_waiting"))
    stages = [stage for _, stage, rest in gauges if float(rest.split()[-1]) > 300]
    return stages, " ".join(finding.text for finding in _stalls(gate.service))


def test_a_label_does_not_wait_for_git(gate):
    pull = gate.open()
    pull.label("wei", "skip-ci: unit")
    gate.work()
    assert summary(pull) == "success"
    gate.repository.open_pull_request("maria", "Another", {"other.c": ""})
    gate.repository.push("wei", {"README": ""})
    pull.unlabel("wei", "skip-ci: unit")
    without_git(gate)
    assert (summary(pull), gate.states(pull)["unit"]) == ("pending", "queued")


def test_cancel_stops_the_old_run_at_once_and_the_pushed_one_when_it_is_fetched(gate):
    pull = gate.open()
    pull.push({"kernel.c": "three"})
    pull.comment("maria", "/cancel")
    without_git(gate)
    assert [run.state for run in gate.runs(pull)] == ["cancelled"]
    gate.settle()
    assert [run.state for run in gate.runs(pull)] == ["cancelled"] * 2
    assert not [each for each in pull.bot_comments() if "Nothing is running" in each.body]


def until_the_merge(gate):
    """All that the service does while a merge takes its time."""
    for _ in range(2):
        without_git(gate)
        while events.handle_lane(gate.service, f"git {NAME}"):
            pass
    without_git(gate)


def test_a_label_and_cancel_do_not_wait_for_their_own_pull_requests_merge(gate):
    pull = gate.open()
    pull.label("wei", "skip-ci: unit")
    gate.repository.push("wei", {"README": "moved on"})
    gate.settle()
    pull.push({"kernel.c": "three"})
    until_the_merge(gate)
    pull.unlabel("wei", "skip-ci: unit")
    without_git(gate)
    assert (len(gate.runs(pull)), gate.states(pull)["unit"]) == (1, "waiting")
    pull.comment("maria", "/cancel")
    gate.clock.advance(minutes=1)
    without_git(gate)
    assert [run.state for run in gate.runs(pull)] == ["cancelled"]
    assert "has been merging this pull request since" in pull.checks()["kernelgate"].title
    gate.settle()
    assert [run.state for run in gate.runs(pull)] == ["cancelled"] * 2


def test_a_base_that_moves_during_the_merge_does_not_call_for_another(gate):
    pull = gate.open()
    merged_into = gate.repository.push("wei", {"README": "moved on"})
    pull.push({"kernel.c": "three"})
    until_the_merge(gate)
    gate.repository.push("wei", {"README": "and again"})
    until_the_merge(gate)
    gate.settle()
    assert gate.runs(pull)[-1].base_sha == merged_into


def test_a_label_works_when_the_merge_is_forgotten(gate):
    pull = gate.repository.open_pull_request("maria", "Fix", {"kernel.c": "two"})
    gate.repository.push("wei", {"README": "moved on"})
    gate.settle()
    shutil.rmtree(gate.service.mirror(NAME).path / MERGES)
    change._cached_change.cache_clear()
    pull.label("wei", "skip-ci: unit")
    without_git(gate)
    assert gate.states(pull)["unit"] == "skipped"
    gate.work()
    assert (len(gate.runs(pull)), summary(pull)) == (1, "success")


def without_handling(gate):
    gate.clock.advance(minutes=1)
    support.run_tasks(gate.service, "github-spool", "stalls", "github-report", "github-outbox")


@either_way
def test_an_unhandled_webhook_shows_on_the_check_and_holds_back_a_pass(gate):
    pull = gate.open()
    gate.work()
    pull.comment("olga", "Thank you")
    without_handling(gate)
    assert "has yet to handle a webhook from" in pull.checks()["kernelgate"].title
    assert summary(pull) == "success"
    gate.settle()
    assert pull.checks()["kernelgate"].title.startswith("Passed")

    pull.label("wei", "bug")
    new = gate.repository.open_pull_request("maria", "Another", {"other.c": ""})
    without_handling(gate)
    for each in (pull, new):
        assert "has yet to handle a webhook from" in each.checks()["kernelgate"].title
        assert summary(each) == "pending"
    requests = len(gate.github.requests)
    without_handling(gate)
    assert len(gate.github.requests) == requests
    gate.work()
    for each in (pull, new):
        assert (summary(each), each.checks()["kernelgate"].title[:6]) == ("success", "Passed")


def test_commands_that_overtake_the_first_fetch_keep_their_order(gate):
    pull = gate.repository.open_pull_request("maria", "Fix", {"kernel.c": "two"})
    for command in ("/skip-ci unit api-benchmark", "/unskip-ci unit"):
        pull.comment("maria", command)
    without_git(gate)
    assert gate.work() == ["build", "unit"]


def test_a_slow_fetch_shows_on_the_check_in_doctor_and_in_the_metrics(gate):
    pull = gate.repository.open_pull_request("maria", "Fix", {"kernel.c": "two"})
    without_git(gate)
    assert waits(gate) == ([], "")
    gate.clock.advance(minutes=6)
    without_git(gate)
    assert "has been fetching this pull request since" in pull.checks()["kernelgate"].title
    stages, said = waits(gate)
    assert (stages, "a fetch has waited 6 minutes" in said) == (["fetch"], True)
    assert gate.work() == sorted(JOBS)
    assert waits(gate) == ([], "")


def test_one_fetch_that_fails_holds_back_none_that_came_with_it(gate):
    gone, kept = (gate.repository.open_pull_request("maria", "Fix", {n: ""}) for n in "ab")
    gate.repository.git.delete(f"refs/pull/{gone.number}/head")
    gate.work()
    assert (summary(kept), "cannot fetch" in gone.checks()["kernelgate"].title) == ("success", True)


def test_a_delivery_that_the_release_stored_finds_its_lane(gate):
    pull = gate.repository.open_pull_request("maria", "Fix", {"kernel.c": "two"})
    gate.service.spool.drain()
    with gate.service.database.write() as session:
        session.execute(update(Delivery).values(lane="", subject=""))
    gate.work()
    assert summary(pull) == "success"


def test_an_error_while_reporting_gives_the_conclusion_and_is_tried_again(gate, monkeypatch):
    pull = gate.open()
    with monkeypatch.context() as patch:
        patch.setattr(reporting, "_rendered", None)
        gate.work(unit="failed")
    assert (summary(pull), check(pull, "unit").pending) == ("failure", True)
    gate.wait(seconds=30)
    assert (summary(pull), check(pull, "unit").state) == ("failure", "failure")


def test_a_run_that_cannot_be_shown_holds_back_none_that_changed_with_it(gate, monkeypatch):
    rendered = reporting._rendered

    def all_but_the_first(service, session, run):
        assert run.pr_number != 1, "a bug"
        return rendered(service, session, run)

    monkeypatch.setattr(reporting, "_rendered", all_but_the_first)
    pulls = [gate.repository.open_pull_request("maria", "Fix", {name: ""}) for name in "abc"]
    gate.settle()
    assert [len(pull.checks()) for pull in pulls] == [1, 4, 4]


@as_app
def test_an_attempt_that_is_not_judged_shows_and_ends_without_holding_up_others(gate, monkeypatch):
    pull, judge = gate.open(), judging.judge

    def judge_all_but_one(service, session, attempt, reports):
        assert attempt.job.name != "build", "a bug"
        judge(service, session, attempt, reports)

    monkeypatch.setattr(judging, "judge", judge_all_but_one)
    assert all(gate.worker.claim() for _ in range(2))
    gate.clock.advance(minutes=2)
    leases.expire_overdue(gate.service)
    support.judge_ended(gate.service)
    assert gate.states(pull) == {"build": "running", "unit": "waiting", "api-benchmark": "queued"}
    gate.clock.advance(minutes=6)
    without_git(gate)
    assert "has waited to be judged since" in check(pull, "build").title
    assert "verdict" in waits(gate)[0]
    for _ in range(5):
        support.run_tasks(gate.service, "verdicts")
        gate.wait(minutes=1)
    assert "could not judge it" in check(pull, "build").title
    assert summary(pull) == "failure"


@pytest.mark.parametrize("command", [None, "/cancel"])
def test_no_write_waits_while_a_job_is_weighed(gate, monkeypatch, command):
    pull, weigh = gate.open(), assessment._weigh

    def weigh_slowly(*arguments):
        decision = weigh(*arguments)
        gate.say(pull, "maria", command or "/help")
        return decision

    monkeypatch.setattr(assessment, "_weigh", weigh_slowly)
    claimed = gate.worker.claim()
    claimed.finish()
    assert gate.states(pull)[claimed.assignment.job] == ("cancelled" if command else "passed")


@pytest.fixture
def limited(github):
    github.faults.creation_limits = Faults().creation_limits


@pytest.mark.parametrize(
    "files", [{".kernelgate.yml": "jobs: {a: {pool: cpu, run: make, shards: 60}}"}], ids=[""]
)
def test_secondary_limits_are_kept_and_summaries_go_first(limited, gate):
    pulls = [gate.open() for _ in range(6)]
    for pull in pulls:
        gate.say(pull, "maria", "/cancel")
    assert {summary(pull) for pull in pulls} == {"failure"}
    assert gate.unsent()
    for _ in range(12):
        gate.wait(seconds=63)
    gate.wait(minutes=61)
    assert (gate.unsent(), len(gate.github.creations) > 360) == ([], True)
    assert 403 not in {status for *_, status in gate.github.requests}
