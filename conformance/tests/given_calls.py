"""Runs the command line on files of calls."""

import json
import subprocess
import sys
from pathlib import Path

from conformance.tests.toy_runs import ALL


def tensor(*shape, dtype="float32", **more):
    known = {} if more.keys() & {"range", "values", "true"} else {"range": [0.1, 2]}
    return {"tensor": {"shape": shape, "dtype": dtype, **known, **more}}


def write_calls(*calls):
    """Each is a function's name and its arguments."""
    lines = [{"kernelgate_calls": 1}, *({"function": name, "args": args} for name, *args in calls)]
    Path("calls.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def judge(conform, *options, backend="faulty:cpu", calls="calls.jsonl", fault=""):
    everything = ("--ops", ALL, "--dtypes", ALL, "--jobs", "1")
    return conform("--backend", backend, "--calls", calls, *everything, *options, fault=fault)


def kernelgate(*words, **settings):
    command = [sys.executable, "-m", "kernelgate_cli", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False, **settings)


def record(program, python=sys.executable):
    """The finished process, and the recording's calls."""
    Path("train.py").write_text(program)
    done = kernelgate("record", "--output", "calls.jsonl", "--", python, "train.py")
    return done, [*map(json.loads, Path("calls.jsonl").read_text().splitlines()[1:])]
