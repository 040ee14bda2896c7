"""Ninety days of history, made inside PostgreSQL by copying the rows of one real run."""

from dataclasses import dataclass, field

import psycopg

DAYS = 90
FIRST_PULL = 1_000_000
_SHA = "md5(n::text) || '00000000'"
_PUSHED = "n % 5 = 0"
_RUNS_A_PULL = 5


@dataclass(frozen=True)
class _Copy:
    table: str
    changes: dict[str, str] = field(default_factory=dict)  # SQL over the row `t` and the copy `n`.
    days: float = DAYS  # How long the service keeps such rows.
    every: int = 1


_PULL = f"{FIRST_PULL} + n / {_RUNS_A_PULL}"
_COPIES = (
    _Copy(
        "runs",
        dict.fromkeys(("sha", "commit", "tree"), _SHA)
        | {"event": f"CASE WHEN {_PUSHED} THEN 'push' ELSE t.event END"}
        | {"pr_number": f"CASE WHEN {_PUSHED} THEN NULL ELSE {_PULL} END"},
    ),
    _Copy("jobs"),
    _Copy("attempts", {"lease_hash": "md5(n || t.lease_hash) || md5(n::text)"}),
    _Copy("files"),
    _Copy("result_sets", {"commit": _SHA}),
    _Copy("job_results"),
    _Copy(
        "pull_requests",
        {"number": _PULL, "state": "'merged'", "head": _SHA, "merge_commit": _SHA},
        every=_RUNS_A_PULL,
    ),
    _Copy("github_inbox", {"guid": "n || t.guid"}, days=7),
    _Copy(
        "github_outbox",
        {"key": "n || t.key", "sha": f"CASE WHEN t.sha IS NOT NULL THEN {_SHA} END"},
        days=14,
    ),
)
_REFERS_TO = {"run_id": "runs", "job_id": "jobs", "attempt_id": "attempts"}
_REFERS_TO["output_attempt_id"] = "attempts"


def multiply(url: str, runs_a_day: int) -> None:
    """The database holds one finished run. Indexes are dropped meanwhile and built once."""
    tables = [copy.table for copy in _COPIES]
    with psycopg.connect(url) as database:
        database.execute("SET maintenance_work_mem = '2GB'")
        rebuild = _drop_indexes(database, tables)
        for table in tables:
            database.execute(f"CREATE TEMPORARY TABLE first_{table} AS TABLE {table}")
        database.execute(f"TRUNCATE {', '.join(tables)}")
        for copy in _COPIES:
            _copy(database, copy, runs_a_day)
        for statement in rebuild:
            database.execute(statement)
        database.execute("ANALYZE")


def forget_the_rest(url: str) -> None:
    """Leaves only the copies, so that a history can be measured again."""
    with psycopg.connect(url) as database:
        last = "SELECT max(id) FROM runs WHERE sha LIKE '%00000000'"
        database.execute(f"DELETE FROM runs WHERE id > ({last})")
        database.execute(f"DELETE FROM pull_requests WHERE number < {FIRST_PULL}")
        database.execute("DELETE FROM github_outbox WHERE key ~ '^[a-z]'")
        database.execute("DELETE FROM github_inbox WHERE due_at IS NOT NULL")
        database.execute("DELETE FROM tokens")
        database.execute("DELETE FROM github_watches")


def _copy(database: psycopg.Connection, copy: _Copy, runs_a_day: int) -> None:
    total, table = DAYS * runs_a_day, copy.table
    described = "SELECT column_name, data_type FROM information_schema.columns"
    described += " WHERE table_name = %s ORDER BY ordinal_position"
    values = {}
    for column, kind in database.execute(described, [table]).fetchall():
        values[column] = f't."{column}"'
        if target := table if column == "id" else _REFERS_TO.get(column):
            values[column] += f" + n * (SELECT max(id) FROM first_{target})"
        elif kind.startswith("timestamp"):
            values[column] += f" - ({total} - n) * interval '1 day' / {runs_a_day}"
    copies = f"generate_series({total - int(copy.days * runs_a_day) + 1}, {total}, {copy.every})"
    # Laterally, so that rows are stored in the order of their runs, as real ones are.
    rows = f"SELECT {', '.join((values | copy.changes).values())} FROM first_{table} t OFFSET 0"
    database.execute(f"INSERT INTO {table} SELECT r.* FROM {copies} n, LATERAL ({rows}) r")
    if "id" in values:
        sequence = f"pg_get_serial_sequence('{table}', 'id')"
        database.execute(f"SELECT setval({sequence}, max(id)) FROM {table}")


def _drop_indexes(database: psycopg.Connection, tables: list[str]) -> list[str]:
    """With the constraints that rest on them. Returns the statements that bring them back."""
    constraints = database.execute(
        """SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid), contype = 'f'
           FROM pg_constraint WHERE contype IN ('f', 'p', 'u')
           AND (conrelid::regclass::text = ANY(%(t)s) OR confrelid::regclass::text = ANY(%(t)s))
           ORDER BY contype""",
        {"t": tables},
    ).fetchall()
    rebuild = []
    for table, name, definition, foreign in constraints:
        database.execute(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
        unchecked = " NOT VALID" * foreign
        rebuild.insert(0, f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}{unchecked}")
    listed = "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = ANY(%s)"
    for name, definition in database.execute(listed, [tables]).fetchall():
        database.execute(f"DROP INDEX {name}")
        rebuild.append(definition)
    return rebuild
