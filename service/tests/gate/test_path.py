"""From a pull request to its checks."""

import pytest

from kernelgate_service.gate.tables import SkipRecord
from service.tests.gate.scenario import (
    JOBS,
    PIPELINE,
    as_app,
    check,
    either_way,
    summary,
    summary_comment,
)
from service.tests.verdicts.world import junit


@either_way
def test_a_red_check_is_re_run_then_skipped_then_fixed(gate):
    pull = gate.open()
    assert summary(pull) == "pending"

    gate.work(unit="failed")
    assert (summary(pull), check(pull, "unit").state) == ("failure", "failure")
    assert check(pull, "build").state == "success"

    assert gate.say(pull, "maria", "/re-run all-failed") == "+1"
    assert (summary(pull), check(pull, "unit").pending) == ("pending", True)
    assert gate.work(unit="failed") == ["unit"]
    assert [job.attempt for job in gate.runs(pull)[0].jobs] == [1, 2, 1]

    pull.label("wei", "skip-ci: unit")
    gate.settle()
    assert check(pull, "unit").title == "Skipped by wei with skip-ci: unit."
    assert summary(pull) == "success"

    pull.unlabel("wei", "skip-ci: unit")
    pull.push({"kernel.c": "fixed\n"})
    assert gate.work() == sorted(JOBS)
    assert summary(pull) == "success"
    assert (
        f"develop at {gate.repository.branches['develop'][:7]}" in pull.checks()["kernelgate"].title
    )
    assert "Passed on develop" in summary_comment(pull)
    assert [(s.job, s.by, bool(s.withdrawn_at)) for s in gate.rows(SkipRecord)] == [
        ("unit", "wei", True)
    ]
    assert not gate.unsent()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("run: make}", "run: make", "line 2: invalid YAML"),
        ("needs:", "neds:", "line 3: unknown key 'neds' in jobs.unit; did you mean 'needs'?"),
        (
            "run: make",
            "run: make, needs: unit",
            "line 2: a cycle in 'needs': build -> unit -> build",
        ),
        ("pool: cpu", "pool: npu", "line 4: no worker serves pool 'npu'"),
    ],
)
def test_a_broken_pipeline_is_a_failed_check_that_names_the_line(gate, old, new, message):
    pull = gate.open({".kernelgate.yml": PIPELINE.replace(old, new)})
    assert summary(pull) == "failure"
    assert f".kernelgate.yml, {message}" in pull.checks()["kernelgate"].title
    assert gate.work() == []


@as_app
def test_a_failed_build_shows_its_log_and_command_and_blocks_what_needs_it(gate):
    pull = gate.open()
    build = gate.worker.claim()
    build.log(b"\x1b[31mkernel.c:3: error: expected ';'\x1b[0m\n")
    build.finish("failed")
    gate.work()
    assert "\nkernel.c:3: error: expected ';'\n" in check(pull, "build").text
    assert "```text\nmake\n```" in check(pull, "build").text
    assert check(pull, "unit").title == "Blocked: build did not pass."

    gate.say(pull, "maria", "/re-run all-failed")
    assert gate.work() == ["build", "unit"]
    assert summary(pull) == "success"


@as_app
@pytest.mark.parametrize("files", [{".kernelgate.yml": "jobs: {unit: {pool: cpu, ctest: {}}}"}])
def test_a_ctest_jobs_check_has_the_command_for_its_failed_tests(gate):
    commit = gate.repository.push("wei", {"kernel.c": "two"})
    gate.settle()
    for _round in range(2):
        claimed = gate.worker.claim()
        claimed.upload("junit", "report.xml", junit({"add_op::TestAdd.test_half": "2 != 1"}))
        claimed.finish("failed")
    gate.settle()
    text = gate.repository.checks(commit)["kernelgate / unit"].text
    assert "ctest --test-dir build --output-on-failure -R '^(add_op)$'" in text
