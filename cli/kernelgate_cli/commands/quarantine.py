from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import home_option, operator, service_at
from kernelgate_cli.listing import json_option, show

if TYPE_CHECKING:
    from kernelgate_service.context import Service


@click.group()
def command() -> None:
    """List flaky tests, and put them in quarantine or release them."""


@command.command()
@click.argument("repository")
@click.argument("test")
@click.option("--reason", required=True, help="Goes into the tracking issue.")
@click.option("--pool", help="Only on this pool.")
@click.option("--owner", help="A GitHub login or org/team.")
@click.option("--disable", is_flag=True, help="Do not run it at all, as when it hangs a card.")
@home_option
def add(
    repository: str,
    test: str,
    reason: str,
    pool: str | None,
    owner: str | None,
    disable: bool,
    home: Path,
) -> None:
    """Keep a test's flakes from blocking."""
    from kernelgate_service.verdicts.flaky.quarantine import add_by_hand

    with _changing(home, repository) as (service, repository), service.database.write() as session:
        held = add_by_hand(
            session,
            service.settings.verdicts.quarantine,
            repository,
            test,
            reason=reason,
            by=operator(),
            pool=pool,
            owner=owner,
            disabled=disable,
            private_pools=None,
        )
    click.echo(f"{held.name} is {'disabled' if disable else 'in quarantine'}.")


@command.command()
@click.argument("repository")
@click.argument("test")
@home_option
def release(repository: str, test: str, home: Path) -> None:
    """Release a test from quarantine."""
    from kernelgate_service.verdicts.flaky.quarantine import active, release_by_hand

    with _changing(home, repository) as (service, repository), service.database.write() as session:
        name = release_by_hand(session, active(session, repository), test, operator())
    click.echo(f"{name} is out of quarantine.")


@command.command("list")
@home_option
@json_option
def list_held(home: Path, as_json: bool) -> None:
    """List the tests in quarantine."""
    from kernelgate_service.web.access.rights import Rights
    from kernelgate_service.web.api.flaky import FlakyFilter, list_quarantines

    with service_at(home) as service, service.database.read() as session:
        held = list_quarantines(session, Rights(administrator=True), FlakyFilter())
    show([each.model_dump() for each in held], as_json, "No test is in quarantine.")


@command.command()
@home_option
@json_option
def flaky(home: Path, as_json: bool) -> None:
    """List the hundred flaky tests that cost the most."""
    from kernelgate_service.web.access.rights import Rights
    from kernelgate_service.web.api.flaky import flaky_tests

    with service_at(home) as service, service.database.read() as session:
        tests = flaky_tests(session, Rights(administrator=True))
    rows = [
        test.model_dump()
        if as_json
        else {
            "repository": test.repository,
            "pool": test.pool,
            "test": test.name,
            "flakes": f"{test.flakes} of {test.runs}",
            "rate": f"{test.rate_low:.1%} to {test.rate_high:.1%}",
            "hours": f"{test.device_hours:.2f}",
            "last seen": test.last_seen,
        }
        for test in tests
    ]
    show(rows, as_json, "No test has flaked.")


@contextmanager
def _changing(home: Path, repository: str) -> "Iterator[tuple[Service, str]]":
    """The service, and the repository's name as it is stored."""
    from kernelgate_service.verdicts.flaky.quarantine import QuarantineError

    with service_at(home) as service:
        listed = service.settings.repository(repository)
        if listed is None:
            known = ", ".join(each.name for each in service.settings.repositories) or "none"
            raise CannotRun(f"{repository} is not in kernelgate.toml; its repositories: {known}")
        try:
            yield service, listed.name
        except QuarantineError as refusal:
            raise CannotRun(str(refusal)) from None
