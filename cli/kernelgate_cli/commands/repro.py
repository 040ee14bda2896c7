"""`kernelgate repro`: print a standalone script for one case."""

import click

from kernelgate_cli import suite_options as shared


@click.command()
@shared.backend
@shared.python
@shared.variant
@shared.profile
@click.argument("case_id")
def command(
    backend: str, python: str | None, variant: str | None, profile: str | None, case_id: str
) -> None:
    """Print a script for one case that needs only NumPy and the framework.

    The script exits non-zero while the defect is there, and 0 once it is fixed.
    """
    from kernelgate_conformance.backends import find_backend
    from kernelgate_conformance.catalog import find_case
    from kernelgate_conformance.commands.repro import write_script
    from kernelgate_conformance.session import Session

    with shared.plain_errors(), Session(find_backend(backend, python, variant)) as session:
        click.echo(write_script(find_case(case_id), session, profile), nl=False)
