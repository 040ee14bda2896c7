"""A merge group holds every pull request that is queued ahead of it."""

import pytest

from service.tests.gate.scenario import PIPELINE

WITH_SECRET = {".kernelgate.yml": "jobs: {build: {pool: xpu, run: make, secrets: [SDK_KEY]}}"}
FILTERED = """
jobs:
  lint: {pool: cpu, run: lint}
  kernels: {pool: xpu, run: make, paths: "*.c"}
conventions: {markers: {docs-only: {only: lint}}}
"""


def run_of(gate, pull):
    gate.settle()
    (run,) = [r for r in gate.runs(event="merge_group") if r.sha == pull.merge_group["head_sha"]]
    return run


def running(run):
    return [job.name for job in run.jobs if job.state != "skipped"]


def test_a_merge_group_gets_the_summary_check_and_keeps_its_pull_requests_skips(gate):
    pull = gate.open()
    pull.label("wei", "skip-ci: cpu")
    gate.work()
    group = pull.enqueue("wei")
    assert gate.work() == ["build", "unit"]
    assert gate.repository.checks(group["head_sha"])["kernelgate"].state == "success"
    assert gate.runs(event="push") == []


def test_leaving_the_merge_queue_cancels(gate):
    pull = gate.open()
    gate.work()
    pull.enqueue("wei")
    pull.dequeue("wei")
    assert gate.work() == []
    assert [run.state for run in gate.runs(event="merge_group")] == ["cancelled"]


@pytest.fixture
def three(gate):
    """A maintainer's, a stranger's and a maintainer's, each tested."""
    pulls = [gate.open({f"{n}.c": "x"}, by=by) for n, by in enumerate(["maria", "olga", "wei"])]
    gate.say(pulls[1], "wei", "/ok-to-test")
    gate.work()
    return pulls


@pytest.mark.parametrize("files", [WITH_SECRET])
@pytest.mark.parametrize("order", [1, -1], ids=["in order", "backwards"])
def test_a_group_is_as_trusted_as_its_least_trusted_commit(gate, three, order):
    with gate.github.webhooks.held() as held:
        groups = [pull.enqueue("wei") for pull in three]
    assert groups[2]["base_sha"] == groups[1]["head_sha"]
    for delivery in held[::order]:
        gate.github.webhooks.deliver(delivery)
    gate.settle()
    given = [gate.worker.claim().assignment for _ in three]
    secrets = {each.commit: each.secrets for each in given}
    assert [secrets[group["head_sha"]] for group in groups] == [["SDK_KEY"], [], []]
    assert {run_of(gate, pull).base_sha for pull in three} == {gate.repository.branches["develop"]}

    three[1].dequeue("wei")
    assert run_of(gate, three[2]).trusted


def test_what_has_merged_is_the_branchs_own(gate, three):
    with gate.github.webhooks.held() as held:
        for pull in three[1:]:
            pull.enqueue("wei")
        three[1].merge("wei")
    for delivery in held:
        gate.github.webhooks.deliver(delivery)
    run = run_of(gate, three[2])
    assert (run.trusted, run.base_sha) == (True, three[1].merge_commit)


def test_a_commit_that_no_entry_accounts_for_is_not_trusted(gate, three):
    with gate.github.webhooks.held() as held:
        groups = [pull.enqueue("wei") for pull in (three[1], three[0], three[2])]
    gate.repository.git.delete(groups[0]["head_ref"])
    gate.github.webhooks.deliver(held[-1])
    assert not run_of(gate, three[2]).trusted


@pytest.mark.parametrize(("approved", "jobs"), [(False, 3), (True, 1)])
def test_a_pipeline_from_the_queue_applies_only_if_it_was_approved(gate, approved, jobs):
    first = gate.open({".kernelgate.yml": PIPELINE.partition("  unit")[0]})
    if approved:
        first.review("wei")
    second = gate.open()
    for pull in (first, second):
        pull.enqueue("wei")
    assert len(run_of(gate, second).jobs) == jobs


@pytest.mark.parametrize("files", [{".kernelgate.yml": FILTERED}])
def test_neither_a_filter_nor_a_marker_hides_what_is_ahead(gate):
    kernel, docs = gate.open(), gate.open({"README": "x"}, title="docs-only")
    for pull in (kernel, docs):
        pull.enqueue("wei")
    assert running(run_of(gate, docs)) == ["lint", "kernels"]
    kernel.dequeue("wei")
    assert running(run_of(gate, docs)) == ["lint"]
