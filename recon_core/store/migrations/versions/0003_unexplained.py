"""A run's counts of unexplained differences, for the pages that list many runs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("runs", sa.Column("unexplained", sa.JSON()))
