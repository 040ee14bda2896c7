"""Printing rows as a table, or as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import click

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def show(rows: Sequence[Mapping[str, object]], as_json: bool, when_empty: str) -> None:
    if as_json:
        click.echo(json.dumps(rows, indent=2, default=datetime.isoformat))
        return
    if not rows:
        click.echo(when_empty)
        return
    from rich.cells import cell_len, set_cell_size  # A Chinese character takes two columns.

    table = [[key.upper() for key in rows[0]], *([*map(_cell, row.values())] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for line in table:
        click.echo("  ".join(map(set_cell_size, line, widths)).rstrip())


def show_findings(findings: Iterable[Any], as_json: bool) -> int:
    """Each has a level, a subject and a text. Returns 1 if any is a problem."""
    rows = []
    for finding in findings:
        rows.append(vars(finding))
        if not as_json:  # As they come, since a check may take a while.
            level = click.style(finding.level.ljust(7), fg=_COLOURS[finding.level])
            text = finding.text.replace("\n", "\n" + " " * 9)
            click.echo(f"{level}  {finding.subject}: {text}")
    if as_json:
        show(rows, as_json, "")
    return int(any(row["level"] == "problem" for row in rows))


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M")
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    text = "-" if value is None else str(value)
    return "".join(letter if letter.isprintable() else " " for letter in text)
