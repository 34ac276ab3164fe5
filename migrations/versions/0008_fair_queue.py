"""Indexes of each token's waiting executions, so that tokens can share the queue."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    waiting = sa.text("status IN ('queued', 'awaiting_confirmation')")
    op.create_index(
        "fz_executions_waiting",
        "fz_executions",
        ["status", "token_id"],
        sqlite_where=waiting,
        postgresql_where=waiting,
    )
    ready = sa.text("status = 'queued' AND owner IS NULL AND dispatched IS NOT FALSE")
    op.create_index(
        "fz_executions_ready",
        "fz_executions",
        ["status", "token_id", "id"],
        sqlite_where=ready,
        postgresql_where=ready,
    )
