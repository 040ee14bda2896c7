"""A device's first day, against doubles of the real ones' behaviour, and `check-device`."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kernelgate_cli.main import main
from kernelgate_conformance.backends import find_backend


@pytest.fixture(scope="module")
def doubles():
    script = Path(__file__).with_name("paddle_doubles.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_device_that_is_not_listed_is_found_and_asked_for_its_dtypes(doubles):
    assert "float64" in doubles["xpu dtypes"]
    assert set(doubles["xpu dtypes"]) - set(doubles["mps dtypes"]) == {"float64"}


def test_the_tf32_variants_of_a_plugin_set_the_cpu_wheels_switches(doubles):
    assert doubles["metax"] == [[True, True], [False, False]]


def test_what_runs_on_xpu_follows_the_chips_list(doubles):
    assert doubles["xpu flag"] is True  # off, a primitive build ignores the list
    listed = {"add": ["float32", "float64"], "sin": ["bfloat16"], "slice": ["float32"]}
    assert doubles["ordinary"] == listed
    assert doubles["primitives"] == listed | {"exp": ["float32"]}
    assert set(doubles["barred"]) == {"sin", "slice"}


def test_a_build_that_cannot_switch_its_log_on_is_started_again_with_it(conform, tmp_path):
    wrapper = tmp_path / "python"
    program = (
        "import paddle, runpy, sys; del paddle.base.core.set_vlog_level;"
        " runpy.run_path(sys.argv[1], run_name='__main__')"
    )
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", program])} "$@"\n')
    wrapper.chmod(0o755)
    ran = conform("--backend", "paddle:cpu", "--python", str(wrapper), "--depth", "quick")
    assert any("add" in case["kernels"] for case in ran.having("passed"))


def test_an_exported_mps_fallback_does_not_reach_pytorch(monkeypatch):
    monkeypatch.setenv("PYTORCH_ENABLE_MPS_FALLBACK", "1")
    assert find_backend("torch:mps").environment()["PYTORCH_ENABLE_MPS_FALLBACK"] == "0"


@pytest.mark.parametrize(
    ("declared", "mode", "measured", "needed"),
    [
        ("tf32 int16", "", "float32", set()),
        ("tf32 int16", "tf32", "tf32", {"tf32"}),
        ("tf32 int16", "int16", "int16", {"int16"}),
    ],
)
def test_products_are_judged_as_they_were_measured(
    conform, monkeypatch, declared, mode, measured, needed
):
    monkeypatch.setenv("TOY_RELAXATIONS", declared)
    ran = conform("--ops", "matmul", fault=mode)
    assert ran.report["precision"] == {"matmul": measured}
    assert not [case for case in ran.having("failed") if case["failure"] == "value"]
    assert {name for case in ran.report["cases"] for name in case.get("relaxed", ())} == needed


@pytest.mark.parametrize(
    ("declared", "mode", "said"),
    [("tf32", "int16", "consistent with int16"), ("tf32 int16", "int12", "ulps off")],
)
def test_products_coarser_than_declared_fail(conform, monkeypatch, declared, mode, said):
    monkeypatch.setenv("TOY_RELAXATIONS", declared)
    ran = conform("--ops", "matmul", fault=mode)
    assert any(said in case["reason"] for case in ran.having("failed"))


_NO_LONG_DOUBLE = """
import numpy as np
np.longdouble = np.float64
from kernelgate_cli.main import main
from kernelgate_conformance.dtypes import HAS_EXTENDED
assert not HAS_EXTENDED
main()
"""


def test_correct_float64_kernels_pass_where_long_double_is_no_wider():
    """Every op, as on Apple silicon."""
    words = "conform --backend torch:cpu --dtypes float64 --kinds forward,gradient --depth quick"
    done = subprocess.run(
        [sys.executable, "-c", _NO_LONG_DOUBLE, *words.split(), "--expectations", "shipped"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def check_device(backend):
    ran = CliRunner().invoke(main, ["check-device", "--backend", backend, "--json"])
    findings = json.loads(ran.stdout)
    by_level = {
        level: {x["subject"]: x["text"] for x in findings if x["level"] == level}
        for level in ("ok", "warning", "problem")
    }
    assert ran.exit_code == bool(by_level["problem"])
    return by_level


@pytest.mark.usefixtures("conform")
@pytest.mark.parametrize(
    ("fault", "subject", "said"),
    [
        ("narrow-copy", "dtypes", "float64: "),
        ("strides", "views", "kernelgate repro --run --backend toy:card abs/"),
        ("no-wait", "synchronisation", "streams are not implemented"),
        ("tf32", "products", "tf32 in matmul"),
    ],
)
def test_check_device_names_the_one_thing_that_is_wrong(monkeypatch, fault, subject, said):
    monkeypatch.setenv("TOY_FAULT", fault)
    problems = check_device("toy:card")["problem"]
    assert list(problems) == [subject]
    assert said in problems[subject]


@pytest.mark.usefixtures("conform")
def test_check_device_on_a_sound_device_and_an_absent_one():
    found = check_device("toy:card")
    assert (found["problem"], set(found["warning"])) == ({}, {"kernels", "fallback"})
    assert "present: cpu, card" in check_device("toy:cart")["problem"]["device"]
