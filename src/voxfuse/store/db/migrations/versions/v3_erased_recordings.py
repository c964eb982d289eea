"""Add the marks of erased recordings, and shut out the processes of earlier releases."""

from alembic import op
from sqlalchemy import Column, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.rename_table("voxfuse_state", "voxfuse_state_3")
    op.create_table("voxfuse_erased", Column("mark", Text, primary_key=True))
