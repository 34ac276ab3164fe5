"""The examples that requesters have confirmed for a stored version."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "fz_answers",
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("call_hash", sa.Text(), nullable=False),
        sa.Column("example", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["version_id"], ["fz_versions.id"], name="fz_answers_version_id_fk"),
        sa.PrimaryKeyConstraint("version_id", "call_hash", name="fz_answers_pk"),
    )
