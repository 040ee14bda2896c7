"""What the checks say, and that users' text stays text."""

import json
import re
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sqlalchemy import update

from kernelgate_service.github import markup
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.tables import Job
from service.tests import support
from service.tests.gate.scenario import NAME, as_app, check, either_way, summary, summary_comment

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = "@everyone ``` <img src=x> [a](http://evil.test) | **b** #1 😀\n/cancel"
NASTY = st.lists(
    st.sampled_from([*"`|\\*_[]()<>&!#@~-+=.1a \n\r\t\0", "```", "http://a.b", "<!--", "\ud800"])
).map("".join)


@pytest.fixture
def settings(settings):
    return settings | {"verdicts": {"confirmations": 0}}


def finish_with(gate, kind, path, report):
    claimed = gate.worker.claim()
    claimed.log(HOSTILE.encode())
    claimed.upload(kind, path, report.encode()).raise_for_status()
    claimed.finish("failed", message="exit 1 " + HOSTILE).raise_for_status()
    support.run_tasks(gate.service, "verdicts")
    on_base = gate.worker.claim()
    passing = re.sub("<failure [^>]*>", "", report.replace('"failed"', '"passed"'))
    on_base.upload(kind, path, passing.encode()).raise_for_status()
    on_base.finish()
    support.run_tasks(gate.service, "verdicts")
    gate.settle()


def junit(*failures):
    cases = (
        f"<testcase name={quoteattr(name)}><failure message={quoteattr(message)}/></testcase>"
        for name, message in failures
    )
    return f"<testsuite>{''.join(cases)}</testsuite>"


def tags(markdown):
    return set(re.findall(r"<(\w+)", MARKDOWN.render(markdown)))


@either_way
@pytest.mark.parametrize(
    "files", [{".kernelgate.yml": "jobs: {ops: {pool: xpu, conform: {backend: 'a:b'}}}"}]
)
def test_a_red_check_names_the_op_the_input_the_values_the_verdict_and_the_command(gate):
    pull = gate.open()
    case = {
        "id": "remainder/forward/float32/values=negative",
        "op": "remainder",
        "dtype": "float32",
        "kind": "forward",
        "status": "failed",
        "reason": "remainder(-7, 3): got -1, wanted 2",
        "repro": "kernelgate repro --backend a:b remainder/forward/float32/values=negative",
    }
    report = {"format": 1, "backend": "a:b", "counts": {"failed": 1}, "cases": [case]}
    finish_with(gate, "conformance", "conformance.json", json.dumps(report))
    red = check(pull, "ops")
    assert red.title == f"Failed (new): {case['reason']} (1 case in all)"
    assert red.url.startswith("http://testserver/jobs/")
    for text in [summary_comment(pull), *[red.text] * red.is_run]:
        assert case["reason"] in text
        assert f"kernelgate repro --run --job {red.url} {case['id']}\n" in text


@either_way
@pytest.mark.parametrize(
    "files", [{".kernelgate.yml": "jobs: {unit: {pool: xpu, run: x, junit: o.xml}}"}]
)
def test_hostile_and_huge_results_fit_and_stay_text(gate):
    pull = gate.open()
    failures = [(f"{HOSTILE}{n}" + "测" * 400, HOSTILE + "试" * 3000) for n in range(40)]
    finish_with(gate, "junit", "o.xml", junit(*failures))
    assert (summary(pull), gate.unsent()) == ("failure", [])
    for text in (summary_comment(pull), check(pull, "unit").text):
        prose = re.sub(r"(?s)<code.*?</code>", "", MARKDOWN.render(text))
        assert not re.search(r"@everyone|<img|http://evil|#1\b", prose)


