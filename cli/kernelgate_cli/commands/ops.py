"""`kernelgate ops`: list the ops that the suite covers."""

import json

import click

from kernelgate_cli import suite_options as shared


@click.command()
@click.option("--json", "as_json", is_flag=True, help="With each op's kinds, dtypes and classes.")
def command(as_json: bool) -> None:
    """List the ops that the suite covers."""
    from kernelgate_conformance import catalog

    with shared.plain_errors():
        rows = [catalog.describe(op) for op in catalog.all_ops().values()]
    if as_json:
        click.echo(json.dumps(rows))
        return
    width = max(len(row["name"]) for row in rows)
    for row in rows:
        click.echo(f"{row['name']:{width}}  {row['family']:22}{', '.join(row['kinds'])}")
