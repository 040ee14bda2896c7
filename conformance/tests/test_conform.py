import json
import os
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from conformance.tests.toy_runs import TOY
from kernelgate_cli.main import main
from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.device.messages import Declaration, Request, Response, Tensor
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.report import Report
from kernelgate_conformance.session import Session


def ids(ran, status=None):
    return [case["id"] for case in (ran.having(status) if status else ran.report["cases"])]


def test_a_correct_kernel_passes_and_the_report_lists_every_case(conform):
    ran = conform("--dtypes", "float32,int8")
    assert ran.code == 0
    assert {case["dtype"] for case in ran.having("passed")} == {"float32"}
    assert {case["status"] for case in ran.report["cases"] if case["dtype"] == "int8"} == {
        "unsupported"
    }
    assert sum(ran.report["counts"].values()) == len(set(ids(ran))) > 30
    report = Report.from_dict(ran.report)
    assert (report.backend, report.complete, report.families) == (
        "toy:card",
        True,
        {"add": "binary"},
    )
    assert 0.4 < report.ops[0].worst_ulps <= 0.5


@pytest.mark.parametrize(
    ("fault", "failure", "words"),
    [
        ("tail", "value", "got 77, wanted"),
        ("ulps1", "value", "0.5 allowed"),
        ("dtype", "dtype", "got dtype float64, wanted float32"),
        ("clobber", "memory", "overwrote input tensor 1"),
        ("spill", "memory", "wrote outside its output's view"),
        ("race", "unstable", "two runs gave different answers"),
        ("broadcasts-anything", "accepted", "wanted an error"),
    ],
)
def test_a_fault_is_named_and_its_reproducer_fails_until_it_is_fixed(
    conform, fault, failure, words
):
    ran = conform(fault=fault)
    assert ran.code == 1
    case = next(case for case in ran.having("failed") if case["failure"] == failure)
    assert case["reason"].startswith("add(x=")
    assert words in case["reason"]

    script = CliRunner().invoke(main, case["repro"].split()[1:], catch_exceptions=False).stdout
    assert "import kernelgate" not in script
    assert "from kernelgate" not in script
    Path("repro.py").write_text(script)
    for setting, code in ((fault, 1), ("", 0)):
        done = subprocess.run(
            [sys.executable, "repro.py"], env={"TOY_FAULT": setting}, capture_output=True, text=True
        )
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr


def test_a_python_number_may_be_rounded_to_the_dtype_and_no_further(conform):
    ran = conform("--ops", "multiply", "--dtypes", "float32,float64", fault="narrow-number")
    assert {case["dtype"] for case in ran.having("failed")} == {"float64"}
    assert all("numbers=fine" in case["id"] for case in ran.having("failed"))


@pytest.mark.parametrize(("relaxations", "status"), [((), "failed"), (["flush-to-zero"], "passed")])
def test_flushing_applies_to_each_part_of_a_complex_input(relaxations, status):
    case = find_case("equal/forward/complex128/values=ties,shape=odd,layout=sliced,call=plain")
    x, y = (Tensor(np.array([value]), "complex128") for value in (1j, 5e-324 + 1j))
    declaration = Declaration({}, ["complex128"], [], relaxations, "", {}, {})
    trial = Trial(case, declaration, call=Call({"x": x, "y": y}))
    assert trial.judge(Response("ok", outputs=[Tensor(np.array([True]), "bool")])).status == status


def test_failures_are_grouped_and_shrunk(conform):
    ran = conform(fault="ulps3")
    assert ran.output.count("add: value, ") == 1
    assert "1 of 1 wrong" in ran.output
    assert all(len(point) == 3 for point in ran.having("failed")[0]["samples"])


@pytest.mark.parametrize("fault", ["tail", "head"])
def test_a_failures_samples_hold_a_failing_point(conform, fault):
    failed = [case for case in conform(fault=fault).having("failed") if case.get("samples")]
    # A NaN or an infinity among the inputs has no place on the axis, and the page says so.
    failed = [case for case in failed if "values=special" not in case["id"]]
    assert len(failed) > 5
    for case in failed:
        assert any(error > bound for _, error, bound in case["samples"]), case["id"]


