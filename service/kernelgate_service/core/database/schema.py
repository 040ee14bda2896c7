"""The tables as a whole, and bringing a database up to date with them."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.errors import SetupError


def _alembic_config() -> Config:
    config = Config()
    folder = str(Path(__file__).parent / "migrations")
    config.set_main_option("script_location", folder.replace("%", "%%"))
    return config


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def is_latest(revision: str | None) -> bool:
    scripts = ScriptDirectory.from_config(_alembic_config())
    if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise SetupError(f"this data (schema {revision}) was written by a newer kernelgate")
    return revision == scripts.get_current_head()


def is_current(database: Database) -> bool:
    with database.engine.connect() as connection:
        return is_latest(revision_of(connection))


def upgrade(database: Database) -> None:
    with database.exclusive("migrations", wait=True):
        if not is_current(database):
            with database.write() as session:
                migrate(session.connection(), "head")


def migrate(connection: Connection, revision: str) -> None:
    config = _alembic_config()
    config.attributes["connection"] = connection
    command.upgrade(config, revision)
