"""Writes docs/reference/cli.md from the commands themselves: python -m tools.cli_reference"""

import inspect
from pathlib import Path

import click

from kernelgate_cli.main import main

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "cli.md"
_HEADING = """\
# The command line

<!-- Written by `python -m tools.cli_reference`. Edit the commands' help instead. -->

Every command exits 2 if it could not run, and names the cause. Exit 1 means that it ran and the
answer is no. `kernelgate --version` prints the version, and `-h` the help of any command.
[Installing](../guides/install.md#the-shell) covers completion and colour.

| Command | Does |
|---|---|
"""


def commands(group=main, path="kernelgate"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def _row(option, context):
    flags = option.get_help_record(context)[0].replace("|", "\\|")
    flags = flags.replace("INTEGER RANGE", "N").replace("FLOAT RANGE", "X")
    meaning, _, in_words = (option.help or "").partition("[default: ")
    default = in_words.removesuffix("]")
    if option.required:
        default = "required"
    elif isinstance(option.default, str | int | float | Path) and not option.is_flag:
        default = f"`{option.default}`"
    meaning += " May be repeated." * option.multiple
    meaning += f" Also `{option.envvar}`." * bool(option.envvar)
    return f"| `{flags}` | {default} | {' '.join(meaning.split())} |"


def _section(path, command):
    context = click.Context(command)
    arguments = " ".join(command.collect_usage_pieces(context)[1:])
    shown = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
    rows = ["| Option | Default | Meaning |", "|---|---|---|", *(_row(p, context) for p in shown)]
    table = "\n".join(rows) if shown else ""
    usage = f"`{path} {arguments}`" if arguments else ""
    parts = [f"## {path.partition(' ')[2]}", usage, inspect.cleandoc(command.help), table]
    return "\n\n".join(filter(None, parts))


def page():
    index, sections = [], []
    for path, command in commands():
        name = path.partition(" ")[2]
        index.append(f"| [{name}](#{name.replace(' ', '-')}) | {command.get_short_help_str(200)} |")
        sections.append(_section(path, command))
    return _HEADING + "\n\n".join(["\n".join(index), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
