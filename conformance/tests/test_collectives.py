"""Collectives, with a process for each rank. test_frameworks.py runs them over gloo."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.commands.repro import write_script
from kernelgate_conformance.device.messages import Declaration, Response, Tensor
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.session import Session

CASES = [
    f"all_reduce/forward/float32/values=ordinary,shape={shape},reduce=sum,ranks=2"
    for shape in ("one", "odd", "matrix")
]


@pytest.fixture
def reduce(conform):
    def run(fault="", *options, cases=CASES):
        Path("cases").write_text("\n".join(cases))
        return conform("--ops", "all_reduce", "--cases-from", "cases", *options, fault=fault)

    return run


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        ("rank-dies", "crashed", "SIGABRT"),
        ("rank-hangs", "timeout", "no answer in 3 s"),
        ("rank-is-wrong", "failed", "of output 1"),
    ],
)
def test_a_bad_rank_costs_one_case(reduce, fault, status, said):
    ran = reduce(fault, "--timeout", "3")
    assert [case["status"] for case in ran.report["cases"]] == ["passed", status, "passed"]
    assert said in ran.having(status)[0]["reason"]


def test_too_few_cards_is_no_pass(reduce):
    ran = reduce(cases=[CASES[0].replace("ranks=2", "ranks=3")])
    assert [x["reason"] for x in ran.having("unsupported")] == ["needs 3 cards, and this run has 2"]


def test_ranks_that_cannot_meet_fail(reduce):
    ran = reduce("no-meeting")
    assert ran.code == 1
    assert all("the ranks could not meet" in case["reason"] for case in ran.report["cases"])


@pytest.mark.parametrize(("fault", "code"), [("", 0), ("rank-is-wrong", 1)])
def test_a_collective_has_a_reproducer(conform, monkeypatch, fault, code):
    monkeypatch.setenv("TOY_FAULT", fault)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "toy"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with Session(find_backend("toy:card")) as session:
        Path("repro.py").write_text(write_script(find_case(CASES[1]), session))
    assert subprocess.run([sys.executable, "repro.py"], capture_output=True).returncode == code


@pytest.mark.parametrize(("order", "passes"), [("0123", True), ("3102", True), ("012", False)])
def test_any_order_of_summation_passes_and_a_lost_rank_does_not(order, passes):
    case = find_case("all_reduce/forward/float16/values=ordinary,shape=odd,reduce=sum,ranks=4")
    trial = Trial(case, Declaration({}, ["float16"], [], [], "", {}, {}))
    total = sum((trial.call.args[0][int(rank)].data for rank in order), np.float16(0))
    outcome = trial.judge(Response("ok", outputs=[Tensor(total, "float16")] * 4))
    assert (outcome.status == "passed") == passes
