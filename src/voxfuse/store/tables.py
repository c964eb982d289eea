"""The schema as it is today. A change here needs a migration.

There are no foreign keys, because erasure rewrites the speakers' table, and only that table may
hold a name. Times are ISO 8601 text in UTC, which sorts in time order.
"""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()
_Serial = BigInteger().with_variant(Integer, "sqlite")

state = Table(
    "voxfuse_state",
    metadata,
    Column("revision", BigInteger, nullable=False),
    Column("removed_at", BigInteger, nullable=False),
    Column("system", Text, nullable=False),
    Column("space", Text, nullable=False),
    Column("next_system", Text),
    Column("next_space", Text),
)
system_files = Table(
    "voxfuse_system_files",
    metadata,
    Column("system", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
speakers = Table(
    "voxfuse_speakers",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("key", LargeBinary, nullable=False),
    Column("consent", JSON, nullable=False),
    Column("created", Text, nullable=False),
    sqlite_autoincrement=True,
)
references = Table(
    "voxfuse_references",
    metadata,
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
vectors = Table(
    "voxfuse_vectors",
    metadata,
    Column("speaker", BigInteger, primary_key=True),
    Column("system", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("vector", LargeBinary, nullable=False),
    Index("voxfuse_vectors_by_revision", "system", "revision"),
)
audit = Table(
    "voxfuse_audit",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("time", Text, nullable=False),
    Column("actor", Text),
    Column("action", Text, nullable=False),
    Column("speaker", BigInteger),
    Column("outcome", Text, nullable=False),
    Index("voxfuse_audit_by_speaker", "speaker"),
)
api_keys = Table(
    "voxfuse_api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    Column("scopes", JSON, nullable=False),
    Column("created", Text, nullable=False),
    Column("revoked", Text),
)
failed_attempts = Table(
    "voxfuse_failed_attempts",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("speaker", BigInteger, nullable=False),
    Column("time", Text, nullable=False),
    Index("voxfuse_failed_attempts_by_speaker", "speaker", "time"),
)


def timestamp(time: datetime | None = None) -> str:
    """A time, by default the present, as the tables hold it."""
    return (time or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")
