"""Every comparison with a target, one after another: `make bench [ARGS="NAME ..."]`."""

import subprocess
import sys
import time
from pathlib import Path

import click

_ROOT = Path(__file__).parents[1]
_BUILDBOT = _ROOT / ".tools" / "buildbot"
_COMMANDS = {
    "startup": ["benchmarks.suite.startup"],
    "buildbot": ["benchmarks.gate.buildbot_race", "--buildbot", str(_BUILDBOT / "bin")],
    "queueing": ["benchmarks.gate.buildbot_race.queueing", "--buildbot", str(_BUILDBOT / "bin")],
    "checkout": ["benchmarks.gate.checkout"],
    "isolation": ["benchmarks.gate.isolation"],
    "references": ["benchmarks.gate.references"],
    "cold-run": ["benchmarks.suite.cold_run"],
    "heartbeats": ["benchmarks.gate.scale.heartbeats"],
    "webhooks": ["benchmarks.gate.webhooks"],
    "rerun": ["benchmarks.gate.rerun"],
    "reported-bugs": ["benchmarks.suite.reported_bugs"],
    "mutations": ["benchmarks.suite.mutations"],
    "by-dtype": ["benchmarks.suite.mutations.by_dtype"],
    "without-specs": ["benchmarks.suite.mutations.without_specs"],
    "models": ["benchmarks.suite.models"],
    "case-rate": ["benchmarks.suite.case_rate"],
    "suite-speed": ["benchmarks.suite.suite_speed"],
    "evidence": ["benchmarks.suite.evidence"],
    "scale": ["benchmarks.gate.scale"],
}


def _install_buildbot() -> None:
    """Apart, since it pins libraries that kernelgate uses too."""
    if not (_BUILDBOT / "bin" / "buildbot-worker").exists():
        wanted = [f"{name}==4.3.0" for name in ("buildbot", "buildbot-www", "buildbot-worker")]
        subprocess.run([sys.executable, "-m", "venv", _BUILDBOT], check=True)
        subprocess.run([_BUILDBOT / "bin" / "pip", "install", "--quiet", *wanted], check=True)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(_COMMANDS)))
def main(names: tuple[str, ...]) -> None:
    failed = []
    for name in names or _COMMANDS:
        click.echo(f"\n== {name}")
        if name in ("buildbot", "queueing"):
            _install_buildbot()
        started = time.monotonic()
        if subprocess.run([sys.executable, "-m", *_COMMANDS[name]], cwd=_ROOT).returncode:
            failed.append(name)
        click.echo(f"({time.monotonic() - started:.0f} s)")
    if failed:
        raise click.ClickException(f"these failed: {', '.join(failed)}")


main()
