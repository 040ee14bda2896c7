"""The real frameworks, on the CPU. The full runs are in tools/seeds.py."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.catalog import all_ops, find_case
from kernelgate_conformance.commands.repro import write_script
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.session import Session

SAMPLE = ("--ops", "exp,softmax,remainder,less_than,sum", "--depth", "quick")
ONLY_PADDLE = {"deform_conv2d", "gather_tree", "rnnt_loss", "roi_align"}
OVER_GLOO = {"all_gather", "all_reduce", "broadcast", "send_recv"}


@pytest.mark.parametrize("framework", ["jax", "mlx"])
def test_a_sample_of_ops_meets_the_shipped_expectations(conform, framework):
    options = ("--dtypes", "bfloat16,float32,int64", "--expectations", "shipped")
    ran = conform("--backend", f"{framework}:cpu", *SAMPLE, *options)
    assert ran.code == 0, ran.output
    assert len({case["op"] for case in ran.having("passed")}) == 5
    assert {case["dtype"] for case in ran.having("passed")} == {"bfloat16", "float32", "int64"}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("framework", ["paddle", "torch"])
def test_every_op_meets_the_shipped_expectations(conform, framework):
    ops = [op.name for op in all_ops().values() if not op.only_kind]
    options = ("--dtypes", ",".join(EVERY), "--depth", "quick", "--jobs", "1", "--no-cache")
    options += ("--expectations", "shipped")
    ran = conform("--backend", f"{framework}:cpu", "--ops", ",".join(ops), *options)
    assert ran.code == 0, ran.output
    assert {case["op"] for case in ran.report["cases"]} == set(ops)
    # So each reference is checked by something other than itself.
    passed = {case["op"] for case in ran.having("passed")}
    assert passed >= (set(ops) - ONLY_PADDLE if framework == "torch" else ONLY_PADDLE | OVER_GLOO)


def test_a_backward_pass_that_raises_does_not_end_the_judging_of_gradients(conform):
    options = ("--ops", "kthvalue,sort,abs", "--kinds", "gradient", "--dtypes", "float32")
    ran = conform("--backend", "paddle:cpu", *options, "--depth", "quick", "--jobs", "1")
    reasons = {case["reason"] for case in ran.having("unsupported")}
    assert reasons == {"Paddle has no second derivative for this call"}
    assert {case["op"] for case in ran.having("passed")} == {"kthvalue", "sort", "abs"}


def test_an_absent_device_exits_2_and_lists_those_present(conform):
    ran = conform("--backend", "mlx:npu")
    assert ran.code == 2
    assert "no device 'npu'; present: cpu" in ran.output


def test_a_real_defect_has_a_reproducer(tmp_path):
    case = find_case("equal/forward/float32/values=near-zero,shape=odd,layout=stepped,call=plain")
    with Session(find_backend("paddle:cpu")) as session:
        (tmp_path / "repro.py").write_text(write_script(case, session))
    done = subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "got True, wanted False" in done.stderr


def test_the_device_side_runs_on_python_3_9_with_numpy_1_26(conform):
    python = os.environ.get("KERNELGATE_OLD_PYTHON")
    if not python:
        pytest.skip("set KERNELGATE_OLD_PYTHON to Python 3.9 with NumPy 1.26 and Paddle")
    options = ("--dtypes", "bfloat16,float32,int64", "--expectations", "shipped")
    ran = conform("--backend", "paddle:cpu", "--python", python, *SAMPLE, *options)
    assert ran.code == 0, ran.output
    versions = ran.report["versions"]
    assert (versions["python"][:4], versions["numpy"][:5]) == ("3.9.", "1.26.")
    with Session(find_backend("paddle:cpu", python)) as session:
        Path("repro.py").write_text(write_script(find_case(ran.having("passed")[0]["id"]), session))
    assert subprocess.run([python, "repro.py"], capture_output=True).stdout.endswith(b"conforms\n")
