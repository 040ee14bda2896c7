"""`kernelgate record`: keep the calls that a program makes."""

from pathlib import Path

import click

from kernelgate_cli import suite_options as shared
from kernelgate_cli.errors import CannotRun


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--output", required=True, type=shared.FILE, help="The recording to write.")
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND...")
def command(output: Path, program: tuple[str, ...]) -> None:
    """Record the calls that an unchanged Paddle or PyTorch program makes.

    `kernelgate conform --calls` then judges them on a device. The exit code is the program's, or
    2 if it succeeded and made no call.
    """
    from kernelgate_conformance.commands.record import record

    with shared.plain_errors():
        code, count = record(program, output)
    if not (count or code):
        raise CannotRun(
            "the program made no call of Paddle or PyTorch that could be seen; python -I and -E,"
            " containers and static graphs hide them"
        )
    click.echo(f"kernelgate: {count} distinct calls are in {output}", err=True)
    raise SystemExit(code)
