"""Vendors' webhooks, and the branches that have been deleted."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("repositories", sa.Column("deleted_branches", sa.JSON(none_as_null=True)))
    key = ("webhook", "repository", "branch", "name")
    op.create_table(
        "webhook_jobs",
        *(sa.Column(name, sa.Text(), nullable=False) for name in key),
        sa.Column("run_id", _NUMBER, nullable=False),
        sa.Column("red", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint(*key, name=op.f("pk_webhook_jobs")),
    )
    op.create_table(
        "webhook_messages",
        sa.Column("id", _NUMBER, nullable=False),
        sa.Column("webhook", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tries", _NUMBER, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhook_messages")),
    )