@as_app
@pytest.mark.parametrize(
    "files", [{".kernelgate.yml": "jobs: {unit: {pool: xpu, run: x, junit: o.xml, private: true}}"}]
)
def test_a_private_jobs_details_stay_off_github(gate):
    pull = gate.open()
    finish_with(gate, "junit", "o.xml", junit(("test_next_chip", "everyone")))
    said = str(gate.repository.check_history) + summary_comment(pull)
    assert check(pull, "unit").state == "failure"
    assert not re.search("test_next_chip|everyone", said)


def test_a_queued_check_says_once_how_long_the_wait_is(gate):
    gate.open()
    gate.work()
    gate.open()
    pull = gate.open()
    assert re.fullmatch(
        r"Queued: 1 ahead, to start about \d\d:\d\d UTC", check(pull, "build").title
    )
    told = check(pull, "build").id
    gate.worker.claim().finish()
    gate.say(pull, "maria", "/help")
    assert check(pull, "build").id == told


GREEN = {
    "passed": ({"state": "passed"}, "success", "success"),
    "filtered out": ({"state": "skipped", "cause": "filtered"}, "skipped", "success"),
    "skipped by someone": ({"state": "skipped", "cause": "label"}, "skipped", "success"),
    "excused": (
        {"state": "failed", "verdict": "pre-existing", "excused": True},
        "success",
        "success",
    ),
    "advisory": ({"state": "failed", "verdict": "new", "required": False}, "neutral", "success"),
    "failed": ({"state": "failed", "verdict": "new"}, "failure", "failure"),
    "timed out": ({"state": "failed", "cause": "timed_out"}, "timed_out", "failure"),
    "cancelled": ({"state": "cancelled"}, "cancelled", "failure"),
    "blocked": ({"state": "cancelled", "cause": "blocked"}, "cancelled", "failure"),
    "infrastructure": ({"state": "errored", "verdict": "infrastructure"}, "failure", "failure"),
    "an excused error": ({"state": "errored", "excused": True}, "failure", "failure"),
    "unjudged": ({"state": "waiting", "cause": "evidence"}, "queued", "pending"),
    "running": ({"state": "running"}, "in_progress", "pending"),
    "unapproved": ({"state": "passed", "hold": "No /ok-to-test."}, "success", "pending"),
    "conflicted": ({"state": "passed", "problem": "A conflict."}, "success", "failure"),
}


@as_app
@pytest.mark.parametrize("files", [{".kernelgate.yml": "jobs: {unit: {pool: xpu, run: x}}"}])
def test_what_green_means(gate):
    pull = gate.open()
    usual = {"cause": None, "verdict": None, "excused": False, "required": True}
    for row, (facts, job_check, summary_check) in GREEN.items():
        with gate.service.database.write() as session:
            run = lifecycle.lock_run(session, session.get(PullRequest, (NAME, 1)).run_id)
            run.hold, run.problem, run.unreported = facts.get("hold"), facts.get("problem"), True
            # As a statement, since not every row's state can follow the last.
            fields = {name: (usual | facts)[name] for name in (*usual, "state")}
            session.execute(update(Job).filter_by(run_id=run.id).values(fields))
        gate.settle()
        assert (check(pull, "unit").state, summary(pull)) == (job_check, summary_check), row


@given(NASTY)
@example("\\|")
def test_any_text_stays_text(text):
    assert tags(markup.plain(text)) <= {"p"}
    assert tags(markup.code(text)) == {"p", "code"}
    assert tags(markup.block(text) + "\n\n*after*") == {"pre", "code", "p", "em"}
    assert not re.search(r"[@#]\w|://", markup.plain(text))
    row = (
        f"| a | b | c |\n|-|-|-|\n| {markup.cell(markup.code(text))} | {markup.plain(text)} | end |"
    )
    assert "<td>end</td>" in MARKDOWN.render(row)


def test_only_links_to_our_own_pages_stay_links():
    said = markup.plain(
        "See http://ci/runs/7. Not http://ci/runs/7@evil.test", own_site="http://ci"
    )
    assert re.findall(r'href="(.*?)"', MARKDOWN.render(said)) == ["http://ci/runs/7"]
