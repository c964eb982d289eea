"""Masking what is stored of a speaker with that speaker's own random key.

A database leaves stale copies of deleted rows in its pages, and only rewriting a table is sure to
clear them. With keys, removal rewrites one small table, and any stale reference is noise. The keys
lie in the same database, so this is for erasure: it does not protect a stolen file.
"""

import hashlib
import hmac
import secrets

import numpy as np

_KEY_BYTES, _NONCE_BYTES = 32, 16


def new_key() -> bytes:
    return secrets.token_bytes(_KEY_BYTES)


def seal(key: bytes, content: bytes) -> bytes:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + _masked(key + nonce, content)


def unseal(key: bytes, sealed: bytes) -> bytes:
    return _masked(key + sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:])


def keyed_digest(key: bytes, digest: str) -> str:
    """A plain digest would show whoever has the audio that it was once enrolled."""
    return hmac.new(key, digest.encode(), "sha256").hexdigest()


def _masked(seed: bytes, content: bytes) -> bytes:
    stream = hashlib.shake_256(seed).digest(len(content))
    return (np.frombuffer(content, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()
