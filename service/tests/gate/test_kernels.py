"""What the checks say of the kernels that a device registers, and of failures' causes."""

import json
import re
import shlex

import pytest
from fastapi.testclient import TestClient

from kernelgate_cli.embedded import whole_app
from service.tests import support
from service.tests.gate.scenario import as_app, check, summary, summary_comment

pytestmark = as_app

FLOATS = ["float32", "float64"]
BASE = {"abs": FLOATS, "add": FLOATS, "mean_all": FLOATS}
JUDGED = {"abs": FLOATS, "add": ["float32"], "exp": FLOATS}


def pipeline(key="warn", shards=1):
    conform = f"{{backend: 'a:b', unjudged_kernels: {key}}}"
    text = f"jobs: {{ops: {{pool: xpu, shards: {shards}, conform: {conform}}}}}"
    return pytest.mark.parametrize("files", [{".kernelgate.yml": text}])


def case(op, name="values=wide", **fields):
    about = {"op": op, "dtype": "float32", "kind": "forward", "status": "passed"}
    return {"id": f"{op}/forward/float32/{name}", **about, **fields}


def run(gate, registered, base=BASE, kinds=("forward", "gradient"), failing=()):
    """The first shard judges `abs`, and the last one the rest."""
    pull = gate.open()
    while claimed := gate.worker.claim():
        asked = claimed.assignment
        on_head = asked.env["KERNELGATE_EVENT"] == "pull_request"
        shard = {"1/2": ["abs"], "2/2": ["add", "exp"]}.get(asked.conform.shard, [*JUDGED])
        cases = [case(op) for op in shard]
        cases += failing if on_head else [case(c["op"], c["id"].split("/")[-1]) for c in failing]
        cases = [each for each in cases if each["id"] in (asked.only_tests or [each["id"]])]
        report = {"format": 1, "backend": "a:b", "cases": cases}
        report |= {"kinds": kinds, "kernel_evidence": "as it says"}
        if (its := registered if on_head else base) is not None:
            ran = {each["op"] for each in cases}
            report["kernels"] = [
                {
                    "name": name,
                    "dtypes": dtypes,
                    "judged_dtypes": JUDGED[name] if name in ran else [],
                }
                for name, dtypes in its.items()
            ]
        claimed.upload("conformance", "conformance.json", json.dumps(report).encode())
        claimed.finish("failed" if on_head and failing else "passed").raise_for_status()
        support.run_tasks(gate.service, "verdicts")
    gate.settle()
    return pull


def page(gate, address):
    html = TestClient(whole_app(gate.service)).get(address).raise_for_status().text
    return " ".join(re.sub("<[^>]+>", " ", html).split())


@pipeline("block", shards=2)
def test_kernels_are_counted_over_the_shards_and_the_rest_listed_by_dtype(gate):
    pull = run(gate, BASE | {"exp": FLOATS})
    assert summary(pull) == "success"
    for shard in ("ops (1/2)", "ops (2/2)"):
        said = check(pull, shard)
        assert said.title.startswith("Passed: 3 of 4 registered kernels judged.")
        assert "mean_all (float32 float64)" in said.text
        assert "add (float64)" in said.text
        assert "gradient" not in said.text
    assert summary_comment(pull).count("`ops`: 3 of 4 registered kernels judged.") == 1
    for address in ("/matrix?run=1", "/runs/1", "/jobs/2"):
        assert "3 of 4 registered kernels judged" in page(gate, address)
        assert "Not judged mean_all float32 float64" in page(gate, address)


ADDED = BASE | {"abs": [*FLOATS, "int8"], "fused": ["float16"], "exp": FLOATS}
TOLD = "It registers kernels that no case judges: fused (float16), abs (int8)."


@pipeline()
def test_a_kernel_or_dtype_that_nothing_judges_is_told(gate):
    pull = run(gate, ADDED)
    assert summary(pull) == "success"
    for text in (check(pull, "ops").title, check(pull, "ops").text, summary_comment(pull)):
        assert TOLD in text
    assert "no case judges fused float16 abs int8 Not judged" in page(gate, "/runs/1")


