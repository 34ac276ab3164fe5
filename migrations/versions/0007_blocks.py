"""Several rows of a batch in one row of the table of executions."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("fz_executions", sa.Column("row_count", sa.Integer(), nullable=True))
