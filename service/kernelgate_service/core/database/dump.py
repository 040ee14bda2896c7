"""A database as JSON lines, which load into SQLite or PostgreSQL alike.

The tables are read from the database and not from the code, so that an old dump is loaded under
its own schema and then migrated like any old database.
"""

import base64
import itertools
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    DateTime,
    LargeBinary,
    MetaData,
    Table,
    func,
    select,
)

from kernelgate_service.core.database import schema

_BATCH_ROWS = 200  # Some rows hold a whole report.


def dump(connection: Connection) -> Iterator[str]:
    """The first line names the schema; each other is `[table, row]`."""
    yield json.dumps({"schema": schema.revision_of(connection)})
    for table in _tables(connection):
        in_order = select(table).order_by(*table.primary_key)
        for row in connection.execute(in_order.execution_options(yield_per=_BATCH_ROWS)):
            yield json.dumps([table.name, row._asdict()], default=_encode)


def load(connection: Connection, lines: Iterable[str]) -> None:
    """Into a database with no tables."""
    records = map(json.loads, lines)
    revision = next(records)["schema"]
    schema.is_latest(revision)  # Refuses a newer one.
    schema.migrate(connection, revision)
    tables = {table.name: table for table in _tables(connection)}
    for name, group in itertools.groupby(records, key=lambda record: record[0]):
        table = tables[name]
        rows = ({key: _decode(table.c[key], v) for key, v in row.items()} for _, row in group)
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            connection.execute(table.insert(), batch)
        serial = table.autoincrement_column
        if serial is not None and connection.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            connection.execute(select(func.setval(sequence, func.max(serial))))
    schema.migrate(connection, "head")


def _tables(connection: Connection) -> list[Table]:
    found = MetaData()
    found.reflect(connection)
    tables = [table for table in found.sorted_tables if table.name != "alembic_version"]
    for column in itertools.chain.from_iterable(table.columns for table in tables):
        if isinstance(column.type, JSON):
            column.type = JSON(none_as_null=True)
    return tables


def _encode(value: object) -> str:
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    raise TypeError(f"cannot dump a {type(value).__name__}")


def _decode(column: Column[Any], value: Any) -> object:
    if value is None:
        return None
    if isinstance(column.type, DateTime):
        return datetime.fromisoformat(value)
    return base64.b64decode(value) if isinstance(column.type, LargeBinary) else value
