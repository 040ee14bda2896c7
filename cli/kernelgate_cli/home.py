"""What the commands that work on a service's home have in common."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelgate_cli.errors import CannotRun

if TYPE_CHECKING:
    from kernelgate_service.context import Service

DEFAULT_HOME = Path("~/.kernelgate")
URL_FILE = "url"  # Written by `up` while it runs.

home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    default=DEFAULT_HOME,
    envvar="KERNELGATE_HOME",
    show_default=True,
    show_envvar=True,
    callback=lambda _context, _option, path: path.expanduser(),
    help="The service's folder, with its kernelgate.toml.",
)
host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to bind."
)
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port to bind; 0 takes any free one.",
)
log_format_option = click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    envvar="KERNELGATE_LOG_FORMAT",
    show_default=True,
    help="Lines for a person, or one JSON object a line.",
)


@contextmanager
def plain_errors() -> Iterator[None]:
    from kernelgate_service.core.errors import SetupError

    try:
        yield
    except SetupError as error:
        raise CannotRun(str(error)) from None


@contextmanager
def service_at(home: Path) -> "Iterator[Service]":
    """For an operator's command. An embedded database is migrated; a shared one never unasked."""
    from kernelgate_service.operations.configuration import load_settings
    from kernelgate_service.operations.hosting.opening import opened

    with plain_errors():
        settings = load_settings(home)
        with opened(home, migrate=settings.database.url is None, settings=settings) as service:
            yield service


def operator() -> str:
    """Who is typing, for the audit log."""
    try:
        return f"{getpass.getuser()} (shell)"
    except (KeyError, OSError):
        return "operator (shell)"
