"""A job that judges a recorded model's calls."""

import json

import pytest

from service.tests import support
from service.tests.gate.scenario import as_app, check, summary
from service.tests.gate.test_kernels import page

PIPELINE = "jobs: {model: {pool: xpu, shards: 2, conform: {backend: 'a:b', calls: ci/calls.jsonl}}}"
pytestmark = [as_app, pytest.mark.parametrize("files", [{".kernelgate.yml": PIPELINE}])]

#: In the model's order, with each one's shard and its status on the pull request.
CALLS = {
    "silu": ("2/2", "fallback"),
    "add": ("1/2", "passed"),
    "multiply": ("1/2", "failed"),
    "relu": ("2/2", "passed"),
}


def run(gate, knows_calls=True):
    pull = gate.open()
    while claimed := gate.worker.claim():
        asked = claimed.assignment
        assert asked.conform.calls == "ci/calls.jsonl"
        broken = knows_calls and asked.env["KERNELGATE_EVENT"] == "pull_request"
        cases = [
            {"id": f"{op}/forward/float32/args={op},vary=none", "op": op, "dtype": "float32"}
            | {"kind": "forward", "status": status if broken or status != "failed" else "passed"}
            for op, (shard, status) in CALLS.items()
            if shard == asked.conform.shard
        ]
        cases = [each for each in cases if each["id"] in (asked.only_tests or [each["id"]])]
        calls = [
            {"key": op, "text": f"<b>{op}</b>()", "count": 1200, "source": f"model.py:{line}"}
            for line, op in enumerate(CALLS, 1)
        ]
        report = {
            "format": 1,
            "backend": "a:b",
            "cases": cases,
            "calls": calls if knows_calls else None,
        }
        claimed.upload("conformance", "conformance.json", json.dumps(report).encode())
        failed = any(each["status"] == "failed" for each in cases)
        claimed.finish("failed" if failed else "passed").raise_for_status()
        support.run_tasks(gate.service, "verdicts")
    gate.settle()
    return pull


def test_the_page_lists_what_is_not_right_in_the_models_order_over_all_shards(gate):
    assert summary(run(gate)) == "failure"
    for address in ("/runs/1", "/jobs/1"):
        said = page(gate, address)
        assert "1 wrong 1 fell back to the CPU 2 right 4 of 4 distinct calls" in said
        assert said.index("silu: fell back to the CPU") < said.index("multiply: wrong")
        assert "Times called: 1,200. First at: model.py:3 &lt;b&gt;multiply&lt;/b&gt;()" in said


def test_a_worker_that_ignores_the_calls_is_not_green(gate):
    pull = run(gate, knows_calls=False)
    assert summary(pull) == "failure"
    assert "ignored the job's calls" in check(pull, "model (1/2)").text
