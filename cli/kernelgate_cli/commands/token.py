from pathlib import Path

import click

from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import home_option, operator, service_at
from kernelgate_cli.listing import json_option, show


@click.group()
def command() -> None:
    """Create, list and revoke workers' tokens."""


@command.command()
@click.option("--pool", "pools", multiple=True, required=True, help="A pool that it opens.")
@click.option("--name", help="A reminder of who holds it.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write it here. A live token for the same pools that is already there is kept.",
)
@home_option
def create(pools: tuple[str, ...], name: str | None, output: Path | None, home: Path) -> None:
    """Print a new token. It cannot be shown again."""
    from kernelgate_service.core import secret_files
    from kernelgate_service.core.audit import record
    from kernelgate_service.runs.fleet.pools import create_token, find_token

    with service_at(home) as service, service.database.write() as session:
        try:
            old = (
                find_token(session, output.read_text().strip())
                if output and output.exists()
                else None
            )
            if old and set(old.pools) == set(pools):
                click.echo(f"{output} already holds token {old.id}.", err=True)
                return
            token, secret = create_token(session, name or ", ".join(pools), pools)
            record(session, operator(), "create token", f"token {token.id}", ", ".join(pools))
            if output:
                secret_files.write(output, secret)
        except (OSError, UnicodeDecodeError) as error:
            raise CannotRun(f"cannot use {output}: {error}") from None
    click.echo(f"Created token {token.id} for {', '.join(token.pools)}.", err=True)
    if not output:
        click.echo(secret)


@command.command()
@click.argument("token_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
@home_option
def revoke(token_id: int, home: Path) -> None:
    """Shut a token out at once. Its running jobs are retried elsewhere."""
    from kernelgate_service.core.audit import record
    from kernelgate_service.runs.fleet.pools import revoke_token

    with service_at(home) as service, service.database.write() as session:
        token = revoke_token(session, token_id)
        record(session, operator(), "revoke token", f"token {token.id}", token.name)
    click.echo(f"Revoked token {token.id} ({token.name}).")


@command.command("list")
@home_option
@json_option
def list_tokens(home: Path, as_json: bool) -> None:
    """List tokens, without their secrets."""
    from sqlalchemy import select

    from kernelgate_service.runs.fleet.tables import Token

    shown = select(Token.id, Token.name, Token.pools, Token.created_at, Token.revoked_at)
    with service_at(home) as service, service.database.read() as session:
        rows = [row._asdict() for row in session.execute(shown.order_by(Token.id))]
    show(rows, as_json, "No tokens yet: `kernelgate token create --pool NAME` makes one.")
