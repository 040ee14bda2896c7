"""Which kernel ran, on the example vendor's plugin and on PyTorch."""

import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from kernelgate_cli.main import main
from kernelgate_conformance.causes import causes
from kernelgate_conformance.report import Report


def judged(ran):
    return {kernel["name"] for kernel in ran.report["kernels"] if kernel["judged"]}


def reproduce(case):
    return CliRunner().invoke(main, [*shlex.split(case["repro"])[1:], "--run"]).exit_code


def test_coverage_sees_through_fallback_and_reads_the_registry(on_plugin, tmp_path):
    words = "coverage --backend paddle:example --ops abs,sin --dtypes float32 --depth quick"
    options = ["--kinds", "forward,gradient,composite", "--json", str(tmp_path / "out.json")]
    ran = CliRunner().invoke(main, [*words.split(), *options], catch_exceptions=False)
    assert ran.exit_code == 0, ran.output
    written = json.loads((tmp_path / "out.json").read_text())
    (column,) = written["columns"]
    cells = {(cell["op"], cell["kind"]): cell for cell in column["cells"]}
    assert cells["abs", "forward"]["state"] == "conformant"
    assert cells["sin", "forward"]["state"] == "fallback"
    assert cells["abs", "gradient"]["state"] == "fallback"  # it has abs, and no abs_grad
    assert cells["sin", "composite"]["state"] == "fallback"
    assert not any("passed" in cell["counts"] for (op, _), cell in cells.items() if op == "sin")
    assert "FLAGS_enable_api_kernel_fallback" in column["fallback_detection"]
    assert {"sin", "abs_grad"} <= set(column["registry"]["lacking"])
    assert "abs" not in column["registry"]["lacking"]
    assert {"complex64", "complex128"} <= set(column["registry"]["lacking_dtypes"]["abs"])
    assert column["registry"]["unmatched"]["maximun"] == "maximum"
    assert "maximun (is it maximum?)" in ran.output
    assert [kernel["name"] for kernel in written["kernels"] if kernel["judged"]] == ["abs"]
    assert f"1 of {len(written['kernels'])} registered kernels judged" in ran.output
    assert "shuffle_channel (float32 float64)" in ran.output
    assert "abs (float64 int32 int64)" in ran.output


def test_a_kernel_that_a_view_hides_is_judged_too(on_plugin, monkeypatch):
    sound = on_plugin("slice,transpose", "--expectations", "shipped")
    assert sound.code == 0, sound.output
    # `contiguous` ran, but only to make inputs.
    assert judged(sound) == {"slice", "transpose"}
    assert "No gradient kernel was run" in sound.output

    ran = on_plugin("slice,transpose", "--expectations", "shipped", fault="zeros")
    failed = ran.having("failed")
    assert {case["op"] for case in failed} == {"slice", "transpose"}
    assert all(case["op"] in case["kernels"] for case in failed)
    assert reproduce(failed[0]) == 1
    monkeypatch.setenv("TOY_FAULT", "")
    assert reproduce(failed[0]) == 0


def test_a_fallback_that_ignores_the_flag_is_seen(on_plugin, monkeypatch):
    """Paddle's black list for plugins acts as XPU's list of ops does."""
    monkeypatch.setenv("CUSTOM_DEVICE_BLACK_LIST", "abs")
    ran = on_plugin("abs,subtract", "--depth", "quick")
    assert {case["status"] for case in ran.report["cases"] if case["op"] == "abs"} == {"fallback"}
    assert judged(ran) == {"subtract"}


def test_a_broken_helper_is_one_finding(on_plugin):
    ran = on_plugin("abs,add,relu", fault="strided-copy")
    (crashed,) = ran.having("crashed")
    assert (ran.code, crashed["op"], ran.having("failed")) == (1, "strided_copy", [])
    assert "example::Stumble" in crashed["reason"]
    assert judged(ran) == {"abs", "add", "strided_copy"}
    assert ran.output.count("Because strided_copy is broken") == 1
    assert reproduce(crashed) == 1


