"""The step in which an attempt failed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("attempts", sa.Column("failed_step", sa.JSON(none_as_null=True), nullable=True))
