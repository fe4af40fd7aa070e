"""Alembic runs this file, with a connection whose transaction is open."""

from alembic import context

from newcomer.service.store.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
