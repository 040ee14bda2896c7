"""What it takes to prove a job green, and one series for all of a job's shards."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TEXT = {"runs": ["approved_by"], "result_sets": ["log_complaint"]}
_JSON = {
    "runs": ["accepted_lost_tests"],
    "jobs": ["lost_tests"],
    "attempts": ["without_tests"],
    "result_sets": ["files", "changed"],
    "inquiries": ["shards", "earlier_run_ids"],
    "flakes": ["failure"],
}
_FLAGS = {
    "result_sets": ["trimmed", "stopped", "went_on"],
    "inquiries": ["awaits_shards"],
    "bisections": ["intermittent"],
}


def upgrade() -> None:
    for columns, kind in ((_TEXT, sa.Text()), (_JSON, sa.JSON(none_as_null=True))):
        for table, names in columns.items():
            for name in names:
                op.add_column(table, sa.Column(name, kind, nullable=True))
    for table, names in _FLAGS.items():
        for name in names:
            op.add_column(
                table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
            )
    op.create_table(
        "setbacks",
        sa.Column("attempt_id", _ID, autoincrement=False, nullable=False),
        sa.Column("job_id", _ID, nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("grave", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_id"], ["attempts.id"], "fk_setbacks_attempt_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("attempt_id", name="pk_setbacks"),
    )
    op.create_index("ix_setbacks_job_id", "setbacks", ["job_id"])
    _join_shards()


def _join_shards() -> None:
    connection = op.get_bind()

    def execute(statement: str, **values: object) -> None:
        connection.execute(sa.text(statement), values)

    query = sa.text("SELECT id, repository, job, pool, variant, private FROM series ORDER BY id")
    families: dict[tuple[str, str, str, str], list[tuple[int, str, bool]]] = {}
    for id_, repository, job, pool, variant, private in connection.execute(query).all():
        name = re.sub(r", \d+/\d+\)$", ")", re.sub(r" \(\d+/\d+\)$", "", job))
        families.setdefault((repository, name, pool, variant), []).append((id_, job, private))
    for (_, name, _, _), members in families.items():
        if [job for _, job, _ in members] == [name]:
            continue
        kept = members[0][0]
        for old, _, _ in members[1:]:
            for table in ("result_sets", "flakes"):
                execute(
                    f"UPDATE {table} SET series_id = :kept WHERE series_id = :old",
                    kept=kept,
                    old=old,
                )
            execute("DELETE FROM flaky_tests WHERE series_id = :old", old=old)  # Only totals.
            execute("DELETE FROM series WHERE id = :old", old=old)
        private = any(private for _, _, private in members)
        execute(
            "UPDATE series SET job = :name, private = :private WHERE id = :kept",
            name=name,
            private=private,
            kept=kept,
        )
