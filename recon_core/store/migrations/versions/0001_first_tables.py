"""The first tables, and the triggers that keep records from being rewritten."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

REFUSAL = "records are never rewritten"


def upgrade() -> None:
    _create_tables()
    for table in ("approvals", "events"):
        _refuse(table, "update", "UPDATE")
    for table in ("approvals", "events", "signatures"):
        _refuse(table, "delete", "DELETE")
    _refuse("versions", "update", "UPDATE OF reconciliation_id, number, terms, terms_digest, layout, record, digest")
    _refuse("runs", "update", "UPDATE OF version_id, state, verdict, record, digest", "OLD.digest IS NOT NULL")
    # A run's notes go only with the run, and what people wrote on it is erased only by a purge. Both are events first.
    _refuse("notes", "delete", "DELETE", f"NOT {_recorded('run.pruned')}")
    for table, words in (("notes", "text"), ("signatures", "comment")):
        others = [column["name"] for column in sa.inspect(op.get_bind()).get_columns(table) if column["name"] != words]
        _refuse(table, "update", f"UPDATE OF {', '.join(others)}")
        _refuse(table, "rewording", f"UPDATE OF {words}", f"NEW.{words} <> '' OR NOT {_recorded('run.purged')}")


def _recorded(action: str) -> str:
    return f"EXISTS (SELECT 1 FROM events WHERE subject = OLD.run_id AND action = '{action}')"


def _refuse(table: str, what: str, change: str, when: str = "1 = 1") -> None:
    name = f"{table}_refuse_{what}"
    if op.get_bind().dialect.name == "postgresql":
        # The condition is in the function, because that of a trigger may not hold a subquery.
        op.execute(
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF {when} THEN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END IF; "
            f"RETURN {'OLD' if change == 'DELETE' else 'NEW'}; END $$"
        )
        action = f"EXECUTE FUNCTION {name}()"
    else:
        action = f"WHEN ({when}) BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
    op.execute(f"CREATE TRIGGER {name} BEFORE {change} ON {table} FOR EACH ROW {action}")


def _create_tables() -> None:
    op.create_table(
        "attempts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("email_hash", sa.Text(), nullable=False),
        sa.Column("address", sa.Text()),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_attempts"),
    )
    op.create_table(
        "channels",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("secret", sa.Text()),
        sa.PrimaryKeyConstraint("name", name="pk_channels"),
    )
    op.create_table(
        "connections",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("variables", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("changed_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_connections"),
    )
    op.create_table(
        "events",
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_events"),
    )
    op.create_index("ix_events_subject", "events", ["subject"])
    op.create_table(
        "notices",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text()),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("next_at", sa.DateTime()),
        sa.Column("sent_at", sa.DateTime()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_notices"),
    )
    op.create_index("ix_notices_created_at", "notices", ["created_at"])
    op.create_index("ix_notices_next_at", "notices", ["next_at"])
    op.create_table(
        "people",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text()),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("invited", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_people"),
        sa.UniqueConstraint("email", name="uq_people_email"),
    )
    op.create_table(
        "settings",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_settings"),
    )
    op.create_table(
        "grants",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("connection", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text()),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_grants_person_id"),
        sa.PrimaryKeyConstraint("id", name="pk_grants"),
        sa.UniqueConstraint("connection", "person_id", name="uq_grants_connection_person_id"),
    )
    op.create_table(
        "identities",
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_identities_person_id"),
        sa.PrimaryKeyConstraint("issuer", "subject", name="pk_identities"),
        sa.UniqueConstraint("issuer", "person_id", name="uq_identities_issuer_person_id"),
    )
    op.create_table(
        "logins",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_logins_person_id"),
        sa.PrimaryKeyConstraint("token_hash", name="pk_logins"),
    )
    op.create_table(
        "password_links",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_password_links_person_id"),
        sa.PrimaryKeyConstraint("token_hash", name="pk_password_links"),
    )
    op.create_table(
        "reconciliations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("author_id", sa.Text()),
        sa.Column("everyone", sa.Boolean(), nullable=False),
        sa.Column("latest", sa.Integer(), nullable=False),
        sa.Column("agreed", sa.Integer()),
        sa.Column("proposed", sa.Integer()),
        sa.Column("archived_at", sa.DateTime()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["people.id"], name="fk_reconciliations_author_id"),
        sa.PrimaryKeyConstraint("id", name="pk_reconciliations"),
        sa.UniqueConstraint("folded_name", name="uq_reconciliations_folded_name"),
    )
    op.create_table(
        "table_groups",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.Column("plan", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("author_id", sa.Text(), nullable=False),
        sa.Column("listed_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["people.id"], name="fk_table_groups_author_id"),
        sa.PrimaryKeyConstraint("id", name="pk_table_groups"),
        sa.UniqueConstraint("tag", name="uq_table_groups_tag"),
    )
    op.create_table(
        "traces",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("author_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["people.id"], name="fk_traces_author_id"),
        sa.PrimaryKeyConstraint("id", name="pk_traces"),
    )
    op.create_table(
        "uploads",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("removed_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_uploads_person_id"),
        sa.PrimaryKeyConstraint("id", name="pk_uploads"),
    )
    op.create_index("ix_uploads_sha256", "uploads", ["sha256"])
    op.create_table(
        "connection_uses",
        sa.Column("reconciliation_id", sa.Text(), nullable=False),
        sa.Column("connection", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["reconciliation_id"], ["reconciliations.id"], name="fk_connection_uses_reconciliation_id"
        ),
        sa.PrimaryKeyConstraint("reconciliation_id", "connection", name="pk_connection_uses"),
    )
    op.create_table(
        "drafts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("reconciliation_id", sa.Text()),
        sa.Column("based_on", sa.Integer()),
        sa.Column("author_id", sa.Text(), nullable=False),
        sa.Column("editor_id", sa.Text(), nullable=False),
        sa.Column("terms", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("edited_at", sa.DateTime(), nullable=False),
        sa.Column("source_upload_id", sa.Text()),
        sa.Column("target_upload_id", sa.Text()),
        sa.ForeignKeyConstraint(["author_id"], ["people.id"], name="fk_drafts_author_id"),
        sa.ForeignKeyConstraint(["editor_id"], ["people.id"], name="fk_drafts_editor_id"),
        sa.ForeignKeyConstraint(["reconciliation_id"], ["reconciliations.id"], name="fk_drafts_reconciliation_id"),
        sa.ForeignKeyConstraint(["source_upload_id"], ["uploads.id"], name="fk_drafts_source_upload_id"),
        sa.ForeignKeyConstraint(["target_upload_id"], ["uploads.id"], name="fk_drafts_target_upload_id"),
        sa.PrimaryKeyConstraint("id", name="pk_drafts"),
        sa.UniqueConstraint("reconciliation_id", name="uq_drafts_reconciliation_id"),
    )
    op.create_table(
        "group_members",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("source_table", sa.Text()),
        sa.Column("target_table", sa.Text()),
        sa.Column("reconciliation_id", sa.Text()),
        sa.Column("keyless", sa.Boolean(), nullable=False),
        sa.Column("key_origin", sa.Text()),
        sa.Column("left_out", sa.Text()),
        sa.Column("problem", sa.Text()),
        sa.Column("problem_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["group_id"], ["table_groups.id"], name="fk_group_members_group_id"),
        sa.ForeignKeyConstraint(
            ["reconciliation_id"], ["reconciliations.id"], name="fk_group_members_reconciliation_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_group_members"),
    )
    op.create_index("ix_group_members_group_id", "group_members", ["group_id"])
    op.create_table(
        "schedules",
        sa.Column("reconciliation_id", sa.Text(), nullable=False),
        sa.Column("cron", sa.Text(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("parameters", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("ask_owners", sa.Boolean(), nullable=False),
        sa.Column("next_at", sa.DateTime()),
        sa.Column("skipped", sa.Text()),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("set_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_schedules_person_id"),
        sa.ForeignKeyConstraint(["reconciliation_id"], ["reconciliations.id"], name="fk_schedules_reconciliation_id"),
        sa.PrimaryKeyConstraint("reconciliation_id", name="pk_schedules"),
    )
    op.create_index("ix_schedules_next_at", "schedules", ["next_at"])
    op.create_table(
        "trace_boundaries",
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("place", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("reconciliation_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["reconciliation_id"], ["reconciliations.id"], name="fk_trace_boundaries_reconciliation_id"
        ),
        sa.ForeignKeyConstraint(["trace_id"], ["traces.id"], name="fk_trace_boundaries_trace_id"),
        sa.PrimaryKeyConstraint("trace_id", "place", name="pk_trace_boundaries"),
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("reconciliation_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("terms", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("terms_digest", sa.Text(), nullable=False),
        sa.Column("layout", sa.JSON(none_as_null=True)),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text()),
        sa.Column("author_id", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("source_owner", sa.Text()),
        sa.Column("target_owner", sa.Text()),
        sa.Column("agreed_at", sa.DateTime()),
        sa.Column("source_upload_id", sa.Text()),
        sa.Column("target_upload_id", sa.Text()),
        sa.ForeignKeyConstraint(["author_id"], ["people.id"], name="fk_versions_author_id"),
        sa.ForeignKeyConstraint(["reconciliation_id"], ["reconciliations.id"], name="fk_versions_reconciliation_id"),
        sa.ForeignKeyConstraint(["source_upload_id"], ["uploads.id"], name="fk_versions_source_upload_id"),
        sa.ForeignKeyConstraint(["target_upload_id"], ["uploads.id"], name="fk_versions_target_upload_id"),
        sa.PrimaryKeyConstraint("id", name="pk_versions"),
        sa.UniqueConstraint("reconciliation_id", "number", name="uq_versions_reconciliation_id_number"),
    )
    op.create_index("ix_versions_terms_digest", "versions", ["terms_digest"])
    op.create_table(
        "viewers",
        sa.Column("reconciliation_id", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_viewers_person_id"),
        sa.ForeignKeyConstraint(["reconciliation_id"], ["reconciliations.id"], name="fk_viewers_reconciliation_id"),
        sa.PrimaryKeyConstraint("reconciliation_id", "person_id", name="pk_viewers"),
    )
    op.create_table(
        "approvals",
        sa.Column("version_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("side", sa.Text(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("seen", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_approvals_person_id"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_approvals_version_id"),
        sa.PrimaryKeyConstraint("id", name="pk_approvals"),
        sa.UniqueConstraint("version_id", "side", "turn", name="uq_approvals_version_id_side_turn"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("reconciliation_id", sa.Text(), nullable=False),
        sa.Column("version_id", sa.Text(), nullable=False),
        sa.Column("preparer_id", sa.Text()),
        sa.Column("request", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("done", sa.Double(), nullable=False),
        sa.Column("heartbeat_at", sa.DateTime()),
        sa.Column("ended_at", sa.DateTime()),
        sa.Column("error", sa.Text()),
        sa.Column("record", sa.Text()),
        sa.Column("digest", sa.Text()),
        sa.Column("purged_at", sa.DateTime()),
        sa.Column("verdict", sa.Text()),
        sa.Column("sign_off", sa.Text(), nullable=False),
        sa.Column("one_signer", sa.Boolean(), nullable=False),
        sa.Column("causes", sa.JSON(none_as_null=True)),
        sa.Column("differences", sa.BigInteger(), nullable=False),
        sa.Column("window_start", sa.DateTime()),
        sa.Column("window_end", sa.DateTime()),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("source_sha256", sa.Text()),
        sa.Column("target_sha256", sa.Text()),
        sa.Column("source_upload_id", sa.Text()),
        sa.Column("target_upload_id", sa.Text()),
        sa.ForeignKeyConstraint(["preparer_id"], ["people.id"], name="fk_runs_preparer_id"),
        sa.ForeignKeyConstraint(["reconciliation_id"], ["reconciliations.id"], name="fk_runs_reconciliation_id"),
        sa.ForeignKeyConstraint(["source_upload_id"], ["uploads.id"], name="fk_runs_source_upload_id"),
        sa.ForeignKeyConstraint(["target_upload_id"], ["uploads.id"], name="fk_runs_target_upload_id"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_runs_version_id"),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
    )
    op.create_index("ix_runs_created_at", "runs", ["created_at"])
    op.create_index("ix_runs_reconciliation_id_created_at", "runs", ["reconciliation_id", "created_at"])
    op.create_index("ix_runs_source_sha256", "runs", ["source_sha256"])
    op.create_index("ix_runs_state", "runs", ["state"])
    op.create_index("ix_runs_target_sha256", "runs", ["target_sha256"])
    op.create_index("ix_runs_version_id", "runs", ["version_id"])
    op.create_index("ix_runs_window", "runs", ["reconciliation_id", "window_start", "window_end", "created_at"])
    op.create_table(
        "ended_findings",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("finding", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_ended_findings_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "finding", name="pk_ended_findings"),
    )
    op.create_table(
        "follow_ups",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("earlier_id", sa.Text()),
        sa.Column("changes", sa.JSON(none_as_null=True)),
        sa.Column("remarks", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["earlier_id"], ["runs.id"], name="fk_follow_ups_earlier_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_follow_ups_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", name="pk_follow_ups"),
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("about", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text()),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text()),
        sa.Column("assignee_id", sa.Text()),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["assignee_id"], ["people.id"], name="fk_notes_assignee_id"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_notes_person_id"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_notes_run_id"),
        sa.PrimaryKeyConstraint("id", name="pk_notes"),
    )
    op.create_index("ix_notes_assignee_id", "notes", ["assignee_id"])
    op.create_index("ix_notes_run_id", "notes", ["run_id"])
    op.create_table(
        "shares",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("notes", sa.Integer(), nullable=False),
        sa.Column("with_rows", sa.Boolean(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime()),
        sa.Column("revoked_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_shares_person_id"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_shares_run_id"),
        sa.PrimaryKeyConstraint("id", name="pk_shares"),
        sa.UniqueConstraint("token_hash", name="uq_shares_token_hash"),
    )
    op.create_index("ix_shares_run_id", "shares", ["run_id"])
    op.create_table(
        "signatures",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("statement", sa.Text(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("side", sa.Text(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("seen", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_signatures_person_id"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_signatures_run_id"),
        sa.PrimaryKeyConstraint("id", name="pk_signatures"),
        sa.UniqueConstraint("run_id", "side", "turn", name="uq_signatures_run_id_side_turn"),
    )
