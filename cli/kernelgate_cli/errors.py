"""How a command says that it could not do its work."""

import click


class CannotRun(click.ClickException):
    """Exits 2, which keeps 1 for "it ran, and the answer is no"."""

    exit_code = 2
