"""Files that no person uploaded, since they were taken from a connection, and runs that wait for one."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("uploads", "person_id", nullable=True)
    else:
        _rebuild_uploads()
    op.add_column("uploads", sa.Column("origin", sa.JSON()))
    op.add_column("schedules", sa.Column("wait_minutes", sa.Integer()))
    op.add_column("runs", sa.Column("wait_until", sa.DateTime()))
    op.add_column("runs", sa.Column("look_at", sa.DateTime()))
    op.add_column("runs", sa.Column("seen", sa.JSON()))


def _rebuild_uploads() -> None:
    """SQLite cannot alter a column. The rows that name an upload are checked at the commit, when it is back."""
    op.execute("PRAGMA defer_foreign_keys = ON")
    op.execute("CREATE TABLE uploads_before AS SELECT id, sha256, name, size, person_id, at, removed_at FROM uploads")
    op.drop_table("uploads")
    op.create_table(
        "uploads",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("person_id", sa.Text()),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("removed_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_uploads_person_id"),
        sa.PrimaryKeyConstraint("id", name="pk_uploads"),
    )
    op.create_index("ix_uploads_sha256", "uploads", ["sha256"])
    op.execute("INSERT INTO uploads SELECT * FROM uploads_before")
    op.drop_table("uploads_before")
