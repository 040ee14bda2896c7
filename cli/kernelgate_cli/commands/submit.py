import signal
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click
from click.core import ParameterSource

from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import home_option

if TYPE_CHECKING:
    import httpx


def _pairs(
    _context: click.Context, _option: click.Parameter, given: Iterable[str]
) -> dict[str, str]:
    pairs = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not equals or name in pairs:
            raise click.BadParameter(f"{name} is given twice" if equals else f"write {name}=VALUE")
        pairs[name] = value
    return pairs


_pairs_option = partial(click.option, multiple=True, metavar="NAME=VALUE", callback=_pairs)


@click.command()
@click.argument("repository", default=".")
@click.option("--ref", default="HEAD", show_default=True, help="A branch, tag or commit.")
@click.option("--job", "jobs", multiple=True, help="Only this job, group or pool, and its needs.")
@_pairs_option("--parameter", "-p", "parameters", help="One of the pipeline's parameters.")
@_pairs_option("--input", "inputs", help="Another ref or version for an upstream input.")
@click.option("--url", help="A service elsewhere.")
@click.option("--token-file", type=click.File(errors="replace"), help="A token for it.")
@home_option
def command(
    repository: str,
    ref: str,
    jobs: tuple[str, ...],
    parameters: dict[str, str],
    inputs: dict[str, str],
    url: str | None,
    token_file: IO[str] | None,
    home: Path,
) -> None:
    """Run a commit's pipeline and follow its logs.

    REPOSITORY is a git checkout or a configured owner/name. The run goes to the `kernelgate up`
    in --home; where none is running, a temporary service runs every job on this machine.

    Exits 0 if the run passed, 1 if it did not, and 2 if it could not start.
    """
    import httpx

    from kernelgate_cli.checkouts import commit_in
    from kernelgate_cli.following import Follower

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    checkout = None
    if Path(repository).is_dir():
        checkout, ref = commit_in(Path(repository), ref)
    token = token_file.read().strip() if token_file else None
    with _service(url, token, home, checkout, ref) as api:
        asked = {"ref": ref, "jobs": jobs, "parameters": parameters, "inputs": inputs}
        given = {key: value for key, value in asked.items() if value}  # An older service has fewer.
        run_id = _start(api, {"repository": str(checkout or repository), **given})
        try:
            state = Follower(api, run_id).follow()
        except KeyboardInterrupt:
            with suppress(httpx.HTTPError):
                api.post(f"runs/{run_id}/cancel")
            click.echo(f"Run {run_id} cancelled.")
            sys.exit(130)
    click.secho(f"Run {run_id} {state}.", fg="green" if state == "passed" else "red", bold=True)
    sys.exit(0 if state == "passed" else 1)


def _service(
    url: str | None, token: str | None, home: Path, checkout: Path | None, commit: str
) -> "AbstractContextManager[httpx.Client]":
    from kernelgate_cli import connecting

    if url and not token and not _home_was_named():
        raise CannotRun("--url needs --token-file, or the --home that holds the service's token")
    if url := url or connecting.running_url(home):
        return connecting.api_client(url, token or connecting.admin_token_in(home))
    if checkout is None or _home_was_named():
        raise CannotRun(f"no service is running in {home}; start `kernelgate up`, or give --url")
    click.echo("No service is running, so a temporary one runs every job here.", err=True)
    return connecting.temporary_service(checkout, commit)


def _home_was_named() -> bool:
    return click.get_current_context().get_parameter_source("home") != ParameterSource.DEFAULT


def _start(api: "httpx.Client", submission: dict[str, object]) -> int:
    import httpx

    try:
        answer = api.post("runs", json=submission, timeout=1800)  # A first fetch can be long.
        started = answer.json()
    except (httpx.HTTPError, ValueError) as error:
        raise CannotRun(f"no kernelgate answers at {api.base_url}: {error}") from None
    if answer.is_error:
        detail = started.get("detail")
        if isinstance(detail, list):
            detail = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in detail)
        raise CannotRun(str(detail))
    click.echo(f"Run {started['id']}: {started['url']}")
    return int(started["id"])
