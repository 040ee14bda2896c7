"""The gradient, composite and fusion kinds, and variants, on the real frameworks."""

import subprocess
import sys
from pathlib import Path

import pytest

from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.commands.repro import write_script
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.launching.variants import find_variant
from kernelgate_conformance.session import Session

GRADIENTS = [
    "multiply/gradient/float32/values=ordinary,shape=outer,layout=sliced,wrt=rest",
    "tanh/gradient/float32/values=ordinary,shape=0d,layout=contiguous,wrt=all",
    "exp/gradient/complex64/values=ordinary,shape=odd,layout=contiguous,wrt=all",
]
COMPOSITES = [
    "silu/composite/float32/values=ordinary,shape=matrix,direction=forward",
    "silu/composite/float32/values=ordinary,shape=matrix,direction=backward",
]
FUSED = "matmul_bias_activation/fusion/float32/form=relu,values=ordinary"


@pytest.mark.parametrize(
    ("framework", "rules"),
    [
        ("paddle", ["pd_op.silu", "pd_op.silu, pd_op.silu_grad"]),
        ("torch", ["aten.silu.default", "aten.silu_backward.default"]),
        ("jax", None),
        ("mlx", None),
    ],
)
def test_each_kind_runs_and_shows_its_evidence(conform, framework, rules):
    Path("cases").write_text("\n".join([*GRADIENTS, *COMPOSITES, FUSED]))
    ops = ("--ops", "multiply,tanh,exp,silu,matmul_bias_activation")
    options = ("--dtypes", "float32,complex64", "--cases-from", "cases")
    ran = conform("--backend", f"{framework}:cpu", *ops, *options)
    assert ran.code == 0, ran.output
    cases = {case["id"]: case for case in ran.report["cases"]}
    assert [cases[name]["status"] for name in (*GRADIENTS, FUSED)] == ["passed"] * 4
    assert cases[FUSED]["notes"]["fused"].startswith("yes: ")
    if rules:
        assert [cases[name]["notes"]["decomposed"] for name in COMPOSITES] == rules
        assert all("native" in cases[name]["notes"] for name in COMPOSITES)
    else:
        assert {cases[name]["status"] for name in COMPOSITES} == {"unsupported"}
        assert "no composite mode" in cases[COMPOSITES[0]]["reason"]


def test_what_paddle_leaves_alone_is_not_claimed(conform):
    primitive = "erf/composite/float32/values=ordinary,shape=matrix,direction=forward"
    unfused = "widening_matmul/fusion/float16/form=odd,values=ordinary"
    Path("cases").write_text(f"{primitive}\n{unfused}")
    options = ("--ops", "erf,widening_matmul", "--dtypes", "float16,float32")
    ran = conform(
        "--backend", "paddle:cpu", *options, "--cases-from", "cases", "--variant", "stride-off"
    )
    (left,), (graph,) = ran.having("unsupported"), ran.having("passed")
    assert "the program keeps its ops" in left["reason"]
    assert graph["notes"]["fused"].startswith("no: ")
    assert graph["variant"] == "stride-off"


def test_a_wrong_fused_graph_has_a_reproducer(tmp_path):
    case = find_case("add_rms_norm/fusion/float32/form=odd,values=ordinary")
    with Session(find_backend("paddle:cpu")) as session:
        (tmp_path / "repro.py").write_text(write_script(case, session))
    done = subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True, text=True)
    assert done.returncode == 1
    assert ", wanted " in done.stderr


def test_a_variant_may_be_any_environment(conform):
    assert conform("--variant", "TOY_FAULT=tail+OTHER=1").code == 1
    assert conform("--variant", "default").code == 0


@pytest.mark.parametrize(
    ("device", "name", "problem"),
    [("cpu", "kp-on", "unknown variant"), ("xpu:1", "kp", "kp-on"), ("cpu", "a b=1", "VARIABLE")],
)
def test_a_variant_that_the_device_lacks_is_refused(device, name, problem):
    with pytest.raises(SuiteError, match=problem):
        find_variant("paddle", device, name)
