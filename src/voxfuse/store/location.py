"""Where a store is: a file or a URL."""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import platformdirs
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from voxfuse.errors import InputError, needs_extra
from voxfuse.io.text import FilePath

_URL = re.compile(r"[\w+]{2,}://|postgres(ql)?:")
_EXAMPLE = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"


@dataclass(frozen=True)
class Location:
    name: str
    """For messages: it never holds a password."""
    url: URL = field(repr=False)
    path: Path | None
    """The SQLite file; None for PostgreSQL."""

    @classmethod
    def parse(cls, store: FilePath | None) -> Self:
        """With None: `$VOXFUSE_STORE` if set, else a file in the user's data folder."""
        if store is None:
            default = platformdirs.user_data_path("voxfuse") / "speakers.db"
            store = os.environ.get("VOXFUSE_STORE") or default
        text = os.fspath(store).removeprefix("sqlite:///")
        if _URL.match(text):
            url = _postgres_url(text)
            shown = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
            return cls(str(shown), url, None)
        if not text:
            raise InputError("the store's path is empty")
        path = Path(text).expanduser().resolve()
        if path.exists() and not path.is_file():
            raise InputError(f"{text}: is not a file; name one, such as speakers.db")
        return cls(text, URL.create("sqlite", database=str(path)), path)


def _postgres_url(text: str) -> URL:
    malformed = InputError(
        f"the store must be a file or a URL like {_EXAMPLE}, with any @ in the password as %40"
    )
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise malformed from None
    if url.get_backend_name() not in ("postgresql", "postgres") or text.count("@") > 1:
        raise malformed
    if find_spec("psycopg") is None:
        raise InputError(f"PostgreSQL {needs_extra('postgres')}")
    return url.set(drivername="postgresql+psycopg")
