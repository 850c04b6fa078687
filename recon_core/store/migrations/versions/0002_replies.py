"""Replies to findings of signed runs, and new columns for drafts, runs and notices.

Columns are added in place: a table that SQLite rebuilds would lose the triggers of the first migration.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

REFUSAL = "records are never rewritten"


def upgrade() -> None:
    op.add_column("drafts", sa.Column("form", sa.JSON()))
    op.add_column("notices", sa.Column("about", sa.JSON()))
    op.add_column("runs", sa.Column("error_code", sa.Text()))
    op.add_column("runs", sa.Column("covers_until", sa.DateTime()))
    op.execute("UPDATE runs SET covers_until = CASE WHEN window_end < created_at THEN window_end ELSE created_at END")
    op.create_index("ix_runs_latest", "runs", ["version_id", "covers_until", "created_at"])
    declined = sa.text("sign_off = 'declined'")
    op.create_index("ix_runs_declined", "runs", ["sign_off"], sqlite_where=declined, postgresql_where=declined)
    _create_replies()


def _create_replies() -> None:
    op.create_table(
        "replies",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("finding", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("assignee_id", sa.Text()),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["assignee_id"], ["people.id"], name="fk_replies_assignee_id"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_replies_person_id"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_replies_run_id"),
        sa.PrimaryKeyConstraint("id", name="pk_replies"),
    )
    op.create_index("ix_replies_assignee_id", "replies", ["assignee_id"])
    op.create_index("ix_replies_run_id", "replies", ["run_id"])
    # As with notes: a reply goes only with its run, and its words are erased only by a purge. Both are events first.
    recorded = "EXISTS (SELECT 1 FROM events WHERE subject = OLD.run_id AND action = '{}')".format
    _refuse("delete", "DELETE", f"NOT {recorded('run.pruned')}")
    _refuse("update", "UPDATE OF id, run_id, finding, action, assignee_id, person_id, at, record, digest", "1 = 1")
    _refuse("rewording", "UPDATE OF text", f"NEW.text <> '' OR NOT {recorded('run.purged')}")


def _refuse(what: str, change: str, when: str) -> None:
    """Written out again, as a migration shares no code that a later release could change."""
    name = f"replies_refuse_{what}"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF {when} THEN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END IF; "
            f"RETURN {'OLD' if change == 'DELETE' else 'NEW'}; END $$"
        )
        action = f"EXECUTE FUNCTION {name}()"
    else:
        action = f"WHEN ({when}) BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
    op.execute(f"CREATE TRIGGER {name} BEFORE {change} ON replies FOR EACH ROW {action}")
