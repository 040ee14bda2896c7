import json

import pytest

from kernelgate_service.results.selection.jobs import select_tests
from kernelgate_service.results.selection.ops import affected_ops, within
from kernelgate_service.results.selection.shards import PLAN_VARIABLE, rebalanced
from service.tests import support
from service.tests.verdicts.conftest import *  # noqa: F403
from service.tests.verdicts.world import conformance, passes

SELECT = {"src/{op}_kernel.cc": ["{op}"], "src/reduce/": ["sum", "max"], "*.md": []}
CHANGES = {
    "one kernel": (["src/add_kernel.cc"], {"add"}),
    "a name that holds another": (["src/logaddexp_kernel.cc"], {"logaddexp"}),
    "a folder and a document": (["src/reduce/tree.h", "README.md"], {"sum", "max"}),
    "an unknown file": (["src/add_kernel.cc", "src/common.h"], None),
    "a kernel that is not an op's": (["src/elementwise_kernel.cc"], None),
    "no op at all": (["README.md"], None),
}


@pytest.mark.parametrize(("changed", "wanted"), CHANGES.values(), ids=CHANGES)
def test_affected_ops(changed, wanted):
    assert affected_ops(SELECT, changed, ["add", "logaddexp"]) == wanted


RUN = {"add": "binary", "abs": "unary"}
LISTS = {
    "every op": ([], RUN, ["add", "sin"]),
    "through a family": (["binary", "abs"], RUN, ["add"]),
    "a family that cannot be resolved yet": (["binary", "sin"], {}, ["binary", "sin"]),
    "a list that has grown since": (["add", "abs", "sin"], RUN, ["add", "abs", "sin"]),
}


@pytest.mark.parametrize(("listed", "families", "wanted"), LISTS.values(), ids=LISTS)
def test_within_the_jobs_own_list(listed, families, wanted):
    assert within({"add", "sin"}, listed, families) == wanted


def test_a_plan_changes_only_for_a_real_gain():
    assert rebalanced([{"a": 10}, {"b": 6, "c": 5}]) is None
    assert rebalanced([{"a": 10, "b": 6}, {"c": 5}]) == {"a": 1, "b": 2, "c": 2}


def test_a_pull_request_runs_its_kernels_op_and_a_branch_runs_all(world):
    job = support.job("ops", run=None, conform={"backend": "paddle:xpu"}, select=SELECT)
    world.push(world.commit(add_1=passes, mul_1=passes), [job])

    def ops(changed):
        return select_tests(world.service.database, "acme/chip", "main", [job], changed)[
            0
        ].conform.ops

    assert (ops(["src/add_kernel.cc"]), ops(["Makefile"]), ops(None)) == (["add"], [], [])


def test_branches_rebalance_shards_and_pull_requests_follow(world):
    seconds = {"1/2": {"add": 10, "mul": 9}, "2/2": {"sin": 1}}
    shards = [
        support.job(f"ops ({s})", run=None, conform={"backend": "paddle:xpu", "shard": s})
        for s in seconds
    ]

    def run(lease):
        took = seconds[lease.assignment.conform.shard]
        report = json.loads(conformance({f"{op}_{n}": None for op in took for n in range(3)}))
        lease.upload("conformance", "x", json.dumps(report | {"seconds": took}).encode())
        return lease.finish()

    def plans(changed):
        jobs = select_tests(world.service.database, "acme/chip", "main", shards, changed)
        return jobs, [json.loads(job.env.get(PLAN_VARIABLE, "null")) for job in jobs]

    world.intercept = run
    world.push(world.commit(), shards)
    assert plans(["x"])[1] == [None, None]
    balanced, found = plans(None)
    assert found == [{"add": 1, "mul": 2, "sin": 2}] * 2
    world.push(world.commit(), balanced)
    assert plans(["x"])[1] == found
