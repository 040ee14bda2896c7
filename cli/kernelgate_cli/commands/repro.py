"""`kernelgate repro`: print a standalone script for one case."""

from typing import Any

import click

from kernelgate_cli import suite_options as shared


@click.command()
@shared.backend
@shared.python
@shared.variant
@shared.profile
@click.option("--run", is_flag=True, help="Run the script: exit 1 while the defect is there.")
@click.option("--failure", metavar="KIND", help="Show only this kind of failure, such as special.")
@click.option("--max-ulps", type=click.FloatRange(0), help="Pass over errors up to this size.")
@click.option(
    "--max-wrong", type=click.IntRange(0), default=0, help="Pass over this many wrong elements."
)
@click.argument("case_id")
def command(
    backend: str,
    python: str | None,
    variant: str | None,
    profile: str | None,
    run: bool,
    case_id: str,
    **focus: Any,
) -> None:
    """Print a script for one case that needs only NumPy and the framework.

    The script exits non-zero while the defect is there, and 0 once it is fixed.
    """
    from kernelgate_conformance.backends import find_backend
    from kernelgate_conformance.catalog import find_case
    from kernelgate_conformance.commands.repro import Focus, run_script, write_script
    from kernelgate_conformance.session import Session

    with shared.plain_errors():
        case, found = find_case(case_id), find_backend(backend, python, variant)
        with Session(found) as session:
            script = write_script(case, session, profile, Focus(**focus))
        if run:
            raise SystemExit(int(run_script(script, found)))
        click.echo(script, nl=False)
