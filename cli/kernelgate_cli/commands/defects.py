"""`kernelgate defects`: list what the suite has found in the frameworks' own CPU kernels."""

import shlex
import textwrap

import click

from kernelgate_cli import listing
from kernelgate_cli import suite_options as shared

_FRAMEWORKS = ("paddle", "torch", "jax", "mlx")


@click.command()
@click.argument("frameworks", nargs=-1, type=click.Choice(_FRAMEWORKS))
@click.option("--op", metavar="NAME", help="Only the defects of this op.")
@listing.json_option
def command(frameworks: tuple[str, ...], op: str | None, as_json: bool) -> None:
    """List the known defects of the frameworks' CPU kernels.

    These are the entries that `--expectations shipped` excuses. Each comes with a command that
    shows it. The descriptions are model-written, and a cause that one names is inferred.
    """
    from kernelgate_conformance import catalog
    from kernelgate_conformance.expectations.read import expectation_files, read_entries

    if op and op not in catalog.all_ops():
        raise click.BadParameter(f"no op is named {op}; see `kernelgate ops`", param_hint="--op")
    rows = []
    for framework in frameworks or _FRAMEWORKS:
        with shared.plain_errors():
            entries = read_entries(expectation_files("shipped", framework))
        for entry in entries:
            if op and entry.op and op not in entry.op:
                continue
            chosen = {"ops": (op,) if op else entry.op, "dtypes": entry.dtype, "kinds": entry.kind}
            options = [f"--{name} {','.join(values)}" for name, values in chosen.items() if values]
            if entry.is_about_calls:
                options = ["--calls", shlex.quote(str(entry.path.with_suffix(".jsonl")))]
            line = " ".join([f"kernelgate conform --backend {framework}:cpu", *options])
            about = {"reason": entry.reason, "sometimes": entry.sometimes, "command": line}
            rows.append({"framework": framework, **chosen, **about})
    if as_json:
        listing.show(rows, as_json, "")
        return
    for row in rows:
        rare = " It shows only on some seeds or processors." if row["sometimes"] else ""
        click.echo(textwrap.fill(f"{row['framework']}: {row['reason']}{rare}", 100))
        click.echo(f"    {row['command']}")
    click.echo(f"Known defects: {len(rows)}")