def test_crashes_are_grouped_by_frame_and_the_frameworks_defects_are_labelled(on_plugin):
    ran = on_plugin("slice,transpose", "--depth", "quick", fault="stumble")
    crash = causes(Report.from_dict(ran.report).cases)[0]
    assert sorted(crash.ops) == ["slice", "transpose"]
    assert "crash in example::Stumble" in crash.title
    assert crash.framework_defect is None

    (accepted,) = on_plugin("transpose").having("failed")
    assert "fewer entries" in accepted["framework_defect"]


def test_the_calls_that_only_a_device_reaches_run(on_plugin):
    ops = {"rms_norm", "rotary_embedding", "weight_only_linear", "weight_quantize"}
    ran = on_plugin(",".join(ops), "--depth", "quick", "--expectations", "shipped")
    assert set(ran.report["counts"]) <= {"passed", "xfailed"}, ran.output
    assert {case["op"] for case in ran.having("passed")} == ops
    assert judged(ran) >= ops - {"rotary_embedding"} | {"fused_rotary_position_embedding"}


@pytest.mark.parametrize(
    ("backend", "forward", "backward"),
    [("paddle:cpu", "tanh", "tanh_grad"), ("torch:cpu", "tanh", "tanh_backward")],
)
def test_a_case_names_its_kernels_forward_and_backward(conform, backend, forward, backward):
    options = ("--backend", backend, "--ops", "tanh", "--depth", "quick")
    ran = conform(*options, "--kinds", "gradient")
    assert any({forward, backward} <= set(case["kernels"]) for case in ran.having("passed"))
    assert backward in judged(ran)
    assert forward not in judged(ran)  # a gradient case throws its result away
    assert "No gradient kernel" not in ran.output


def test_the_log_is_read_through_a_wrapper_that_pipes_stderr(conform, tmp_path):
    wrapper = tmp_path / "python"
    wrapper.write_text(f'#!/bin/bash\nexec {shlex.quote(sys.executable)} "$@" 2> >(cat >&2)\n')
    wrapper.chmod(0o755)
    ran = conform("--backend", "paddle:cpu", "--python", str(wrapper), "--depth", "quick")
    assert "add" in judged(ran)


def test_a_backend_that_cannot_know_says_so(conform):
    ran = conform("--depth", "quick")
    assert "kernels" not in ran.report
    assert not any("kernels" in case for case in ran.report["cases"])
    assert "cannot know which of its kernels ran" in ran.output


_TORCH_FALLBACK = """
import torch
from kernelgate_conformance.device.frameworks.torch.tracing import Profile

library = torch.library.Library("acme", "DEF")
library.define("twice(Tensor x) -> Tensor")
library.impl("twice", lambda x: torch.ops.aten._to_cpu([x])[0] * 2, "CPU")
x, tracer = torch.ones(2), Profile("cpu")
tracer.start()
torch.ops.acme.twice(x)
print([kernel.name for kernel in tracer.stop() if kernel.origin == "cpu"])
"""


def test_an_op_that_sends_its_tensors_to_the_cpu_is_a_fallback_in_pytorch():
    done = subprocess.run([sys.executable, "-c", _TORCH_FALLBACK], capture_output=True, text=True)
    assert done.stdout.strip() == "['acme::twice']", done.stderr


def test_check_device_on_the_plugin(on_plugin, monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "strided-copy")
    ran = CliRunner().invoke(main, ["check-device", "--backend", "paddle:example"])
    assert ran.exit_code == 1
    assert "strided_copy: broken in float32 float64" in ran.output
    assert "lgamma was seen as fallback" in ran.output


def test_a_kernel_is_known_by_its_own_name_and_not_its_apis(conform):
    ran = conform("--backend", "paddle:cpu", "--ops", "det", "--depth", "quick")
    assert [x["name"] for x in ran.report["kernels"] if x["judged"]] == ["determinant"]
