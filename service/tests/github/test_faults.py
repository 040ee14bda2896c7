"""GitHub down, slow, rate-limiting, or losing its answers."""

import pytest

from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.github import access, outbox
from kernelgate_service.github.client import Client
from kernelgate_service.github.outbox import Urgency
from kernelgate_service.github.rate_limit import RateLimitBudget
from kernelgate_service.repositories import sources
from service.tests.gate.scenario import JOBS, NAME, as_app, check, either_way, summary


def writes(gate):
    return [path for method, path, _ in gate.github.requests if method != "GET"]


@either_way
@pytest.mark.parametrize(
    ("fault", "on", "off"),
    [("down", True, False), ("retry_after", 120, None)],
    ids=["down", "limited"],
)
def test_jobs_go_on_through_ten_bad_minutes_and_every_check_ends_right(gate, fault, on, off):
    known = gate.open()
    setattr(gate.github.faults, fault, on)
    gate.work(unit="failed")
    known.comment("maria", "/re-run all-failed")
    assert gate.work() == ["unit"]
    known.push({"kernel.c": "two\n"})
    assert gate.work(api_benchmark="failed") == sorted(JOBS)
    newcomer = gate.open(by="wei")
    known.comment("wei", "/help")
    for _minute in range(10):
        gate.wait(minutes=1)
    assert gate.work() == []  # Nobody can say yet whether Wei has write access.

    setattr(gate.github.faults, fault, off)
    gate.wait(minutes=3)
    assert gate.work() == sorted(JOBS)
    assert (summary(known), summary(newcomer)) == ("failure", "success")
    assert [check(known, job).state for job in JOBS] == ["success", "success", "failure"]
    assert not any(c.pending for c in gate.repository.checks(gate.runs(known)[0].sha).values())
    assert (len(known.bot_comments()), len(newcomer.bot_comments())) == (2, 1)
    assert not gate.unsent()


def test_nothing_is_asked_of_a_github_that_said_to_wait(gate):
    pull = gate.open()
    gate.github.faults.rate_remaining = 0
    gate.github.requests.clear()
    gate.work()
    gate.wait(minutes=30)
    assert len(gate.github.requests) == 1
    gate.wait(minutes=31)
    assert summary(pull) == "success"


def test_with_few_requests_left_summaries_go_first_and_progress_is_dropped(gate):
    gate.github.faults.rate_remaining = 100
    pull = gate.open()
    assert [c.name for c in gate.repository.check_history] == ["kernelgate"]
    gate.work()
    assert [(c.name, c.state) for c in gate.repository.check_history[1:]] == [
        (name, "success") for name in ["kernelgate", *(f"kernelgate / {job}" for job in JOBS)]
    ]
    assert len(pull.bot_comments()) == 1


def test_a_runs_progress_is_gathered_into_few_edits(gate):
    pull = gate.open()
    for _job in JOBS[:2]:
        gate.worker.claim().finish()
        gate.settle()
    assert pull.bot_comments()[0].edits == 0
    gate.wait(seconds=30)
    assert pull.bot_comments()[0].edits == 1
    assert pull.checks()["kernelgate"].title == "Waiting for 1 required job."


@as_app
def test_a_create_whose_answer_was_lost_is_not_doubled(gate):
    gate.github.faults.lost_answers = 6
    pull = gate.open()
    with gate.service.database.write() as session:
        outbox.issue(session, NAME, "flake", "A flaky test", "It flakes.")
    for _ in range(3):
        gate.wait(seconds=30)
    gate.work()
    assert (len(pull.bot_comments()), len(gate.repository.issues)) == (1, 2)
    assert [c.state for c in gate.repository.check_history] == ["success"] * 4


@pytest.fixture
def short_timeout(settings):
    settings["github"]["timeout_seconds"] = 0.3


def test_a_create_that_timed_out_is_not_doubled(short_timeout, gate):
    issue = gate.repository.open_issue("wei", "Anything")
    with gate.service.database.write() as session:
        outbox.comment(session, NAME, issue.number, "hello", "Hello")
    gate.github.faults.delay_seconds = 0.6
    gate.settle()
    assert gate.unsent()
    gate.github.faults.delay_seconds = 0
    for _ in range(3):
        gate.wait(seconds=30)
    assert (len(issue.comments), gate.unsent()) == (1, [])


