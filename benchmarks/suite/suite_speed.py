"""The suite's wall time, memory and overhead, each beside its target."""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import click

from benchmarks.suite.metering import ALMOST_NOTHING, CONFORM, Cost, measure
from kernelgate_conformance.expectations.read import SHIPPED

_REPEATS = 3
_RELEASE = "f4de618"
_ROOT = Path(__file__).parents[2]


def _whole_run(backend: str, folder: Path, *options: str, **environment: str) -> Cost:
    """With an empty cache, as a user's first run has."""
    cost = measure(
        *CONFORM,
        *("--backend", backend, "--expectations", "shipped", *options),
        KERNELGATE_CACHE=str(folder / "cache"),
        **environment,
    )
    click.echo(cost.output.splitlines()[-1])
    return cost


def one_op(_folder: Path) -> None:
    add = (*CONFORM, "--backend", "torch:cpu", "--ops", "add", "--no-cache")
    # Leaving at once keeps the interpreter's slow exit out of the framework's time.
    importing = ("-c", "import os, torch; os._exit(0)")
    rounds = [(measure(*importing).wall, measure(*add).wall) for _ in range(_REPEATS)]
    bare, ours = map(statistics.median, zip(*rounds, strict=True))
    click.echo(
        f"--ops add: {ours:.1f} s, import torch {bare:.1f} s: {ours - bare:.1f} s more"
        f" (target 2 s), ratio {ours / bare:.2f}"
    )


def standard(folder: Path) -> None:
    cold = _whole_run("torch:cpu", folder)
    kept = sum(path.stat().st_size for path in (folder / "cache").iterdir())
    click.echo(
        f"standard run: {cold.wall:.0f} s, {cold.cpu:.0f} CPU-s,"
        f" {cold.peak_bytes / 2**30:.2f} GiB in all its processes (target 3);"
        f" it left {kept / 2**30:.2f} GiB of cache"
    )
    _overhead(folder)


def beside_release(folder: Path) -> None:
    """The standard forward run, then that of the release, from this repository's history."""
    packages = ("cli", "conformance")
    archive = subprocess.check_output(["git", "archive", _RELEASE, *packages], cwd=_ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    ours, theirs = (
        _whole_run(
            "torch:cpu", folder / name, PYTHONPATH=os.pathsep.join(str(root / x) for x in packages)
        )
        for name, root in (("ours", _ROOT), ("theirs", folder))
    )
    click.echo(
        f"beside the release: {ours.wall:.0f} s to {theirs.wall:.0f},"
        f" ratio {ours.wall / theirs.wall:.2f} (target 1.5);"
        f" {ours.cpu:.0f} CPU-s to {theirs.cpu:.0f}, ratio {ours.cpu / theirs.cpu:.2f};"
        f" {ours.peak_bytes / 2**30:.2f} GiB (target 3) to {theirs.peak_bytes / 2**30:.2f}"
    )


def _overhead(folder: Path) -> None:
    """Runs again, warm, through a plugin that times the kernels."""
    plugin = folder / "timed-1.dist-info"
    plugin.mkdir()
    (plugin / "METADATA").write_text("Name: timed\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text(
        "[kernelgate.backends]\ntimed = benchmarks.suite.timed_torch:Backend\n"
    )
    environment = {
        "PYTHONPATH": os.pathsep.join([str(folder), str(_ROOT)]),
        "KERNELGATE_CACHE": str(folder / "cache"),
        "TIMED_TORCH_FILE": str(folder / "seconds.json"),
    }
    known = str(SHIPPED / "torch.yml")  # as in the first run, which shrinks no known failure
    timed = (*CONFORM, "--backend", "timed:cpu", "--jobs", "1", "--expectations", known)
    start = measure(*timed, *ALMOST_NOTHING, **environment).cpu
    warm = measure(*timed, **environment).cpu - start
    seconds = json.loads((folder / "seconds.json").read_text())
    kernels, copies, device = (seconds[name] for name in ("kernels", "copies", "device"))
    click.echo(
        f"warm run, after starting: {warm - kernels:.1f} CPU-s of overhead,"
        f" {kernels:.1f} in kernels, ratio {(warm - kernels) / kernels:.1f} (target 3)\n"
        f"  of the overhead: {copies:.1f} copying tensors in and out,"
        f" {device - kernels - copies:.1f} else on the device, {warm - device:.1f} on the host"
    )


def every_kind(folder: Path) -> None:
    cost = _whole_run("paddle:cpu", folder, "--kinds", "all", "--no-cache")
    click.echo(
        f"all kinds on paddle:cpu: {cost.wall:.0f} s (target 300), {cost.cpu:.0f} CPU-s,"
        f" {cost.peak_bytes / 2**30:.2f} GiB"
    )


_PARTS = {"add": one_op, "standard": standard, "release": beside_release, "kinds": every_kind}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
def main(parts: tuple[str, ...]) -> None:
    click.echo(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
    for name in parts or _PARTS:
        with tempfile.TemporaryDirectory() as folder:
            _PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
