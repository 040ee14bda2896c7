"""python -m benchmarks.gate.fault_run [--short] [--seed N] [--keep FOLDER]"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "examples"))  # For the GitHub stand-in.

from benchmarks.gate.fault_run import trial

parser = argparse.ArgumentParser(prog="python -m benchmarks.gate.fault_run")
parser.add_argument("--short", action="store_true", help="42 jobs instead of 1,000")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--keep", type=Path, help="a new folder in which to leave every process's log")
options = parser.parse_args()

with tempfile.TemporaryDirectory(prefix="fault-run-") as scratch:
    folder = (options.keep or Path(scratch, "run")).resolve()
    folder.mkdir(parents=True)
    problems = trial.run(folder, trial.SHORT if options.short else trial.FULL, options.seed)
print(*problems, f"{len(problems)} violations", sep="\n")
sys.exit(bool(problems))