@as_app
def test_jobs_go_on_through_ten_slow_minutes_and_nothing_is_doubled(short_timeout, gate):
    pull = gate.open()
    gate.github.faults.delay_seconds = 0.35
    assert gate.work(unit="failed") == sorted(JOBS)
    pull.push({"kernel.c": "two\n"})
    assert gate.work() == sorted(JOBS)
    for _ in range(5):
        gate.wait(minutes=2)
    gate.github.faults.delay_seconds = 0
    for _ in range(3):
        gate.wait(minutes=1)
    assert [c.state for c in gate.repository.check_history if c.sha == pull.head] == ["success"] * 4
    assert (len(pull.bot_comments()), gate.unsent()) == (1, [])


@pytest.mark.parametrize(
    ("limit", "all_sent"), [(15_000, {Urgency.RESULT, Urgency.ROUTINE}), (5000, {Urgency.RESULT})]
)
def test_an_hour_with_more_to_say_than_requests_never_runs_out(limit, all_sent):
    a_minute = {Urgency.PROGRESS: 300, Urgency.ROUTINE: 140, Urgency.RESULT: 20}
    remaining, sent = limit, dict.fromkeys(a_minute, 0)
    for minute in range(60):
        for urgency, wanted in a_minute.items():
            for _ in range(wanted):
                if urgency <= RateLimitBudget(remaining, limit, 3600).affords(minute * 60, 20 * 60):
                    remaining, sent[urgency] = remaining - 1, sent[urgency] + 1
    assert 0 <= remaining < limit / 5
    assert {urgency for urgency, n in sent.items() if n == 60 * a_minute[urgency]} == all_sent


@pytest.mark.parametrize("status", [403, 422, 500])
def test_one_kind_of_write_that_always_fails_holds_up_no_other(gate, status):
    gate.github.faults.refused = {"/comments": status}
    pulls = [gate.open() for _ in range(4)]
    gate.work()
    gate.wait(seconds=2)
    assert {summary(pull) for pull in pulls} == {"success"}


def test_the_summary_comment_is_edited_in_place_and_written_again_only_if_deleted(gate):
    pull = gate.open()
    gate.github.faults.refused = {"PATCH": 404}
    gate.work(unit="failed")
    assert len(pull.bot_comments()) == 1
    gate.github.faults.refused = {}
    pull.comments.clear()
    gate.say(pull, "maria", "/re-run all-failed")
    gate.work()
    (comment,) = pull.bot_comments()
    assert (comment.edits, "Passed" in comment.body) == (1, True)


def test_a_clone_url_that_is_down_is_shown_and_tried_again(gate):
    with gate.github.webhooks.held() as held:
        pull = gate.open()
    away = gate.repository.git.path.rename(gate.github.folder / "away")
    gate.github.webhooks.deliver(held[0])
    gate.settle()
    assert "cannot fetch" in pull.checks()["kernelgate"].title
    away.rename(gate.repository.git.path)
    gate.wait(seconds=5)
    assert gate.work() == sorted(JOBS)


@as_app
def test_an_installation_token_is_reused_and_renewed_when_old_or_revoked(gate):
    def minted():
        assert access.level(Client(gate.service.github, NAME), "wei") == "write"
        return sum("access_tokens" in path for path in writes(gate))

    gate.open()
    assert minted() == 1
    gate.wait(minutes=61)
    assert minted() == 2
    assert 401 not in [status for _, _, status in gate.github.requests]
    gate.github.tokens.clear()
    gate.wait(minutes=2)
    assert minted() == 3


def test_git_is_given_the_token_only_for_githubs_own_host(gate):
    ours = sources._credential(gate.service, NAME, f"{gate.github.url}/{NAME}.git")
    assert list(ours) == [f"http.{gate.github.url}/.extraHeader"]
    assert sources._credential(gate.service, NAME, f"{gate.github.url}0/{NAME}.git") == {}


@pytest.fixture
def over_http(github, repository, settings):
    repository.private = True
    settings["repositories"][0]["clone_url"] = f"{github.url}/{NAME}.git"


@either_way
def test_a_private_repository_is_fetched_over_http_with_the_credential(over_http, gate):
    pull = gate.open()
    assert gate.work() == sorted(JOBS)
    assert summary(pull) == "success"
    with pytest.raises(GitError, match="could not read Username"):
        gate.service.mirror(NAME).fetch(f"{gate.github.url}/{NAME}.git", ["develop"])


def test_an_issue_is_opened_edited_and_closed_by_its_key(gate):
    for body, closed in (("It flakes.", False), ("It is mended.", True)):
        with gate.service.database.write() as session:
            outbox.issue(session, NAME, "flake", "T" * 300, body, closed=closed, labels=["flaky"])
        gate.settle()
    (issue,) = gate.repository.issues.values()
    assert (issue.state, issue.labels, issue.body[:13]) == ("closed", ["flaky"], "It is mended.")
    with gate.service.database.read() as session:
        assert outbox.issue_number(session, NAME, "flake") == issue.number
