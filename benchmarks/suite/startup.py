"""How much longer `kernelgate --help` takes than a bare Python start. Exits 1 past 150 ms."""

import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

COMMANDS = {
    "python": [sys.executable, "-c", "pass"],
    "kernelgate --help": [str(Path(sys.executable).with_name("kernelgate")), "--help"],
}
REPEATS = 21
TARGET_MILLISECONDS = 150


def milliseconds(command: list[str]) -> tuple[float, float]:
    """Of wall time, and of processor time."""
    started, used = time.perf_counter(), _processor_seconds()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - started) * 1000, (_processor_seconds() - used) * 1000


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
    rounds = [list(map(milliseconds, COMMANDS.values())) for _ in range(REPEATS)]
    print(f"load {os.getloadavg()[0]:.1f}; medians of {REPEATS} interleaved starts")
    more = {}
    for index, clock in enumerate(("wall", "processor")):
        bare, ours = (statistics.median(each[n][index] for each in rounds) for n in (0, 1))
        more[clock] = ours - bare
        print(f"{clock}: python {bare:.0f} ms, kernelgate {ours:.0f} ms, {ours - bare:.0f} ms more")
    sys.exit(more["wall"] >= TARGET_MILLISECONDS)


if __name__ == "__main__":
    main()
