"""Alembic's entry point. It works within the caller's transaction."""

from alembic import context

from voxfuse.store.db.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
