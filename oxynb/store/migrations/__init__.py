"""How the tables of each format become those of the next."""

from pathlib import Path

import sqlalchemy as sa


def migrate(connection: sa.Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(settings, "head")
