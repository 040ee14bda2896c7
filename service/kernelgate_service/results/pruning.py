"""Dropping the catalogs that pruned runs leave behind."""

from sqlalchemy import delete, exists

from kernelgate_service.core.database.engine import Database
from kernelgate_service.results.tables import Catalog, JobResults, ResultSet


def prune_catalogs(database: Database) -> None:
    unused = [~exists().where(user.catalog == Catalog.digest) for user in (ResultSet, JobResults)]
    with database.write() as session:
        session.execute(delete(Catalog).where(*unused))
