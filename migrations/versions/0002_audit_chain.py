"""The audit chain, the search terms and tallies that sealing makes, and dashboard sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table in ("fz_audit", "fz_versions", "fz_executions", "fz_requests"):
        op.add_column(table, sa.Column("seal", sa.BigInteger(), nullable=True))
        op.add_column(table, sa.Column("salt", sa.Text(), nullable=True))
    for table in ("fz_executions", "fz_requests"):
        unsealed = sa.text("seal IS NULL")
        op.create_index(f"{table}_unsealed", table, ["id"], sqlite_where=unsealed, postgresql_where=unsealed)
    for column in ("on_behalf_of", "payloads", "sources", "replay_of"):
        op.add_column("fz_executions", sa.Column(column, sa.Text(), nullable=True))
    op.create_table(
        "fz_chain_keys",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("wrapped", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="fz_chain_keys_pk"),
    )
    op.create_table(
        "fz_chain",
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("bound", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Integer(), nullable=False),
        sa.Column("mac", sa.Text(), nullable=False),
        sa.Column("entries", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("number", name="fz_chain_pk"),
    )
    op.create_table(
        "fz_terms",
        sa.Column("term", sa.BigInteger(), nullable=False),
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("term", "execution_id", name="fz_terms_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "fz_usage",
        sa.Column("function", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("nested", sa.Boolean(), nullable=False),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("bucket", sa.Integer(), nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("function", "day", "nested", "failed", "bucket", name="fz_usage_pk"),
    )
    op.create_table(
        "fz_sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token_id", sa.Integer(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="fz_sessions_pk"),
    )