@pipeline("block", shards=2)
def test_the_pipeline_can_make_it_block(gate):
    pull = run(gate, ADDED)
    assert summary(pull) == "failure"
    assert check(pull, "ops (2/2)").title == f"Failed (new): {TOLD}"
    gate.say(pull, "maria", "/re-run all-failed")
    assert summary(pull) == "pending"


@pipeline()
def test_a_dropped_registration_is_lost_coverage_though_no_case_ran_it(gate):
    pull = run(gate, {"abs": FLOATS, "add": ["float32"]})
    assert summary(pull) == "failure"
    assert re.match(
        r"Failed \(new\): Coverage lost: .* add \(float64\), mean_all \(float32 float64\), and",
        check(pull, "ops").title,
    )


@pipeline()
def test_a_backend_that_cannot_know_and_a_run_without_gradients_say_so(gate):
    pull = run(gate, None, None, kinds=["forward"])
    assert (summary(pull), gate.runs(event="control")) == ("success", [])
    for text in (check(pull, "ops").text, summary_comment(pull), page(gate, "/matrix?run=1")):
        assert "cannot know which of its kernels ran" in text
        assert "no gradient kernel was run" in text.lower()


@pipeline("block")
@pytest.mark.parametrize(("head", "base"), [(None, BASE), (BASE, None)])
def test_what_cannot_be_shown_blocks_where_the_pipeline_asks(gate, head, base):
    assert summary(run(gate, head, base)) == "failure"


@pipeline()
def test_a_report_that_stops_naming_kernels_cannot_hide_a_dropped_one(gate):
    run(gate, BASE)
    pull = run(gate, None)
    assert summary(pull) == "failure"
    assert "does not say which kernels" in check(pull, "ops").title


@pipeline()
def test_one_cause_is_one_finding_and_leads_with_the_smallest_call(gate):
    wrong = {"status": "failed", "failure": "value", "reason": "a large call", "error_ulps": 9.0}
    crash = {
        "status": "crashed",
        "failure": "crash",
        "frame": "chip::StridedCopy",
        "reason": "died",
    }
    smallest = {
        "notes": {"smallest": "matmul([2], [3]): got 3, wanted 6"},
        "failures": [{"kind": "value", "wrong": 560, "elements": 561, "error_ulps": 9.0}],
        "repro": "kernelgate repro --python /on/worker --failure value --max-ulps 30 x; rm -rf ~",
    }
    failing = [
        *(case("matmul", f"shape={n}", **wrong) for n in range(30)),
        case("matmul", "shape=$(odd) '", **wrong, **smallest),
        *(case(op, **crash) for op in ("relu", "elu", "sigmoid")),
        case("erf", **wrong, framework_defect="It rounds twice."),
    ]
    red = check(run(gate, BASE, failing=failing), "ops")
    assert re.findall(r"^`(.+), \d+ cases? \[.*: \*\*new", red.text, re.MULTILINE) == [
        "elu, relu, sigmoid: crash in chip::StridedCopy",
        "matmul: value",
        "erf: value",
    ]
    assert "And " not in red.text
    for text in (red.text, page(gate, "/runs/1"), page(gate, "/jobs/1")):
        for said in (
            "got 3, wanted 6",
            "560 of 561 elements wrong",
            "It rounds twice.",
            "31 cases",
        ):
            assert said in text
        assert "framework's defect" in text.replace("&#39;", "'")
        assert "chip::StridedCopy" in text
    (line,) = re.findall("^kernelgate repro .*matmul.*", red.text, re.MULTILINE)
    focus = ["--failure", "value", "--max-ulps", "30"]
    assert shlex.split(line)[3:] == ["--job", red.url, *focus, failing[30]["id"]]


@pipeline()
def test_a_pass_by_a_relaxation_says_so_on_its_page(gate):
    gate.open()
    report = {
        "format": 1,
        "backend": "a:b",
        "cases": [case("matmul", relaxed=["tf32"]), case("abs")],
    }
    claimed = gate.worker.claim()
    claimed.upload("conformance", "conformance.json", json.dumps(report).encode())
    claimed.finish()
    relaxed, strict = (page(gate, f"/jobs/1/case?name={each['id']}") for each in report["cases"])
    assert "It meets its bound only with tf32 allowed." in relaxed
    assert "--profile strict matmul/" in relaxed
    assert "relaxation" not in strict
