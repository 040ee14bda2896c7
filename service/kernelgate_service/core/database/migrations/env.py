"""Run by Alembic, on the connection that `schema.upgrade` hands it."""

from alembic import context

from kernelgate_service.core.database.base import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,  # For its names of constraints.
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
