"""`kernelgate check-device`: a vendor's first five minutes."""

import sys

import click

from kernelgate_cli import suite_options as shared
from kernelgate_cli.listing import json_option, show_findings


@click.command()
@shared.backend
@shared.python
@shared.variant
@json_option
def command(backend: str, python: str | None, variant: str | None, as_json: bool) -> None:
    """Check that a device is ready for the suite, and say what to do if it is not.

    It opens the device, sends each dtype there and back, and tries views, synchronisation and the
    detection of fallback. Exits 1 if it finds a problem. Put its output in a bug report.
    """
    from kernelgate_conformance.backends import find_backend
    from kernelgate_conformance.commands.check_device import examine

    with shared.plain_errors():
        sys.exit(show_findings(examine(find_backend(backend, python, variant)), as_json))
