"""`kernelgate bench`: time ops on a device."""

from pathlib import Path

import click

from kernelgate_cli import suite_options as shared


@click.command()
@shared.backend
@shared.python
@shared.ops
@click.option(
    "--dtypes",
    multiple=True,
    metavar="A,B",
    help="Such as float16.  [default: float32, else int32]",
)
@shared.variant
@click.option(
    "--rounds",
    type=click.IntRange(2, 1000),
    default=7,
    show_default=True,
    help="Samples of each op, in each of three processes.",
)
@click.option(
    "--json",
    "json_file",
    type=shared.FILE,
    help="Write the samples, for `kernelgate compare`.",
)
def command(
    backend: str,
    python: str | None,
    ops: tuple[str, ...],
    dtypes: tuple[str, ...],
    variant: str | None,
    rounds: int,
    json_file: Path | None,
) -> None:
    """Time ops on a device."""
    from kernelgate_conformance.backends import find_backend
    from kernelgate_conformance.commands.bench import bench, summary
    from kernelgate_conformance.selection import split_names

    with shared.plain_errors():
        if json_file:
            json_file.parent.mkdir(parents=True, exist_ok=True)
        device = find_backend(backend, python, variant)
        timings = bench(device, split_names(ops), split_names(dtypes), rounds)
        click.echo(summary(timings))
        if json_file:
            timings.write(json_file)
