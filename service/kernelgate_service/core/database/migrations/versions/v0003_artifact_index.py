"""An index of the artifacts among the stored files."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    only = sa.text("kind = 'artifact'")
    op.create_index(
        "ix_files_artifacts", "files", ["attempt_id"], sqlite_where=only, postgresql_where=only
    )
