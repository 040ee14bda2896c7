"""The example vendor's plugin: a real Paddle custom device that has few kernels."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kernelgate_cli.main import main

PLUGIN = Path(__file__).parents[2] / "examples" / "vendor_plugin"
MISSPELT = "PD_BUILD_PHI_KERNEL(maximun, example, ALL_LAYOUT, example::Add, int8_t) {}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="the example plugin is for Linux")
def test_coverage_sees_through_fallback_and_reads_the_registry(tmp_path, monkeypatch):
    source = shutil.copytree(PLUGIN, tmp_path / "plugin", ignore=shutil.ignore_patterns("build"))
    with (source / "src" / "kernels.cc").open("a") as kernels:
        kernels.write(MISSPELT)
    subprocess.run(
        ["make", "-s", f"PYTHON={sys.executable}", "CXXFLAGS=-O0"], cwd=source, check=True
    )
    monkeypatch.setenv("CUSTOM_DEVICE_ROOT", str(source / "build"))
    words = "coverage --backend paddle:example --ops abs,sin --dtypes float32 --depth quick"
    options = ["--kinds", "forward,gradient,composite", "--json", str(tmp_path / "out.json")]
    ran = CliRunner().invoke(main, [*words.split(), *options], catch_exceptions=False)
    assert ran.exit_code == 0, ran.output
    (column,) = json.loads((tmp_path / "out.json").read_text())["columns"]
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
