"""What it costs to record which kernels ran, and to recover from a crash on a custom device.

Exits 1 if the evidence adds more than 15% to a run, or a crash costs more than a fifth of the
time that importing Paddle takes.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.suite.metering import measure
from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.device.messages import Request, Tensor
from kernelgate_conformance.expectations.read import read_entries, shipped_files
from kernelgate_conformance.running import runner
from kernelgate_conformance.running.unit_runner import Plan
from kernelgate_conformance.selection import Selection
from kernelgate_conformance.session import Session

_PLUGIN = Path(__file__).parents[2] / "examples" / "vendor_plugin"
_MOST_OVERHEAD, _MOST_CRASH_SHARE = 0.15, 0.2
_CRASHES = 20
#: A quarter of the standard run.
_SHARD = (1, 4)


def run_once(backend: str, traced: bool) -> None:
    found = replace(find_backend(backend), traced=traced)
    selection = Selection(kinds=("forward", "gradient"), shard=_SHARD)
    entries = read_entries(shipped_files(found.framework))
    report = runner.run(Plan(found, selection, entries, shrinks=False), jobs=1).report
    assert (report.kernels is not None) == traced


def overhead(backend: str, rounds: int) -> float:
    """Of processor time, in runs that take turns."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(rounds):
        for traced, taken in seconds.items():
            program = f"from {__spec__.name} import run_once; run_once({backend!r}, {traced})"
            taken.append(measure("-c", program).cpu)
    without, with_evidence = (statistics.median(each) for each in seconds.values())
    share = with_evidence / without - 1
    click.echo(f"{backend}: {without:.1f} CPU-s, {with_evidence:.1f} with evidence: {share:+.1%}")
    return share


def crash_share(rounds: int) -> float:
    """From sending a call that segfaults to the answer of the next."""
    crash = Request("abs", [0], target="ctypes.string_at")
    sound = Request("abs", [Tensor(np.ones(4, np.float32), "float32")])
    crashes, imports = [], []
    with Session(find_backend("paddle:example")) as session:
        list(session.run([sound]))
        for _ in range(rounds):
            started = time.perf_counter()
            subprocess.run([sys.executable, "-c", "import paddle"], capture_output=True, check=True)
            imports.append(time.perf_counter() - started)
            for _ in range(_CRASHES):
                started = time.perf_counter()
                statuses = [each.status for each in session.run([crash, sound])]
                crashes.append(time.perf_counter() - started)
                assert statuses == ["crashed", "ok"], statuses
    cost, importing = statistics.mean(crashes), statistics.median(imports)
    click.echo(f"a crash: {cost:.3f} s, {cost / importing:.1%} of importing ({importing:.2f} s)")
    return cost / importing


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(rounds: int) -> None:
    shares = [overhead(backend, rounds) for backend in ("paddle:cpu", "torch:cpu")]
    with tempfile.TemporaryDirectory() as build:
        words = [f"PYTHON={sys.executable}", f"BUILD={build}", "MORE=more/*.cc"]
        subprocess.run(["make", "-s", "-C", _PLUGIN, *words], check=True)
        os.environ["CUSTOM_DEVICE_ROOT"] = build
        shares.append(overhead("paddle:example", rounds))
        crash = crash_share(rounds)
    sys.exit(max(shares) > _MOST_OVERHEAD or crash > _MOST_CRASH_SHARE)


if __name__ == "__main__":
    main()
