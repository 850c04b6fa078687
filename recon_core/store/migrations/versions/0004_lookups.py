"""The uploads of lookup tables, beside those of the two sides."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for table in ("drafts", "versions", "runs"):
        op.add_column(table, sa.Column("lookup_uploads", sa.Text()))
