"""Cases a second: the suite beside PyTorch's OpInfo under pytest, on the same ops and one core.

Each side's figure is net of what it takes to start (imports, collection), which is shown too.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import click

_SAME_NAME = """abs add atan2 cos erf exp log pow remainder sigmoid argmax cumsum logsumexp mean
    softmax sum flip gather index_select sort topk tril matmul"""
# The suite's name to OpInfo's.
OPS = {
    **{op: op for op in _SAME_NAME.split()},
    "concat": "cat",
    **{op: f"nn.functional.{op}" for op in ("conv2d", "gelu", "layer_norm")},
}


def cpu_seconds(command: list[str], **environment: str) -> tuple[float, str]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **environment}
    done = subprocess.run(
        [sys.executable, *command], env=environment, capture_output=True, text=True
    )
    if done.returncode > 1:
        raise click.ClickException(done.stdout[-2000:] + done.stderr[-2000:])
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, done.stdout


def the_suite(folder: Path) -> tuple[int, float, float]:
    conform = ["-m", "kernelgate_cli", "conform", "--backend", "torch:cpu", "--jobs", "1"]
    start, _ = cpu_seconds(
        [*conform, "--ops", "signbit", "--dtypes", "float32", "--depth", "quick"]
    )
    total, _ = cpu_seconds(
        [*conform, "--ops", ",".join(OPS), "--json", str(folder / "report.json")]
    )
    cases = json.loads((folder / "report.json").read_text())["cases"]
    return sum(case["status"] in ("passed", "failed") for case in cases), start, total


def opinfo(_folder: Path) -> tuple[int, float, float]:
    names = ",".join(OPS.values())
    tests = str(Path(__file__).with_name("opinfo_cases.py"))
    pytest = [
        "-m",
        "pytest",
        "-q",
        "-s",
        "--noconftest",
        "-c",
        os.devnull,
        "-p",
        "no:cacheprovider",
        tests,
    ]
    start, _ = cpu_seconds([*pytest, "--collect-only"], OPINFO_NAMES=names)
    total, said = cpu_seconds(pytest, OPINFO_NAMES=names)
    return sum(map(int, re.findall(r"samples=(\d+)", said))), start, total


def main() -> None:
    print(f"{len(OPS)} ops, load {os.getloadavg()[0]:.1f}, CPU time of every process")
    rates = []
    for name, run in (("kernelgate", the_suite), ("OpInfo", opinfo)):
        with tempfile.TemporaryDirectory() as folder:
            cases, start, total = run(Path(folder))
        rates.append((cases / (total - start), cases / total))
        print(
            f"{name}: {cases} cases in {total:.1f} s, {start:.1f} s of it starting: "
            f"{rates[-1][0]:.0f} a second"
        )
    net, gross = (ours / theirs for ours, theirs in zip(*rates, strict=True))
    print(f"ratio {net:.1f}, or {gross:.1f} with the start counted")


if __name__ == "__main__":
    main()
