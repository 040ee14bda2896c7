"""Opening a home, with a plain message for whatever stands in the way."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy.exc import DatabaseError

from kernelgate_service import tables  # noqa: F401 - Their foreign keys need them all.
from kernelgate_service.context import Service
from kernelgate_service.core.database import schema
from kernelgate_service.core.errors import SetupError
from kernelgate_service.core.settings import Settings
from kernelgate_service.operations.configuration import load_settings
from kernelgate_workers.protocol.git_version import UnusableGit, git_version


@contextmanager
def opened(
    home: Path, *, migrate: bool, bound_url: str = "", settings: Settings | None = None
) -> Iterator[Service]:
    """Without `migrate`, the database must be up to date already."""
    service = connect(home, settings or load_settings(home), bound_url)
    with closing(service.database):
        if migrate:
            schema.upgrade(service.database)
        elif not schema.is_current(service.database):
            raise SetupError(
                f"the database is not up to date: run `kernelgate migrate --home {home}`"
            )
        yield service


def connect(home: Path, settings: Settings, bound_url: str = "") -> Service:
    try:
        if settings.repositories:
            git_version()
        service = Service(home, settings, bound_url)
    except UnusableGit as error:
        raise SetupError(str(error)) from None
    except OSError as error:
        raise SetupError(f"cannot use {home} as the home: {error.strerror}") from None
    except ModuleNotFoundError as error:
        raise SetupError(f"PostgreSQL needs {error.name}: install the postgres extra") from None
    try:
        service.database.engine.connect().close()
    except DatabaseError as error:
        raise SetupError(f"cannot use {service.database.engine.url}: {error.orig}") from None
    return service
