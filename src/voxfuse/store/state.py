"""The store's own copy of its system, and the one row that says which system is in use."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update

from voxfuse.store import tables
from voxfuse.system.system import System


@dataclass(frozen=True)
class State:
    revision: int
    """Counts changes, in the order of their commits."""
    removed_at: int
    """The revision of the last removal."""
    system: str
    """The calibration fingerprint of the system in use."""
    space: str
    """Its references fingerprint."""
    next_system: str | None
    """With `next_space`, the same for a system that the store is moving to."""
    next_space: str | None


def read_state(connection: Connection) -> State:
    return State(*connection.execute(select(tables.state)).one())


def begin_change(connection: Connection) -> State:
    """Take the next revision. Its row stays locked, so changes happen one at a time."""
    connection.execute(update(tables.state).values(revision=tables.state.c.revision + 1))
    return read_state(connection)


def take_turn(connection: Connection) -> None:
    """Take the same lock, for a write that changes no speaker."""
    connection.execute(select(tables.state).with_for_update())


def initialise(connection: Connection, system: System) -> None:
    prints = system.fingerprints
    row = {"revision": 0, "removed_at": 0, "system": prints.calibration, "space": prints.references}
    connection.execute(insert(tables.state), row)
    keep_system(connection, system)


def keep_system(connection: Connection, system: System) -> None:
    files, fingerprint = tables.system_files, system.fingerprints.calibration
    connection.execute(delete(files).where(files.c.system == fingerprint))
    with tempfile.TemporaryDirectory() as scratch:
        system.save(folder := Path(scratch) / "system")
        for path in folder.iterdir():
            row = {"system": fingerprint, "name": path.name, "content": path.read_bytes()}
            connection.execute(insert(files), row)


def load_system(connection: Connection, fingerprint: str) -> System:
    files = tables.system_files.c
    query = select(files.name, files.content).where(files.system == fingerprint)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in connection.execute(query):
            (Path(folder) / Path(name).name).write_bytes(content)
        return System.load(folder)
