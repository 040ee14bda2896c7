"""How much longer `kernelgate --help` takes than a bare Python start."""

import os
import statistics
import subprocess
import sys
import time

COMMANDS = {"python": ["-c", "pass"], "kernelgate --help": ["-m", "kernelgate_cli", "--help"]}
REPEATS = 21


def milliseconds(arguments: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - started) * 1000


def main() -> None:
    rounds = [list(map(milliseconds, COMMANDS.values())) for _ in range(REPEATS)]
    bare, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"load {os.getloadavg()[0]:.1f}; medians of {REPEATS} interleaved starts")
    print(f"python {bare:.0f} ms, kernelgate --help {ours:.0f} ms: {ours - bare:.0f} ms more")


if __name__ == "__main__":
    main()
