"""Upstream inputs, tags, parameters, and what jobs ask of workers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TEXT = {"runs": ["tag"], "jobs": ["inputs_key"], "bisections": ["upstream"]}
_JSON = {
    "runs": ["parameters", "depends_on"],
    "jobs": ["demands"],
    "attempts": ["demands", "cards"],
    "workers": ["offer", "lent"],
    "bisections": ["good_inputs"],
}


def upgrade() -> None:
    for columns, kind in ((_TEXT, sa.Text()), (_JSON, sa.JSON(none_as_null=True))):
        for table, names in columns.items():
            for name in names:
                op.add_column(table, sa.Column(name, kind, nullable=True))
