"""What a command costs, with every process that it starts."""

import contextlib
import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import click
import psutil

CONFORM = ("-m", "kernelgate_cli", "conform")
#: So few cases that the run's cost is that of starting.
ALMOST_NOTHING = ("--ops", "signbit", "--dtypes", "float32", "--depth", "quick", "--no-cache")

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_SECONDS = 0.2


@dataclass
class Cost:
    wall: float
    cpu: float
    #: The largest sum of resident sizes that was seen. Shared pages count once for each process.
    peak_bytes: int
    output: str


def measure(*arguments: str, **environment: str) -> Cost:
    """Runs this interpreter. Status 1, which says that a case failed, is no error here."""
    if sys.platform != "linux":
        raise click.ClickException("this benchmark counts orphans' CPU time, which needs Linux")
    # Kernels run in a fork that nobody waits for, so its time counts only if we adopt it.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    cpu, started = _children_cpu(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            env={**os.environ, "OMP_NUM_THREADS": "1", **environment},
            stdout=log,
            stderr=log,
        )
        peak = _peak_until_exit(process)
        wall = time.perf_counter() - started
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        log.seek(0)
        output = log.read()
    if process.returncode not in (0, 1):
        raise click.ClickException(output[-2000:])
    return Cost(wall, _children_cpu() - cpu, peak, output)


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _peak_until_exit(process: subprocess.Popen[bytes]) -> int:
    peak = 0
    while process.returncode is None:
        with contextlib.suppress(psutil.Error):
            family = psutil.Process().children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in family))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SAMPLE_SECONDS)
    return peak
