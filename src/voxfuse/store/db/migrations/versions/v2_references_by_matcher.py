"""Keep references by matcher, encrypt with AES-GCM, and add accepted probes and challenges."""

import hashlib
from collections import defaultdict

import numpy as np
import safetensors.numpy
import sqlalchemy as sa
from alembic import op

from voxfuse.store.db.encryption import encrypt
from voxfuse.store.db.tables import load_system
from voxfuse.types import Arrays

revision = "2"
down_revision = "1"

_NEXT_ROWS = sa.text(
    "SELECT r.id, r.space, r.signature, r.voiceprint, s.key FROM voxfuse_references r "
    "JOIN voxfuse_speakers s ON s.id = r.speaker WHERE r.id > :last ORDER BY r.id LIMIT 500"
)
_REWRITE = sa.text(
    "UPDATE voxfuse_references SET signature = :signature, voiceprint = :voiceprint WHERE id = :id"
)


def upgrade() -> None:
    connection = op.get_bind()
    parts = op.create_table(
        "voxfuse_matcher_references",
        sa.Column("reference", sa.BigInteger, primary_key=True),
        sa.Column("matcher", sa.Text, primary_key=True),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "voxfuse_probes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("speaker", sa.BigInteger, nullable=False),
        sa.Column("created", sa.Text, nullable=False),
        sa.Column("frames", sa.BigInteger, nullable=False),
        sa.Column("signature", sa.LargeBinary, nullable=False),
        sa.Index("voxfuse_probes_by_speaker", "speaker"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "voxfuse_challenges",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("speaker", sa.BigInteger, nullable=False),
        sa.Column("digits", sa.Text, nullable=False),
        sa.Column("expires", sa.Text, nullable=False),
        sa.Index("voxfuse_challenges_by_expiry", "expires"),
    )
    fingerprints = _add_fingerprints()
    last = 0
    while rows := connection.execute(_NEXT_ROWS, {"last": last}).all():
        rewritten, new_parts = [], []
        for number, space, signature, voiceprint, key in rows:
            matchers = fingerprints.get(space, {})
            groups: dict[str | None, Arrays] = defaultdict(dict)  # None: condition and face
            try:
                arrays = safetensors.numpy.load(_unmasked(key, voiceprint))
            except safetensors.SafetensorError:
                continue  # The row is damaged, and will name its speaker when it is read.
            for path, array in arrays.items():
                name, _, rest = path.partition("/")
                groups[matchers.get(name)][rest if name in matchers else path] = array
            blobs = {label: encrypt(key, safetensors.numpy.save(groups[label])) for label in groups}
            bits = encrypt(key, _unmasked(key, signature))
            rewritten.append({"id": number, "signature": bits, "voiceprint": blobs.pop(None)})
            new_parts += [{"reference": number, "matcher": m, "arrays": blobs[m]} for m in blobs]
        if rewritten:
            connection.execute(_REWRITE, rewritten)
        op.bulk_insert(parts, new_parts)
        last = rows[-1].id
    op.execute("DELETE FROM voxfuse_vectors")  # The store makes them again after any migration.


def _add_fingerprints() -> dict[str, dict[str, str]]:
    """Record the matchers' fingerprints of the current and next system; return them by space."""
    connection, by_space = op.get_bind(), {}
    for prefix in ("", "next_"):
        name = f"{prefix}matchers"
        op.add_column("voxfuse_state", sa.Column(name, sa.JSON))
        query = f"SELECT {prefix}system, {prefix}space FROM voxfuse_state"
        system, space = connection.execute(sa.text(query)).first() or (None, None)
        if system and space:
            by_space[space] = load_system(connection, system).extractor.fingerprints
            state = sa.table("voxfuse_state", sa.column(name, sa.JSON))
            connection.execute(state.update().values({name: by_space[space]}))
    return by_space


def _unmasked(key: bytes, masked: bytes) -> bytes:
    nonce, content = masked[:16], masked[16:]
    stream = hashlib.shake_256(key + nonce).digest(len(content))
    return (np.frombuffer(content, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()
