"""What Celery tasks are keyed by: the inbox's lanes, and attempts that are not yet judged."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for name in ("lane", "subject"):
        op.add_column("github_inbox", sa.Column(name, sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "unjudged_attempts",
        sa.Column("attempt_id", _ID, autoincrement=False, nullable=False),
        sa.Column("run_id", _ID, nullable=False),
        sa.Column("stored", sa.Boolean(), nullable=False),
        sa.Column("tries", _ID, nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_id"],
            ["attempts.id"],
            name="fk_unjudged_attempts_attempt_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("attempt_id", name="pk_unjudged_attempts"),
    )
    pinned = sa.text("inputs_key IS NOT NULL")
    op.create_index(
        "ix_jobs_pinned", "jobs", ["inputs_key"], sqlite_where=pinned, postgresql_where=pinned
    )
