"""Moving a store to another system, while it stays in use.

The new references and vectors are built beside the old, in small transactions that a rerun keeps.
One last transaction checks that everybody has them, and switches.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sqlalchemy import Connection, delete, exists, func, select, update

from voxfuse.runtime.workers import Workers
from voxfuse.store import audit, records, tables
from voxfuse.store.batches import Listed, extract_new
from voxfuse.store.database import Database
from voxfuse.store.enrolment import without_repeats
from voxfuse.store.errors import ConflictError
from voxfuse.store.extraction import Extraction
from voxfuse.store.results import Reenrolment
from voxfuse.store.shortlist import add_vectors
from voxfuse.store.state import State, begin_change, keep_system, read_state
from voxfuse.system.system import System
from voxfuse.types import Progress

_BATCH = 200
_SHOWN = 10
_speakers, _references, _vectors = tables.speakers.c, tables.references.c, tables.vectors.c


def reenroll(
    database: Database,
    system: System,
    listed: Mapping[str, Listed] | None,
    *,
    force: bool,
    jobs: Workers,
    progress: Progress,
    actor: str | None,
) -> Reenrolment:
    prints, added = system.fingerprints, 0
    warnings: list[str] = []
    with database.reading() as connection:
        state, names = read_state(connection), set(connection.scalars(select(_speakers.name)))
        _lost_faces(connection, system, force=force)
    needs_audio = state.space != prints.references
    if needs_audio and names and listed is None and state.next_space != prints.references:
        raise ConflictError(
            f"the system {system.name!r} makes other references, and the store keeps no audio; "
            "give the recordings again with --manifest"
        )
    _aim(database, system)
    if state.system != prints.calibration:
        if needs_audio and listed:
            if strangers := listed.keys() - names:
                warnings.append(f"not enrolled, so left out: {_some(sorted(strangers))}")
            wanted = {
                name: Listed([source for source in own.sources if not source.is_photo()])
                for name, own in listed.items()
                if name in names
            }
            for name, heard, faults in extract_new(
                database, system, wanted, count_voices=False, jobs=jobs, progress=progress
            ):
                count, left_out = _add(database, system, name, heard, force=force)
                added, warnings = added + count, warnings + faults + left_out
        _make_vectors(database, system, progress, len(names))
        warnings += _switch(database, system, warnings, force=force, actor=actor)
    _sweep(database)
    with database.reading() as connection:
        count = records.count_people(connection)
    return Reenrolment(system.name, prints.calibration, count, added, tuple(warnings))


def _aim(database: Database, system: System) -> None:
    """Make this the next system, or give up a move if it is the one in use."""
    prints = system.fingerprints
    _sweep(database)
    with database.writing() as connection:
        state = begin_change(connection)
        if state.system == prints.calibration:
            connection.execute(update(tables.state).values(next_system=None, next_space=None))
        elif state.next_system != prints.calibration:
            keep_system(connection, system)
            aim = {"next_system": prints.calibration, "next_space": prints.references}
            connection.execute(update(tables.state).values(aim))


@contextmanager
def _step(database: Database, system: System) -> Iterator[tuple[Connection, State]]:
    with database.writing() as connection:
        state = begin_change(connection)
        if state.next_system != system.fingerprints.calibration:
            raise ConflictError("another reenroll has taken over this store")
        yield connection, state


def _add(
    database: Database, system: System, name: str, heard: list[Extraction], *, force: bool
) -> tuple[int, list[str]]:
    """Unless forced, take only audio that was enrolled, so that a wrong label swaps no voice."""
    if not heard:
        return 0, []
    with _step(database, system) as (connection, state):
        if (person := records.find_person(connection, name)) is None:
            return 0, []
        (old,), (new,) = (
            records.load_references(connection, space, [person])
            for space in (state.space, system.fingerprints.references)
        )
        taken = [one for one in heard if force or records.repeats(old, one)]
        fresh, warnings = without_repeats(new, taken)
        records.add_references(connection, system, person, fresh)
        stale = (_vectors.speaker == person.id, _vectors.system != state.system)
        connection.execute(delete(tables.vectors).where(*stale))
    others = (one.name for one in heard if one not in taken)
    return len(fresh), warnings + [f"{one} was not enrolled for {name!r}" for one in others]


def _make_vectors(database: Database, system: System, progress: Progress, total: int) -> None:
    done = last = 0
    while True:
        with _step(database, system) as (connection, state):
            ids = _vector_batch(connection, state, system, after=last)
        if not ids:
            return
        done, last = done + len(ids), ids[-1]
        progress("Indexing", min(done, total), total)


def _vector_batch(connection: Connection, state: State, system: System, *, after: int) -> list[int]:
    space = system.fingerprints.references
    query = select(_speakers.id).where(
        _speakers.id > after,
        exists().where(_references.speaker == _speakers.id, _references.space == space),
        ~exists().where(_vectors.speaker == _speakers.id, _vectors.system == state.next_system),
    )
    ids = list(connection.scalars(query.order_by(_speakers.id).limit(_BATCH)))
    if people := records.people_by_id(connection, ids):
        stored = records.load_references(connection, space, people)
        models = [records.pooled(system, own) for own in stored]
        add_vectors(connection, state, system, people, models)
    return ids


def _switch(
    database: Database, system: System, faults: list[str], *, force: bool, actor: str | None
) -> list[str]:
    with _step(database, system) as (connection, state):
        old, new = (
            select(func.count())
            .where(_references.speaker == _speakers.id, _references.space == space)
            .scalar_subquery()
            for space in (state.space, state.next_space)
        )
        short = connection.execute(select(_speakers.name, new).where(new < old)).all()
        lacking = [name for name, count in short if not count or not force]
        if lacking:
            causes = "".join(f"\n  {fault}" for fault in faults[:_SHOWN])
            raise ConflictError(
                f"the store still uses its old system, as recordings are missing for "
                f"{_some(lacking)}. Add them to the manifest, or remove those speakers, and run "
                f"it again. With --force, other or fewer recordings will do.{causes}"
            )
        last = 0
        while ids := _vector_batch(connection, state, system, after=last):
            last = ids[-1]
        if faceless := _lost_faces(connection, system, force=force):
            connection.execute(delete(tables.references).where(records.IS_FACE))
        now = {"system": state.next_system, "space": state.next_space}
        connection.execute(update(tables.state).values(**now, next_system=None, next_space=None))
        audit.record(connection, actor, "reenroll", outcome=f"{state.system} to {now['system']}")
    losses = {
        "fewer recordings than before": [row.name for row in short],
        "faces were dropped, and can be enrolled again": faceless,
    }
    return [f"{loss}: {_some(names)}" for loss, names in losses.items() if names]


def _lost_faces(connection: Connection, system: System, *, force: bool) -> list[str]:
    """Name those whose faces this system cannot use. Unless forced, there must be none."""
    others = select(_references.speaker).where(
        records.IS_FACE, _references.space != records.face_space(system)
    )
    query = select(_speakers.name).where(_speakers.id.in_(others)).order_by(_speakers.id)
    names = list(connection.scalars(query))
    if names and not force:
        raise ConflictError(
            f"the system {system.name!r} lacks the face matcher that enrolled {_some(names)}. "
            "With --force their faces are dropped, and can then be enrolled again"
        )
    return names


def _sweep(database: Database) -> None:
    """Delete what belongs to neither the system in use nor the next, a little at a time."""
    last = 0
    while True:
        with database.writing() as connection:
            state = begin_change(connection)
            systems = [state.system, state.next_system or state.system]
            spaces = [state.space, state.next_space or state.space]
            query = select(_speakers.id).where(_speakers.id > last).order_by(_speakers.id)
            ids = list(connection.scalars(query.limit(_BATCH)))
            if not ids:
                files = tables.system_files
                connection.execute(delete(files).where(files.c.system.not_in(systems)))
                return
            for table, unused in (
                (tables.references, _references.space.not_in(spaces) & ~records.IS_FACE),
                (tables.vectors, _vectors.system.not_in(systems)),
            ):
                connection.execute(delete(table).where(table.c.speaker.in_(ids), unused))
            last = ids[-1]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(map(repr, names[:_SHOWN])) + more
