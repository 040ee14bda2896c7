"""Records four real models' training steps, and judges their calls on the CPU.

Exits 1 if a model is not clean, if a recorded step takes over twice as long as a plain one, or if
judging takes longer than the standard forward run or more than 4 GiB.
"""

import functools
import importlib.util
import re
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.suite import model_programs
from benchmarks.suite.metering import CONFORM, measure
from kernelgate_conformance.report import Report

_BACKENDS = {"resnet": "paddle", "transformer": "paddle", "distilgpt2": "torch", "vit": "torch"}
_MOST_SLOWDOWN, _MOST_BYTES = 2, 4 << 30
_STEPS = "5"


def _step_seconds(*arguments: str) -> float:
    found = re.search(r"^step: (.+)", output := measure(*arguments).output, re.MULTILINE)
    if not found:
        raise click.ClickException(output[-2000:])
    return float(found[1])


@functools.cache
def _standard_seconds(backend: str) -> float:
    return measure(*CONFORM, "--backend", backend, "--expectations", "shipped", "--no-cache").cpu


def _meets_targets(name: str, folder: Path) -> bool:
    program, calls = (model_programs.__file__, name, _STEPS), str(folder / f"{name}.jsonl")
    plain = _step_seconds(*program)
    recording = ("-m", "kernelgate_cli", "record", "--output", calls, "--", sys.executable)
    slowdown = _step_seconds(*recording, *program) / plain
    backend, result = f"{_BACKENDS[name]}:cpu", folder / "report.json"
    cost = measure(*CONFORM, "--backend", backend, "--calls", calls, "--json", str(result))
    report, standard = Report.read(result), _standard_seconds(backend)
    click.echo(
        f"{name}: {len(report.calls or ())} distinct calls, {report.counts}\n"
        f"  a recorded step takes {slowdown:.2f} times a plain one's {plain:.2f} CPU-s\n"
        f"  judging takes {cost.cpu:.0f} CPU-s, {cost.cpu / standard:.2f} of the standard run's,"
        f" and {cost.peak_bytes / 2**30:.1f} GiB"
    )
    quick = slowdown <= _MOST_SLOWDOWN and cost.cpu <= standard
    return quick and cost.peak_bytes < _MOST_BYTES and not report.unexpected


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(_BACKENDS)))
def main(names: tuple[str, ...]) -> None:
    names = names or tuple(_BACKENDS)
    if "torch" in map(_BACKENDS.get, names) and not importlib.util.find_spec("transformers"):
        raise click.ClickException("distilgpt2 and vit need `pip install transformers`")
    with tempfile.TemporaryDirectory() as folder:
        met = [_meets_targets(name, Path(folder)) for name in names]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
