"""`skip-ci` labels and comments."""

import pytest

from kernelgate_service.gate.skips import label_target
from kernelgate_service.gate.tables import SkipRecord
from service.tests.gate.scenario import JOBS, PIPELINE, as_app, check, summary, summary_comment


def skipped(gate, pull):
    gate.settle()
    return [name for name, state in gate.states(pull).items() if state == "skipped"]


def remarks(pull):
    return "\n".join(comment.body for comment in pull.bot_comments()[1:])


@pytest.mark.parametrize(
    ("label", "target"),
    [
        ("skip-ci: xpu", "xpu"),
        ("Skip-CI:XPU", "xpu"),
        (" skip-ci  :  api-benchmark ", "api-benchmark"),
        ("skip ci：\u3000all", "all"),
        ("skip-ci", ""),
        ("skip-circle", None),
        ("XPU", None),
    ],
)
def test_labels_whatever_their_spacing_or_case(label, target):
    assert label_target(label) == target


@as_app
def test_adding_a_label_cancels_and_removing_it_runs(gate):
    pull = gate.open()
    running = gate.worker.claim()
    pull.label("wei", "Skip-CI:ALL")
    assert skipped(gate, pull) == JOBS
    assert running.heartbeat().json()["cancel"]
    assert (check(pull, "unit").state, summary(pull)) == ("skipped", "success")
    running.finish("cancelled")

    pull.unlabel("wei", "Skip-CI:ALL")
    gate.settle()
    assert (check(pull, "unit").pending, summary(pull)) == (True, "pending")
    assert gate.work() == sorted(JOBS)


def test_a_label_from_someone_who_only_triages_does_not_count(gate):
    pull = gate.open()
    pull.label("tom", "skip-ci: cpu")
    pull.push({"kernel.c": "two\n"})
    assert skipped(gate, pull) == []
    assert remarks(pull).count("from `tom` does not count") == 1


@pytest.mark.parametrize(
    "files", [{".kernelgate.yml": PIPELINE.replace("run: bench", "run: bench, skippable: false")}]
)
def test_a_needed_build_an_unskippable_job_and_a_misspelling_are_pointed_out(gate):
    pull = gate.open()
    for name in ("build", "cpu", "xpo"):
        pull.label("wei", f"skip-ci: {name}")
    assert skipped(gate, pull) == []
    gate.wait(seconds=30)
    for remark in (
        "`build` runs in spite of `skip-ci: build`: unit needs it.",
        "`api-benchmark` runs in spite of `skip-ci: cpu`: it is unskippable.",
        "`skip-ci: xpo` matches no job, group or pool. Did you mean `xpu`?",
    ):
        assert remarks(pull).count(remark) == 1
        assert remark in summary_comment(pull)
    assert gate.rows(SkipRecord) == []


def test_a_comment_skips_and_holds_across_a_push_until_it_is_undone(gate):
    pull = gate.open(by="olga")
    assert "`olga` may not" in gate.say(pull, "olga", "/skip-ci xpu")
    assert gate.say(pull, "wei", "/skip-ci XPU") == "+1"
    pull.push({"kernel.c": "two\n"})
    assert skipped(gate, pull) == ["build", "unit"]
    assert summary(pull) == "pending"  # A skip is no /ok-to-test.
    assert {record.run_id for record in gate.rows(SkipRecord)} == {gate.runs(pull)[-1].id}
    gate.say(pull, "wei", "/unskip-ci xpu")
    assert skipped(gate, pull) == []


@pytest.mark.parametrize("configured", [{"allow": {"skip-ci": ["wei"], "skip-ci: xpu": ["tom"]}}])
def test_each_job_is_skipped_only_by_its_own_list_whatever_the_label_calls_it(gate):
    pull = gate.open()
    pull.label("maria", "skip-ci: cpu")
    assert skipped(gate, pull) == []
    pull.label("wei", "skip-ci: all")
    assert skipped(gate, pull) == ["api-benchmark"]
    gate.say(pull, "tom", "/skip-ci unit")
    assert skipped(gate, pull) == ["unit", "api-benchmark"]


@pytest.mark.parametrize("configured", [{"skips_lapse_on_push": True}])
def test_skips_can_lapse_on_a_push(gate):
    pull = gate.open()
    pull.label("wei", "skip-ci: cpu")
    gate.say(pull, "wei", "/skip-ci unit")
    pull.push({"kernel.c": "two\n"})
    assert (skipped(gate, pull), pull.labels) == ([], [])
    pull.label("wei", "skip-ci: cpu")
    assert skipped(gate, pull) == ["api-benchmark"]


@pytest.mark.parametrize("push_first", [False, True])
@pytest.mark.parametrize(
    "files",
    [{".kernelgate.yml": PIPELINE.replace("run: pytest", "run: pytest, events: pull_request")}],
)
def test_a_job_skipped_on_a_merged_pull_request_runs_on_the_base(gate, push_first):
    pull = gate.open()
    pull.label("wei", "skip-ci: unit")
    gate.work()
    with gate.github.webhooks.held() as held:
        merged = pull.merge("wei")
    for delivery in held[::-1] if push_first else held:
        gate.github.webhooks.deliver(delivery)
    gate.repository.push("wei", {"other.c": "a later push does not cancel it"})
    assert "unit" in gate.work(unit="failed")

    (record,) = gate.rows(SkipRecord)
    (follow_up,) = [run for run in gate.runs(event="push") if run.id == record.base_run_id]
    assert (record.by, record.job, bool(record.merged_at)) == ("wei", "unit", True)
    assert gate.service.mirror(record.repository).is_ancestor(merged, follow_up.sha)
    assert gate.repository.checks(follow_up.sha)["kernelgate"].state == "failure"
