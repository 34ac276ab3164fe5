"""Functions' state, pauses and schedules' progress, and what a background execution needs in order to wait."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "fz_states",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.DateTime(), nullable=False),
        sa.Column("execution_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["name"], ["fz_functions.name"], name="fz_states_name_fk"),
        sa.PrimaryKeyConstraint("name", name="fz_states_pk"),
    )
    op.add_column("fz_functions", sa.Column("paused_by", sa.Text(), nullable=True))
    op.add_column("fz_functions", sa.Column("paused_at", sa.DateTime(), nullable=True))
    op.add_column("fz_functions", sa.Column("scheduled_until", sa.DateTime(), nullable=True))
    op.add_column("fz_executions", sa.Column("background", sa.Boolean(), nullable=True))
    op.add_column("fz_executions", sa.Column("headers", sa.Text(), nullable=True))
    op.add_column("fz_executions", sa.Column("not_before", sa.DateTime(), nullable=True))
    op.add_column("fz_executions", sa.Column("concurrency", sa.Integer(), nullable=True))
    op.create_index("fz_audit_by_subject", "fz_audit", ["subject", "id"])
    for name, columns, condition in (
        ("fz_executions_queued", ["function", "id"], "status = 'queued'"),
        ("fz_executions_triggered", ["function", "id"], '"trigger" IS NOT NULL'),
        ("fz_executions_by_retry", ["retry_of"], "retry_of IS NOT NULL"),
    ):
        where = sa.text(condition)
        op.create_index(name, "fz_executions", columns, sqlite_where=where, postgresql_where=where)
