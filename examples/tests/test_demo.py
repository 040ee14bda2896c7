import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not importlib.util.find_spec("paddle"), reason="Paddle is not installed")
@pytest.mark.timeout(900)
def test_the_scenario_goes_as_told():
    demo = [sys.executable, "-m", "demo", "--exit"]
    told = subprocess.run(demo, cwd=ROOT / "examples", capture_output=True, text=True)
    assert told.returncode == 0, told.stdout + told.stderr
    assert "The check `kernelgate` is green" in told.stdout


@pytest.mark.parametrize(
    ("lacking", "line"),
    [("PYTHON=false", "needs Python 3.11 or newer"), ("CXX=no-such-c++", "needs a C++ compiler")],
)
def test_a_missing_tool_gets_one_clear_line(lacking, line):
    make = ["make", "--no-print-directory", "--dry-run", "demo", lacking]
    refused = subprocess.run(make, cwd=ROOT, capture_output=True, text=True)
    assert refused.returncode != 0
    (said,) = (refused.stdout + refused.stderr).splitlines()
    assert line in said