@pytest.mark.parametrize(
    ("fault", "fork", "status", "words"),
    [
        ("segfault", True, "crashed", "SIGSEGV"),
        ("abort", False, "crashed", "SIGABRT"),
        ("exit", True, "crashed", "status 7"),
        ("hang", True, "timeout", "no answer in 3 s"),
        ("deadlock", True, "crashed", "hung after a fatal signal"),
        ("poison", True, "crashed", "left unusable by RuntimeError: launch failed"),
    ],
)
def test_a_dying_kernel_costs_one_case(conform, monkeypatch, fault, fork, status, words):
    monkeypatch.setenv("TOY_NO_FORK", "" if fork else "1")
    row = "add/forward/float32/values=ordinary,shape={},layout=contiguous,call=plain\n"
    Path("ids").write_text("".join(row.format(shape) for shape in ("odd", "empty-left", "row")))
    ran = conform("--cases-from", "ids", "--timeout", "3" if fault == "hang" else "30", fault=fault)
    assert [case["status"] for case in ran.report["cases"]] == ["passed", status, "passed"]
    reason = ran.having(status)[0]["reason"]
    assert words in reason
    assert fault == "poison" or "toy: launching add" in reason
    assert "a second time" not in reason
    assert (ran.code, ran.report["complete"]) == (1, True)


def test_a_crash_that_does_not_repeat_points_at_earlier_calls(conform):
    row = "add/forward/float32/values=ordinary,shape={},layout=contiguous,call=plain\n"
    Path("ids").write_text("".join(row.format(shape) for shape in ("odd", "row")))
    ran = conform("--cases-from", "ids", fault="delayed")
    assert "an earlier call may have damaged" in ran.having("crashed")[0]["reason"]


@pytest.mark.parametrize(
    ("how", "size", "status"), [("dies", 9, "crashed"), ("stops", 10**6, "timeout")]
)
def test_a_child_lost_between_batches_costs_one_case(conform, how, size, status):
    requests = [
        Request("abs", [Tensor(np.full(size, -n, "float32"), "float32")]) for n in (1, 2, 3)
    ]
    with Session(find_backend("toy:cpu"), timeout=3) as session:
        session.ask("toy_backend.stall", how)
        time.sleep(0.5)
        first, *rest = session.run(requests)
        (last,) = session.run(requests[:1])
    assert first.status == status
    assert [response.outputs[0].data[0] for response in (*rest, last)] == [2, 3, 1]


def test_a_failure_names_the_profile_that_would_pass(conform):
    ran = conform("--ops", "multiply", fault="flush")
    assert all("consistent with flush-to-zero" in case["reason"] for case in ran.having("failed"))
    relaxed = conform("--ops", "multiply", "--profile", "relaxed", fault="flush")
    assert (ran.code, relaxed.code, relaxed.report["profile"]) == (1, 0, "relaxed")


@pytest.mark.parametrize(
    ("against", "words"),
    [
        ("toy:cpu", "only this device: toy:cpu passes"),
        ("toy:card", "toy:card kernel does this too"),
    ],
)
def test_against_says_whether_a_second_backend_fails_too(conform, against, words):
    failed = conform("--against", against, fault="tail").having("failed")
    assert failed
    assert all(words in case["reason"] for case in failed)


def test_shards_and_jobs_give_the_same_cases_and_digests(conform):
    options = ("--ops", "abs,subtract", "--dtypes", "float32,float64,int32", "--depth", "quick")
    whole = conform(*options, "--jobs", "1")
    assert conform(*options, "--jobs", "2").report | {"seconds": 0} == whole.report | {"seconds": 0}
    parts = [ids(conform(*options, "--shard", f"{i}/2")) for i in (1, 2)]
    assert all(parts)
    assert sorted(parts[0] + parts[1]) == sorted(ids(whole))


