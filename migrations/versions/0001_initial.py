"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "fz_audit",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("token_id", sa.Integer(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="fz_audit_pk"),
    )
    op.create_table(
        "fz_catalog",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="fz_catalog_pk"),
    )
    op.create_table(
        "fz_embeddings",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("text_hash", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("model", "text_hash", name="fz_embeddings_pk"),
    )
    op.create_table(
        "fz_executions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("function", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("content_hash", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("token_id", sa.Integer(), nullable=True),
        sa.Column("arguments", sa.Text(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("traceback", sa.Text(), nullable=True),
        sa.Column("output", sa.Text(), nullable=True),
        sa.Column("parent_id", sa.Text(), nullable=True),
        sa.Column("triggered_by", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("duration_ms", sa.Float(), nullable=True),
        sa.Column("confinement", sa.Text(), nullable=True),
        sa.Column("environment", sa.Text(), nullable=True),
        sa.Column("dependencies", sa.Text(), nullable=True),
        sa.Column("reported_by_worker", sa.Boolean(), nullable=False),
        sa.Column("unlisted_calls", sa.Text(), nullable=True),
        sa.Column("files_in", sa.Text(), nullable=True),
        sa.Column("files", sa.Text(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=True),
        sa.Column("trigger", sa.Text(), nullable=True),
        sa.Column("chain_id", sa.Text(), nullable=True),
        sa.Column("ancestry", sa.Text(), nullable=True),
        sa.Column("retry_of", sa.Text(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("confirmed_by", sa.Text(), nullable=True),
        sa.Column("inputs", sa.Text(), nullable=True),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("dispatched", sa.Boolean(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.Column("cancelled_by", sa.Text(), nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("idempotency_digest", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="fz_executions_pk"),
    )
    op.create_index(
        "fz_executions_by_chain",
        "fz_executions",
        ["chain_id"],
        sqlite_where=sa.text("triggered_by IS NOT NULL"),
        postgresql_where=sa.text("triggered_by IS NOT NULL"),
    )
    op.create_index("fz_executions_by_function", "fz_executions", ["function", "id"])
    op.create_index(
        "fz_executions_by_key",
        "fz_executions",
        ["idempotency_key"],
        unique=True,
        sqlite_where=sa.text("idempotency_key IS NOT NULL"),
        postgresql_where=sa.text("idempotency_key IS NOT NULL"),
    )
    op.create_index(
        "fz_executions_by_parent",
        "fz_executions",
        ["parent_id", "id"],
        sqlite_where=sa.text("parent_id IS NOT NULL"),
        postgresql_where=sa.text("parent_id IS NOT NULL"),
    )
    op.create_index("fz_executions_by_status", "fz_executions", ["status", "id"])
    op.create_index(
        "fz_executions_by_token",
        "fz_executions",
        ["token_id", "id"],
        sqlite_where=sa.text("token_id IS NOT NULL"),
        postgresql_where=sa.text("token_id IS NOT NULL"),
    )
    op.create_table(
        "fz_functions",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("withdrawn", sa.Integer(), nullable=False),
        sa.Column("shown", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="fz_functions_pk"),
    )
    op.create_index("fz_functions_by_revision", "fz_functions", ["revision"])
    op.create_table(
        "fz_processes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("port", sa.Integer(), nullable=True),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="fz_processes_pk"),
    )
    op.create_table(
        "fz_requests",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("token_id", sa.Integer(), nullable=True),
        sa.Column("function", sa.Text(), nullable=True),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("model_calls", sa.Integer(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.Column("details", sa.Text(), nullable=False),
        sa.Column("inputs", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("dispatched", sa.Boolean(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.Column("cancelled_by", sa.Text(), nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("idempotency_digest", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="fz_requests_pk"),
    )
    op.create_index("fz_requests_by_fingerprint", "fz_requests", ["fingerprint", "id"])
    op.create_index(
        "fz_requests_by_key",
        "fz_requests",
        ["idempotency_key"],
        unique=True,
        sqlite_where=sa.text("idempotency_key IS NOT NULL"),
        postgresql_where=sa.text("idempotency_key IS NOT NULL"),
    )
    op.create_index("fz_requests_by_status", "fz_requests", ["status", "id"])
    op.create_table(
        "fz_phrasings",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("text_hash", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["name"], ["fz_functions.name"], name="fz_phrasings_name_fk"),
        sa.PrimaryKeyConstraint("name", "text_hash", name="fz_phrasings_pk"),
    )
    op.create_table(
        "fz_secrets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("ciphertext", sa.Text(), nullable=False),
        sa.Column("set_by", sa.Text(), nullable=False),
        sa.Column("set_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="fz_secrets_pk"),
    )
    op.create_table(
        "fz_tokens",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("allow", sa.Text(), nullable=False),
        sa.Column("deny", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="fz_tokens_pk"),
        sa.UniqueConstraint("digest", name="fz_tokens_digest_uq"),
    )
    op.create_index(
        "fz_tokens_one_live",
        "fz_tokens",
        ["name"],
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    )
    op.create_table(
        "fz_files",
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["execution_id"], ["fz_executions.id"], name="fz_files_execution_id_fk"),
        sa.PrimaryKeyConstraint("execution_id", "name", name="fz_files_pk"),
    )
    op.create_table(
        "fz_model_calls",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("messages", sa.Text(), nullable=False),
        sa.Column("reply", sa.Text(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.ForeignKeyConstraint(["request_id"], ["fz_requests.id"], name="fz_model_calls_request_id_fk"),
        sa.PrimaryKeyConstraint("request_id", "number", name="fz_model_calls_pk"),
    )
    op.create_table(
        "fz_versions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("decided_by", sa.Text(), nullable=True),
        sa.Column("decided_token_id", sa.Integer(), nullable=True),
        sa.Column("decided_at", sa.DateTime(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.CheckConstraint("NOT active OR status = 'approved'", name="fz_versions_active_ck"),
        sa.CheckConstraint("status IN ('draft', 'approved', 'rejected')", name="fz_versions_status_ck"),
        sa.ForeignKeyConstraint(["name"], ["fz_functions.name"], name="fz_versions_name_fk"),
        sa.PrimaryKeyConstraint("id", name="fz_versions_pk"),
        sa.UniqueConstraint("name", "number", name="fz_versions_name_uq"),
    )
    op.create_index("fz_versions_by_status", "fz_versions", ["status", "name"])
    op.create_index(
        "fz_versions_one_active",
        "fz_versions",
        ["name"],
        unique=True,
        sqlite_where=sa.text("active"),
        postgresql_where=sa.text("active"),
    )
    op.create_table(
        "fz_dependencies",
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("pin", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["version_id"], ["fz_versions.id"], name="fz_dependencies_version_id_fk"),
        sa.PrimaryKeyConstraint("version_id", "name", name="fz_dependencies_pk"),
    )
    op.create_index("fz_dependencies_by_name", "fz_dependencies", ["name"])
    op.create_table(
        "fz_triggers",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["version_id"], ["fz_versions.id"], name="fz_triggers_version_id_fk"),
        sa.PrimaryKeyConstraint("kind", "source", "version_id", name="fz_triggers_pk"),
    )
    op.execute("INSERT INTO fz_catalog (id, revision) VALUES (1, 0)")
    _make_versions_immutable()


def _make_versions_immutable() -> None:
    """Content never changes, a decision is made once, and nothing is deleted."""
    guarded = {
        "content": (
            "UPDATE OF id, name, number, content_hash, definition, summary, origin, created_by, created_at",
            "TRUE",
        ),
        "decision": ("UPDATE OF status, decided_by, decided_token_id, decided_at", "OLD.status <> 'draft'"),
        "history": ("DELETE", "TRUE"),
    }
    action = "BEGIN SELECT RAISE(ABORT, 'versions are immutable'); END"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION fz_refuse() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'versions are immutable'; END $$"
        )
        action = "EXECUTE FUNCTION fz_refuse()"
    for name, (event, condition) in guarded.items():
        op.execute(
            f"CREATE TRIGGER fz_versions_keep_{name} BEFORE {event} ON fz_versions "
            f"FOR EACH ROW WHEN ({condition}) {action}"
        )
