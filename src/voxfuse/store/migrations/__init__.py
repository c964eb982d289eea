"""Bringing a database to the present schema. Revisions in `versions/` are numbered from 1."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

HEAD = "1"
VERSION_TABLE = "voxfuse_version"
_ALEMBIC = threading.Lock()
"""Alembic keeps its context in module globals."""


def schema_version(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))


def is_known(version: str) -> bool:
    return version.isdecimal() and int(version) <= int(HEAD)


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, "head")
