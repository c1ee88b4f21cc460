"""Alembic's entry point. The bank hands it a connection that already holds the write lock."""

from alembic import context

from oxynb.store.tables import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    transactional_ddl=True,
)
context.run_migrations()
