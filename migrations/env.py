"""Alembic runs this by its path, so its import is absolute."""

from alembic import context

from roadstream.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
