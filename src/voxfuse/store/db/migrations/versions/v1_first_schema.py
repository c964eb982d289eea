"""The first schema."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Float, Index, Integer, LargeBinary, Text

revision = "1"
down_revision = None

_Serial = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "voxfuse_state",
        Column("revision", BigInteger, nullable=False),
        Column("removed_at", BigInteger, nullable=False),
        Column("system", Text, nullable=False),
        Column("space", Text, nullable=False),
        Column("next_system", Text),
        Column("next_space", Text),
    )
    op.create_table(
        "voxfuse_system_files",
        Column("system", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "voxfuse_speakers",
        Column("id", _Serial, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("key", LargeBinary, nullable=False),
        Column("consent", JSON, nullable=False),
        Column("created", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "voxfuse_references",
        Column("id", _Serial, primary_key=True),
        Column("speaker", BigInteger, nullable=False),
        Column("space", Text, nullable=False),
        Column("digest", Text, nullable=False),
        Column("speech_seconds", Float, nullable=False),
        Column("created", Text, nullable=False),
        Column("signature", LargeBinary, nullable=False),
        Column("voiceprint", LargeBinary, nullable=False),
        Index("voxfuse_references_by_speaker", "speaker", "space"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "voxfuse_vectors",
        Column("speaker", BigInteger, primary_key=True),
        Column("system", Text, primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("vector", LargeBinary, nullable=False),
        Index("voxfuse_vectors_by_revision", "system", "revision"),
    )
    op.create_table(
        "voxfuse_audit",
        Column("id", _Serial, primary_key=True),
        Column("time", Text, nullable=False),
        Column("actor", Text),
        Column("action", Text, nullable=False),
        Column("speaker", BigInteger),
        Column("outcome", Text, nullable=False),
        Index("voxfuse_audit_by_speaker", "speaker"),
    )
    op.create_table(
        "voxfuse_api_keys",
        Column("name", Text, primary_key=True),
        Column("hash", Text, nullable=False, unique=True),
        Column("scopes", JSON, nullable=False),
        Column("created", Text, nullable=False),
        Column("revoked", Text),
    )
    op.create_table(
        "voxfuse_failed_attempts",
        Column("id", _Serial, primary_key=True),
        Column("speaker", BigInteger, nullable=False),
        Column("time", Text, nullable=False),
        Index("voxfuse_failed_attempts_by_speaker", "speaker", "time"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # The planner's statistics would keep samples of these columns after a removal.
        for column in ("name", "key", "consent"):
            op.execute(f"ALTER TABLE voxfuse_speakers ALTER COLUMN {column} SET STATISTICS 0")
