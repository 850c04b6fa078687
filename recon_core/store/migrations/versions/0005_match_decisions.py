"""What stewards have matched or kept apart by hand."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

REFUSAL = "records are never rewritten"
TABLE = "match_decisions"


def upgrade() -> None:
    op.create_table(
        TABLE,
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("reconciliation_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("withdraws", sa.Text()),
        sa.Column("fingerprints", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=f"fk_{TABLE}_person_id"),
        sa.ForeignKeyConstraint(["reconciliation_id"], ["reconciliations.id"], name=f"fk_{TABLE}_reconciliation_id"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=f"fk_{TABLE}_run_id"),
        sa.PrimaryKeyConstraint("id", name=f"pk_{TABLE}"),
    )
    for column in ("reconciliation_id", "run_id", "digest"):
        op.create_index(f"ix_{TABLE}_{column}", TABLE, [column])
    fixed = "id, reconciliation_id, run_id, action, withdraws, fingerprints, person_id, at, record, digest"
    purged = "EXISTS (SELECT 1 FROM events WHERE subject = OLD.run_id AND action = 'run.purged')"
    _refuse("delete", "DELETE", "1 = 1")
    _refuse("update", f"UPDATE OF {fixed}", "1 = 1")
    _refuse("rewording", "UPDATE OF text", f"NEW.text <> '' OR NOT {purged}")


def _refuse(what: str, change: str, when: str) -> None:
    """Written out again, as a migration shares no code that a later release could change."""
    name = f"{TABLE}_refuse_{what}"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF {when} THEN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END IF; "
            f"RETURN {'OLD' if change == 'DELETE' else 'NEW'}; END $$"
        )
        action = f"EXECUTE FUNCTION {name}()"
    else:
        action = f"WHEN ({when}) BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
    op.execute(f"CREATE TRIGGER {name} BEFORE {change} ON {TABLE} FOR EACH ROW {action}")
