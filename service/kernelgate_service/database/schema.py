"""The tables as a whole, and bringing a database up to date with them."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData

from kernelgate_service.database.base import Base
from kernelgate_service.database.engine import Database
from kernelgate_service.discovery import modules_named
from kernelgate_service.errors import SetupError


def metadata() -> MetaData:
    modules_named("tables")
    return Base.metadata


def alembic_config() -> Config:
    config = Config()
    folder = str(Path(__file__).parent / "migrations")
    config.set_main_option("script_location", folder.replace("%", "%%"))
    return config


def is_current(database: Database) -> bool:
    scripts = ScriptDirectory.from_config(alembic_config())
    with database.engine.connect() as connection:
        found = MigrationContext.configure(connection).get_current_revision()
    if found and found not in {script.revision for script in scripts.walk_revisions()}:
        raise SetupError(f"the database (schema {found}) was written by a newer kernelgate")
    return found == scripts.get_current_head()


def upgrade(database: Database) -> None:
    with database.exclusive("migrations", wait=True):
        if is_current(database):
            return
        config = alembic_config()
        with database.write() as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")