def test_a_plan_gives_a_shard_whole_ops(conform, monkeypatch):
    monkeypatch.setenv("KERNELGATE_SHARD_PLAN", '{"abs": 2, "subtract": 1}')
    ran = conform("--ops", "abs,subtract", "--dtypes", "float32,float64,int32", "--shard", "2/2")
    assert list(ran.report["seconds"]) == ["abs"]
    assert len({case["dtype"] for case in ran.report["cases"]}) == 3


def test_listed_cases_run_again_with_their_own_seed(conform):
    first = conform("--seed", "7", fault="tail")
    Path("ids").write_text(
        "\r\n".join(["\ufeff# failed", *ids(first, "failed"), "gone/forward/x/y"])
    )
    again = conform("--cases-from", "ids", fault="tail")
    assert [c["reason"] for c in again.report["cases"]] == [
        c["reason"] for c in first.having("failed")
    ]
    assert "Ignoring 1 unknown" in again.output
    assert conform("--seed", "7", "--exclude-from", "ids", fault="tail").code == 0


def test_junit_and_html_reports(conform):
    ran = conform("--junit", "out/r.xml", "--html", "out/r.html", fault="tail")
    root = ElementTree.parse("out/r.xml").getroot()
    assert [test.get("name") for test in root.iter("testcase")] == ids(ran)
    assert len(root.findall(".//failure")) == int(root.get("failures")) == len(ids(ran, "failed"))
    assert f"{len(ids(ran, 'failed'))} failing" in Path("out/r.html").read_text()


def test_deep_sweeps_every_16_bit_value(conform):
    ran = conform("--ops", "abs", "--dtypes", "float16", "--depth", "deep")
    assert "abs/forward/float16/values=every" in ids(ran, "passed")
    assert any("@" in case_id for case_id in ids(ran, "passed"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--backend", "troch:cpu"], "did you mean 'torch'"),
        (["--backend", "torch"], "FRAMEWORK:DEVICE"),
        (["--backend", "toy:npu"], "present: cpu, card"),
        (["--against", "toy:npu"], "present: cpu, card"),
        (["--ops", "sofmax"], "did you mean 'softmax'"),
        (["--ops", ","], "names nothing"),
        (["--dtypes", "flaot32"], "did you mean 'float32'"),
        (["--kinds", "foward"], "did you mean 'forward'"),
        (["--ops", "gcd"], "no case has that combination"),
        (["--shard", "3/2"], "from 1 to n"),
        (["--python", "/no/python"], "no such executable"),
        (["--python", "false"], "exited with status 1"),
        (["--variant", "x"], "unknown variant"),
        (["--expectations", "absent.yml"], "could not read absent.yml"),
    ],
)
def test_what_cannot_run_exits_2_and_says_why(conform, options, words):
    ran = conform(*options)
    assert (ran.code, ran.report) == (2, {})
    assert words in ran.output


def python(*words, **environment):
    environment = {**os.environ, "PYTHONPATH": str(TOY), **environment}
    return subprocess.run(
        [sys.executable, "-m", *words], env=environment, capture_output=True, text=True
    )


def test_a_third_party_adds_an_op():
    done = python("kernelgate_cli", "conform", "--backend", "toy:cpu", "--ops", "cube_root")
    assert "2 passed" in done.stdout, done.stderr


def test_ops_lists_names_families_and_kinds():
    rows = {
        row["name"]: row for row in json.loads(CliRunner().invoke(main, ["ops", "--json"]).stdout)
    }
    assert (rows["add"]["family"], rows["add"]["kinds"][0]) == ("binary", "forward")


def test_pytest_collects_the_cases_and_reruns_the_failed(conform):
    failed = len(conform(fault="tail").having("failed"))
    Path("pytest.ini").write_text("[pytest]\n")
    words = [
        "pytest",
        "-q",
        "-p",
        "kernelgate_conformance.pytest_plugin",
        "--conform-backend=toy:card",
    ]
    words += ["--conform-ops=add", "-k", "forward/float32"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": ""}
    first = python(*words, "-p", "xdist", "-n", "1", TOY_FAULT="tail", **environment)
    assert f"{failed} failed" in first.stdout, first.stdout + first.stderr
    assert f"\n{failed} passed" in python(*words, "--lf", TOY_FAULT="", **environment).stdout
