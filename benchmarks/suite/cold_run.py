"""A cold run of the release's case ids, by that release and by this checkout."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from benchmarks.suite.metering import CONFORM, measure
from benchmarks.targets import Targets

_ROOT = Path(__file__).parents[2]


@click.command(help=__doc__)
@click.option("--release", default="f4de618", show_default=True, help="A commit of this checkout.")
@click.option("--backend", default="torch:cpu", show_default=True)
@click.option("--ops", help="Only these.")
def main(release: str, backend: str, ops: str | None) -> None:
    with Targets() as targets, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        archive = subprocess.check_output(
            ["git", "archive", release, "cli", "conformance"], cwd=_ROOT
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)

        def run(source: Path, *options: str) -> tuple[float, dict[str, str]]:
            report = folder / "report.json"
            options += ("--backend", backend, "--no-cache", "--expectations", "shipped")
            path = f"{source}/cli:{source}/conformance"
            cost = measure(*CONFORM, *options, "--json", str(report), PYTHONPATH=path)
            cases = json.loads(report.read_text())["cases"]
            click.echo(f"{len(cases):,} cases in {cost.wall:.1f} s, {cost.cpu:.1f} CPU-s")
            return cost.cpu, {case["id"]: case["status"] for case in cases}

        theirs, before = run(folder, *(["--ops", ops] if ops else []))
        (folder / "ids").write_text("\n".join(before))
        ours, after = run(_ROOT, "--cases-from", str(folder / "ids"))
        changed = Counter((was, after.get(name)) for name, was in before.items())
        changed = Counter({pair: count for pair, count in changed.items() if pair[0] != pair[1]})
        for (was, now), count in changed.items():
            click.echo(f"{count:,} were {was} and are {now}")
        targets.at_most("Cases with another status", changed.total(), 0)
        targets.at_least("The release's CPU time over this checkout's", theirs / ours, 1.5)


if __name__ == "__main__":
    main()
