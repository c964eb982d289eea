"""The SHA-256 of a file's bytes."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

_TIMESTAMP_STEP_NS = 2_000_000_000


def content_hash(path: Path) -> bytes:
    """Hash a long file once for all of its segments, unless it may just have been rewritten."""
    status = path.stat()
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    settled = time.time_ns() - changed > _TIMESTAMP_STEP_NS
    hash_file = _hash_file if settled else _hash_file.__wrapped__
    return hash_file(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=256)
def _hash_file(path: Path, version: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
