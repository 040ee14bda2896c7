"""`kernelgate repro`: a standalone script for one case, here or as a job of a service ran it."""

import signal
from contextlib import ExitStack, closing
from typing import IO, Any

import click

from kernelgate_cli import suite_options as shared


@click.command()
@click.option("--backend", metavar="FRAMEWORK:DEVICE", help="Such as paddle:cpu.")
@shared.python
@shared.calls
@shared.variant
@shared.profile
@click.option("--run", is_flag=True, help="Run the script: exit 1 while the defect is there.")
@click.option("--failure", metavar="KIND", help="Show only this kind of failure, such as special.")
@click.option("--max-ulps", type=click.FloatRange(0), help="Pass over errors up to this size.")
@click.option(
    "--max-wrong", type=click.IntRange(0), default=0, help="Pass over this many wrong elements."
)
@click.option("--job", metavar="URL", help="Use this job's commit, variables, set-up and build.")
@click.option("--working-tree", is_flag=True, help="With --job: build your files, not its commit.")
@click.option("--token-file", type=click.File(errors="replace"), help="For a private job.")
@click.argument("case_id", required=False)
def command(
    case_id: str | None,
    run: bool,
    job: str | None,
    working_tree: bool,
    token_file: IO[str] | None,
    **options: Any,
) -> None:
    """Print a script for one case that needs only NumPy and the framework.

    The script exits non-zero while the defect is there, and 0 once it is fixed.

    With --job, the job's commit is built first in a temporary folder, which runs that commit's
    code on this machine. CASE_ID may then be any test of the job; without one, the whole job runs.
    """
    with shared.plain_errors():
        if job:
            from kernelgate_cli.reproducing.remote import remote_job
            from kernelgate_cli.reproducing.running import reproduce

            signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its folder goes.
            with remote_job(job, token_file.read().strip() if token_file else None) as remote:
                raise SystemExit(
                    reproduce(remote, case_id, options, run=run, working_tree=working_tree)
                )
        if working_tree or token_file:
            raise click.UsageError("--working-tree and --token-file go with --job.")
        if not (case_id and options["backend"]):
            raise click.UsageError("Give --backend and a CASE_ID, or --job.")
        _here(case_id, run, **options)


def _here(
    case_id: str,
    run: bool,
    backend: str,
    python: str | None,
    variant: str | None,
    profile: str | None,
    calls: str | None,
    **focus: Any,
) -> None:
    from kernelgate_conformance.backends import find_backend
    from kernelgate_conformance.catalog import find_case
    from kernelgate_conformance.commands.conform import calls_of
    from kernelgate_conformance.commands.repro import Focus, run_script, write_script
    from kernelgate_conformance.session import Session

    case, found = None if calls else find_case(case_id), find_backend(backend, python, variant)
    with Session(found) as session, ExitStack() as stack:
        if case is None:
            given = calls_of(calls or "", found, session.timeout, session)
            case = stack.enter_context(closing(given)).find_case(case_id)
        script = write_script(case, session, profile, Focus(**focus))
    if run:
        raise SystemExit(int(run_script(script, found)))
    click.echo(script, nl=False)
