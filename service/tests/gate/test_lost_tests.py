"""Tests that a pull request stops running are named, and many of them need an approval."""

import pytest

from service.tests import support
from service.tests.gate.scenario import NAME, as_app, summary, summary_comment
from service.tests.verdicts.world import junit

pytestmark = as_app


@pytest.fixture
def files():
    return {".kernelgate.yml": "jobs: {unit: {pool: xpu, run: pytest, junit: out.xml}}"}


def work(gate):
    """A file `no-N` takes test N away."""
    gate.settle()
    while claimed := gate.worker.claim():
        there = gate.service.mirror(NAME).git("ls-tree", "--name-only", claimed.assignment.commit)
        tests = [f"t{n}" for n in range(10) if f"no-{n}" not in there]
        claimed.upload("junit", "out.xml", junit(dict.fromkeys(tests)))
        claimed.finish()
        support.run_tasks(gate.service, "verdicts")
    gate.settle()


def removing(gate, numbers):
    pull = gate.open({f"no-{n}": "x" for n in numbers})
    work(gate)
    return pull


def test_a_few_are_named_on_the_summary(gate):
    pull = removing(gate, "123")
    assert summary(pull) == "success"
    assert "no longer run: t1, t2, t3." in pull.checks()["kernelgate"].text


def test_more_need_a_maintainers_approval_which_holds_in_the_merge_queue(gate):
    few, many = removing(gate, "12"), removing(gate, "3456")
    assert "needs an approving review" in summary_comment(many)
    for reviewer, wanted in (("olga", "failure"), ("wei", "success")):
        many.review(reviewer)
        gate.settle()
        assert summary(many) == wanted
    groups = [pull.enqueue("wei") for pull in (few, many)]
    work(gate)
    assert gate.repository.checks(groups[1]["head_sha"])["kernelgate"].state == "success"

    many.push({"no-7": "x"})
    work(gate)
    assert summary(many) == "failure"
