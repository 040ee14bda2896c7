"""What the terminal shows."""

import textwrap

import click


class WentOtherwise(Exception):
    pass


def step(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def say(text: str, colour: str | None = None) -> None:
    click.secho(textwrap.indent(text, "  "), fg=colour)


def quote(text: str, lines: int = 24) -> None:
    shown = [line for line in text.splitlines() if line.strip()]
    more = ["..."] if len(shown) > lines else []
    say(textwrap.indent("\n".join(shown[:lines] + more), "| "))


def expect(holds: object, what: str) -> None:
    if not holds:
        raise WentOtherwise(f"expected {what}")
