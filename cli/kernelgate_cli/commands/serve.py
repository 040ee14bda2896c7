from pathlib import Path

import click

from kernelgate_cli.home import (
    home_option,
    host_option,
    log_format_option,
    plain_errors,
    port_option,
)

_FILE = click.Path(exists=True, dir_okay=False)


@click.command()
@home_option
@host_option
@port_option
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate chain.")
@click.option("--tls-key", type=_FILE, help="Its key, unless the certificate's file holds it.")
@log_format_option
def command(
    home: Path, host: str, port: int, tls_cert: str | None, tls_key: str | None, log_format: str
) -> None:
    """Serve HTTP only. Run any number, beside `scheduler`."""
    from kernelgate_cli import logs
    from kernelgate_cli.embedded import whole_app
    from kernelgate_service.background_tasks import server_tasks
    from kernelgate_service.core import background
    from kernelgate_service.operations.hosting import server
    from kernelgate_service.operations.hosting.opening import opened

    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert.")
    tls = (tls_cert, tls_key or tls_cert) if tls_cert else None
    logs.configure(log_format)
    stop = server.stop_signal()
    with plain_errors(), server.bind(host, port) as listener:
        url = server.outside_url(listener, "https" if tls else "http")
        with (
            opened(home, migrate=False, bound_url=url) as service,
            server.serving(whole_app(service), listener, tls),
            background.running(service.database, server_tasks(service)),
        ):
            click.echo(f"kernelgate is serving at {url}")
            stop.wait()
