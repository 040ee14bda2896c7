"""What happens to a pull request, in order and out of it."""

import itertools

import pytest
from sqlalchemy import JSON, type_coerce, update

from kernelgate_service.core.tables import Repository
from kernelgate_service.repositories.tables import PullRequest
from service.tests.gate.scenario import JOBS, as_app, check, summary, summary_comment


@pytest.mark.parametrize("force", [False, True])
def test_a_push_cancels_the_older_run(gate, force):
    pull = gate.open()
    old_head, running = pull.head, gate.worker.claim()
    pull.push({"kernel.c": "two\n"}, force=force)
    gate.settle()
    assert [(run.sha, run.state) for run in gate.runs(pull)] == [
        (old_head, "cancelled"),
        (pull.head, "queued"),
    ]
    assert running.heartbeat().json()["cancel"]
    assert gate.repository.checks(old_head)["kernelgate"].state == "failure"


def test_a_run_keeps_its_base_until_someone_asks_for_a_fresh_merge(gate):
    pull = gate.open()
    gate.work(unit="failed")
    old_base = gate.repository.branches["develop"]
    with gate.github.webhooks.held():
        new_base = gate.repository.push("wei", {"other.c": "new\n"})
    pull.edit(title="A better title")
    gate.say(pull, "maria", "/re-run all-failed")
    assert [run.base_sha for run in gate.runs(pull)] == [old_base]

    gate.say(pull, "maria", "/re-run all")
    fresh = gate.runs(pull)[-1]
    assert fresh.base_sha == new_base
    assert gate.service.mirror(fresh.repository).read_file(fresh.commit, "other.c") == b"new\n"


@as_app
def test_retargeting_starts_a_new_run_and_withdraws_the_green_check(gate):
    only_build = {".kernelgate.yml": "jobs: {build: {pool: xpu, run: make}}"}
    pull = gate.open()
    gate.work()
    with gate.github.webhooks.held():
        gate.repository.push("wei", only_build, branch="release/3.2")
    pull.edit(base="release/3.2")
    gate.settle()
    assert [run.branch for run in gate.runs(pull)] == ["develop", "release/3.2"]
    assert (summary(pull), check(pull, "unit").state) == ("pending", "skipped")


def test_a_merge_conflict_is_reported_as_one(gate):
    with gate.github.webhooks.held() as held:
        pull = gate.open({"kernel.c": "mine\n"})
        gate.repository.push("wei", {"kernel.c": "theirs\n"})
    gate.github.webhooks.deliver(held[0])
    assert gate.work() == []
    assert summary(pull) == "failure"
    assert pull.checks()["kernelgate"].title.startswith("Merge conflict in kernel.c.")

    pull.push({"kernel.c": "both\n"}, force=True)
    assert gate.work() == sorted(JOBS)


def test_a_draft_waits_until_it_is_ready(gate):
    pull = gate.open(draft=True)
    assert (gate.work(), summary(pull)) == ([], "pending")
    assert "draft" in summary_comment(pull)

    pull.set_draft(False)
    gate.settle()
    assert gate.runs(pull)[-1].state == "queued"
    pull.set_draft(True)
    assert gate.work() == []
    pull.set_draft(False)
    assert gate.work() == sorted(JOBS)


def test_closing_cancels_and_reopening_runs_again(gate):
    pull = gate.open()
    pull.close("maria")
    assert gate.work() == []
    assert "is closed" in gate.say(pull, "maria", "/re-run all")
    pull.reopen("maria")
    assert gate.work() == sorted(JOBS)
    assert [run.state for run in gate.runs(pull)] == ["cancelled", "passed"]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[1:])
def test_deliveries_in_any_order_and_twice_end_in_the_same_place(gate, order):
    with gate.github.webhooks.held() as held:
        pull = gate.open()
        gate.github.advance(2)
        pull.label("wei", "skip-ci: tests")
        gate.github.advance(2)
        pull.push({"kernel.c": "two\n"})
    for index in order * 2:
        held[index].id += "x"
        gate.github.webhooks.deliver(held[index])
        gate.settle()
    assert [run.sha for run in gate.runs(pull)] == [pull.head]
    assert gate.states(pull) == {"build": "queued", "unit": "skipped", "api-benchmark": "queued"}


def test_a_late_delivery_neither_brings_back_a_label_nor_reopens(gate):
    pull = gate.open()
    with gate.github.webhooks.held() as late:
        pull.label("wei", "skip-ci: all")
    gate.github.advance(2)
    pull.unlabel("wei", "skip-ci: all")
    gate.github.webhooks.deliver(late[0])
    gate.settle()
    assert "skipped" not in gate.states(pull).values()

    pull.close("wei")
    gate.github.webhooks.deliver(
        type(late[0])("pull_request", gate.github.webhooks.sent[0].payload)
    )
    gate.settle()
    assert [run.state for run in gate.runs(pull)] == ["cancelled"]


