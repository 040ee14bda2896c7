import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

import click

from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import log_format_option

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("--url", required=True, help="The service's address.")
@click.option(
    "--token-file", type=_FILE, required=True, help="Holds a token from `kernelgate token create`."
)
@click.option(
    "--name",
    default=lambda: os.uname().nodename,
    help="Unique among the token's workers.  [default: the host's name]",
)
@click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    help="For workspaces, mirrors and caches.  [default: ~/.kernelgate-worker/NAME]",
)
@click.option("--config", type=_FILE, help="A TOML file of cards, probes, secrets and wrappers.")
@click.option("--pool", "pools", multiple=True, help="Serve only this pool of the token's.")
@click.option("--ca-file", type=_FILE, help="Trust this certificate authority.")
@click.option("--allow-plaintext", is_flag=True, help="Allow http:// and redis:// beyond loopback.")
@log_format_option
@click.option("--quiet", is_flag=True, help="Log only warnings and errors.")
@click.option("--parent-pid", "parent", type=int, hidden=True)
def command(
    url: str,
    token_file: Path,
    name: str,
    home: Path | None,
    config: Path | None,
    pools: tuple[str, ...],
    ca_file: Path | None,
    allow_plaintext: bool,
    log_format: str,
    quiet: bool,
    parent: int | None,
) -> None:
    """Run a pool's jobs on this machine.

    SIGTERM hands running jobs back and exits. SIGUSR1 lets them finish first.
    """
    from kernelgate_cli import logs
    from kernelgate_workers.client import Client, check_url
    from kernelgate_workers.config import Config, load_config, read_token
    from kernelgate_workers.errors import WorkerError
    from kernelgate_workers.machine import Machine
    from kernelgate_workers.worker import Worker

    for each in (name, *pools):
        if not (0 < len(each) <= 100 and each.isprintable()) or "/" in each:
            raise CannotRun(f"{each!r} cannot be a name: use 1 to 100 characters, and no /")
    logs.configure(log_format, quiet)
    try:
        check_url(url, allow_plaintext)
        token = read_token(token_file)
        settings = load_config(config) if config else Config()
        machine = Machine(name, home or Path.home() / ".kernelgate-worker" / name, settings, token)
        worker = Worker(machine, Client(url, token, ca_file), pools, ca_file, allow_plaintext)
        _on_signals(worker.stop, signal.SIGTERM, signal.SIGINT)
        _on_signals(worker.drain, signal.SIGUSR1)
        if parent:
            threading.Thread(target=_stop_with, args=(parent,), daemon=True).start()
        worker.run()
    except WorkerError as error:
        raise CannotRun(str(error)) from None


def _on_signals(act: Callable[[], None], *numbers: signal.Signals) -> None:
    # On a thread, since the handler may have interrupted the holder of a lock that `act` needs.
    for number in numbers:
        signal.signal(number, lambda *_: threading.Thread(target=act, daemon=True).start())


def _stop_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
