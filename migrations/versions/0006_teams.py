"""People who sign in through an OpenID provider, and the functions that each secret is limited to."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("fz_tokens", sa.Column("issuer", sa.Text(), nullable=True))
    op.add_column("fz_tokens", sa.Column("subject", sa.Text(), nullable=True))
    op.add_column("fz_tokens", sa.Column("confirmed_at", sa.DateTime(), nullable=True))
    op.create_index("fz_tokens_by_person", "fz_tokens", ["issuer", "subject", "id"])
    op.add_column("fz_secrets", sa.Column("allow", sa.Text(), nullable=True))
