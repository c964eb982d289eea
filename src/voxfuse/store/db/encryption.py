"""AES-256-GCM of what is stored of a speaker, under that speaker's own random key.

A database leaves stale copies of deleted rows in its pages, and only rewriting a table is sure to
clear them. With keys, removal rewrites one small table, and any stale reference is noise. The keys
lie in the same database, so this is for erasure: it does not protect a stolen file.
"""

import hmac
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from voxfuse.store.errors import DamagedSpeakerError

_KEY_BYTES = 32
_NONCE_BYTES = 12


def new_key() -> bytes:
    return secrets.token_bytes(_KEY_BYTES)


def encrypt(key: bytes, content: bytes) -> bytes:
    """Return a random nonce, followed by the ciphertext and its tag."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + _cipher(key).encrypt(nonce, content, None)


def decrypt(key: bytes, encrypted: bytes, speaker: str) -> bytes:
    try:
        return _cipher(key).decrypt(encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError):
        raise DamagedSpeakerError(speaker) from None


def keyed_digest(key: bytes, digest: str) -> str:
    """Return an HMAC of a file's digest. The digest itself would show that it was enrolled."""
    return hmac.new(key, digest.encode(), "sha256").hexdigest()


def _cipher(key: bytes) -> AESGCM:
    """Derive the cipher's key, since the speaker's key also makes digests."""
    return AESGCM(hmac.digest(key, b"encryption", "sha256"))
