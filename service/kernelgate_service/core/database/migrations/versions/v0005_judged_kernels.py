"""The kernels that a conformance job judged, and those that its change added."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("kernels", "added_kernels"):
        op.add_column("job_results", sa.Column(name, sa.JSON(none_as_null=True), nullable=True))
