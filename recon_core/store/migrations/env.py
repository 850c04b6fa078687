"""Alembic's entry point. `Database.migrate` supplies a connection that holds the writers' turn."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True, transactional_ddl=True)
context.run_migrations()
