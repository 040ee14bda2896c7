"""Comments that tell the bot what to do."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate_service.core.tables import AuditEntry
from kernelgate_service.gate.commands import all_commands
from kernelgate_service.gate.commands.parsing import commands_in
from service.tests.gate.scenario import JOBS, PIPELINE, check, summary

TYPED = {
    "plain": ("/re-run all-failed", ["/re-run all-failed"]),
    "any case": ("/Re-Run xpu", ["/re-run xpu"]),
    "stray spaces": ("  /re-run \t all-failed  ", ["/re-run all-failed"]),
    "full width": ("\u3000／ｒｅ－ｒｕｎ\u3000all-failed", ["/re-run all-failed"]),
    "CRLF, mid-comment": ("Flaky.\r\n/cancel\r\nThanks", ["/cancel"]),
    "two": ("/cancel\n/help\n/cancel", ["/cancel", "/help"]),
    "straight after a quote": ("> it failed\n/cancel", ["/cancel"]),
    "a name in backticks": ("/re-run `xpu`", ["/re-run `xpu`"]),
    "mid-line": ("please /cancel", []),
    "a path": ("/usr/bin/python crashed", []),
    "quoted": ("> /cancel", []),
    "fenced": ("```\n/cancel\n```\n/help", ["/help"]),
    "fenced with tildes, unclosed": ("~~~sh\n/cancel", []),
    "a fence in a fence": ("````\n```\n/cancel\n```\n````", []),
    "fenced in a list": ("- try:\n  ```\n  /cancel\n  ```", []),
    "indented code": ("Type:\n\n    /cancel", []),
    "inline code": ("`/cancel`", []),
    "inline code over lines": ("Type `\n/cancel\n` there", []),
    "an HTML comment": ("<!--\n/cancel\n-->\n/help", ["/help"]),
    "preformatted": ("<PRE>\n/cancel\n</pre>", []),
    "after a tag in code": ("I use `<pre>`.\n/cancel", ["/cancel"]),
}


@pytest.mark.parametrize(("comment", "commands"), TYPED.values(), ids=TYPED)
def test_commands_as_people_type_them(comment, commands):
    assert [str(typed) for typed in commands_in(comment)] == commands


@given(
    st.lists(st.sampled_from(["/cancel", "`", "~~~", "> ", "<!--", " ", "\n", "\r\n", "- ", "x"]))
)
def test_no_comment_is_obeyed_once_quoted_or_fenced(pieces):
    lines = "".join(pieces).splitlines()
    fence = "`" * (len(pieces) + 3)
    assert commands_in("\n".join(f"> {line}" for line in lines)) == []
    assert commands_in("\n".join([fence, *lines, fence])) == []


def test_all_failed_takes_every_kind_of_failure_and_reuses_the_build(gate):
    pull = gate.open()
    gate.worker.claim().finish()
    gate.worker.claim().finish("timed_out")
    assert gate.say(pull, "maria", "/cancel") == "+1"
    assert summary(pull) == "failure"
    assert "Nothing is running" in gate.say(pull, "maria", "/cancel")

    assert gate.say(pull, "wei", "Looks unrelated.\r\n/RERUN　All_Failed ") == "+1"
    assert gate.work() == ["api-benchmark", "unit"]
    assert summary(pull) == "success"
    assert [(e.actor, e.action) for e in gate.rows(AuditEntry)] == [
        ("maria", "cancel"),
        ("wei", "re-run"),
    ]


@pytest.mark.parametrize(
    "files", [{".kernelgate.yml": PIPELINE + "conventions: {aliases: {xpu test: unit}}"}]
)
def test_re_run_takes_jobs_groups_pools_and_aliases(gate):
    pull = gate.open()
    gate.work()
    for names, jobs in {
        "API Benchmark": ["api-benchmark"],
        "tests": ["unit"],
        "xpu": ["build", "unit"],
        "xpu build": ["build"],
        "xpu test": ["unit"],
        "`unit`, cpu": ["api-benchmark", "unit"],
    }.items():
        gate.say(pull, "maria", f"/re-run {names}")
        assert gate.work() == jobs, names


def test_a_command_that_cannot_be_done_gets_a_reply_that_says_why(gate):
    pull = gate.open()
    for user, comment, reply in [
        ("olga", "/cancel", "Only the author or people with write access may use this"),
        ("tom", "/re-run all", "`tom` may not"),
        ("maria", "/re-rnu all-failed", "Did you mean `/re-run all-failed | all | NAME`?"),
        ("maria", "/rerun-all-failed", "Did you mean `/re-run"),
        ("maria", "/re-run all-faild", "Did you mean `/re-run all-failed`?"),
        ("maria", "/re-run biuld", "Did you mean `build`?"),
        ("maria", "/re-run all-failed", "No job has failed"),
        ("maria", "/re-run build", "It is queued"),
        ("maria", "/cancel uint", "Did you mean `unit`?"),
        ("maria", "/skip-ci", "Name a job"),
        ("maria", "/unskip-ci unit", "No `/skip-ci` comment"),
    ]:
        assert reply in gate.say(pull, user, comment), comment
    assert gate.work() == sorted(JOBS)


def test_cancel_with_a_name_stops_only_those_jobs(gate):
    pull = gate.open()
    assert gate.say(pull, "maria", "/cancel unit") == "+1"
    assert gate.work() == ["api-benchmark", "build"]
    assert gate.states(pull)["unit"] == "cancelled"
    assert "already finished" in gate.say(pull, "maria", "/cancel unit")


def test_bots_quotes_and_other_bots_commands_get_no_answer(gate):
    pull = gate.open()
    gate.repository.roles["helper[bot]"] = "write"
    for user, comment in [("helper[bot]", "/cancel"), ("maria", "> /cancel"), ("wei", "/lgtm")]:
        assert gate.say(pull, user, comment) == ""
    gate.repository.comment(
        gate.repository.open_issue("wei", "Not a pull request"), "wei", "/cancel"
    )
    gate.settle()
    assert check(pull, "build").pending


def test_a_command_under_a_quote_of_the_bots_own_comment_is_obeyed(gate):
    pull = gate.open()
    quoted = "\n".join(f"> {line}" for line in pull.bot_comments()[0].body.split("\n"))
    assert gate.say(pull, "maria", f"{quoted}\n\n/cancel") == "+1"


def test_help_lists_every_command_and_this_runs_names(gate):
    reply = gate.say(gate.open(), "maria", "/help")
    assert all(f"`/{command.name}" in reply for command in all_commands())
    assert "`api-benchmark`" in reply


@pytest.mark.parametrize("configured", [{"allow": {"cancel": ["@acme/ci", "Olga"]}}])
def test_a_command_can_be_given_to_a_list_or_a_team(gate):
    gate.github.teams["acme/ci"] = {"tom"}
    pull = gate.open()
    assert "Only acme/ci or Olga may" in gate.say(pull, "maria", "/cancel")
    assert gate.say(pull, "tom", "/cancel") == "+1"
    assert "Nothing is running" in gate.say(pull, "olga", "/cancel")
