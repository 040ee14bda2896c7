"""The calls of a model that a conformance job judged."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("job_results", sa.Column("calls", sa.JSON(none_as_null=True), nullable=True))