def test_reconciliation_repairs_what_never_arrived(gate):
    gate.reconcile()
    pushed, closed, failed = gate.open(), gate.open(), gate.open()
    gate.work(unit="failed")
    gate.wait(seconds=5)
    gate.say(failed, "maria", "/help")
    with gate.github.webhooks.held():
        unseen = gate.open()
        unseen.label("wei", "skip-ci: cpu")
        unseen.label("tom", "skip-ci: xpu")
        pushed.comment("maria", "/cancel")
        gate.wait(seconds=5)
        pushed.push({"kernel.c": "two\n"})
        closed.close("wei")
        failed.comment("maria", "/re-run all-failed")
    gate.reconcile()
    gate.reconcile()

    assert gate.states(unseen) == {"build": "queued", "unit": "waiting", "api-benchmark": "skipped"}
    assert (gate.runs(pushed)[-1].sha, gate.runs(pushed)[-1].state) == (pushed.head, "queued")
    assert [row.state for row in gate.rows(PullRequest)] == ["open", "closed", "open", "open"]
    assert [job.attempt for job in gate.runs(failed)[0].jobs] == [1, 2, 1]
    assert len(failed.bot_comments()) == 2  # The summary, and one answer to /help.


def test_a_quiet_repository_costs_reconciliation_two_requests(gate):
    gate.reconcile()
    gate.open(), gate.open()
    gate.reconcile()
    gate.github.requests.clear()
    gate.reconcile()
    assert len(gate.github.requests) == 2


def test_a_head_that_git_does_not_serve_yet_is_fetched_again(gate):
    pull = gate.open()
    old_head, git = pull.head, gate.repository.git
    pull.push({"kernel.c": "two\n"})
    git.point("refs/pull/1/head", old_head)
    gate.settle()
    git.point("refs/pull/1/head", pull.head)
    gate.wait(seconds=5)
    assert [run.sha for run in gate.runs(pull)] == [old_head, pull.head]


def test_one_commit_in_two_pull_requests_cannot_borrow_a_green_check(gate):
    strict = gate.open()
    gate.work(unit="failed")
    with gate.github.webhooks.held():
        lax_pipeline = {".kernelgate.yml": "jobs: {nothing: {pool: cpu, run: 'true'}}"}
        gate.repository.push("wei", lax_pipeline, branch="lax")
        lax = gate.open(base="lax")
    lax.head = strict.head
    gate.repository.git.point("refs/pull/2/head", strict.head)
    lax.changed("maria", "opened")
    assert gate.work() == ["nothing"]
    assert summary(strict) == "failure"


@as_app
def test_the_checks_pages_buttons_re_run(gate):
    pull = gate.open()
    gate.work(unit="failed", api_benchmark="failed")
    pull.press_rerun("olga", "kernelgate / unit")
    assert gate.work() == []
    pull.press_rerun("wei", "kernelgate / unit")
    assert gate.work() == ["unit"]
    pull.press_rerun("wei", "kernelgate")
    assert gate.work() == ["api-benchmark"]
    pull.press_rerun("wei")
    assert gate.work() == sorted(JOBS)
    assert (len(gate.runs(pull)), summary(pull)) == (2, "success")


def test_a_late_delivery_cannot_make_a_private_repository_public(gate):
    with gate.github.webhooks.held() as late:
        gate.open()
    gate.repository.set_private("wei", True)
    gate.github.webhooks.deliver(late[0])
    gate.settle()
    assert [row.private for row in gate.rows(Repository)] == [True]
    gate.repository.set_private("wei", False)
    gate.settle()
    assert [row.private for row in gate.rows(Repository)] == [False]


@pytest.mark.parametrize("asked_again", [False, True])
def test_inputs_as_the_first_release_stored_them_keep_their_meaning(gate, asked_again):
    pull = gate.open()
    stored = {
        "head": None if asked_again else pull.head,
        "base": "develop",
        "base_sha": gate.runs(pull)[0].base_sha,
        "approved": False,
        "markers": [],
        "held": False,
        "aliases": {},
    }
    with gate.service.database.write() as session:
        session.execute(update(PullRequest).values(inputs=type_coerce(stored, JSON)))
    gate.say(pull, "maria", "/help")
    assert len(gate.runs(pull)) == 1 + asked_again
