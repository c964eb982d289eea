"""Killed writers, simultaneous writers, and erasure."""

import multiprocessing
import os
import signal
from itertools import count

import numpy as np
import pytest
from sqlalchemy import Engine, event

from tests.store.parts import add_crowd, clip, path, reduced, row_count, stored_bytes
from voxfuse import InputError, Store
from voxfuse.store import records, tables
from voxfuse.store.encryption import new_key, seal, unseal
from voxfuse.store.errors import UnknownSpeakerError

FORK = multiprocessing.get_context("fork")


def killed_at_every_step(work, stride=1):
    """Run `work` in a child that dies before its first SQL statement or commit, then before its
    second, and so on. Yield after each death, and end when it gets through."""

    def child(steps):
        def step(*_):
            if next(steps) == 0:
                os.kill(os.getpid(), signal.SIGKILL)

        for moment in ("before_cursor_execute", "commit"):
            event.listen(Engine, moment, step)
        work()

    for allowed in count(0, stride):
        process = FORK.Process(target=child, args=[count(allowed, -1)])
        process.start()
        process.join()
        if process.exitcode == 0:
            assert allowed > 10
            return
        assert process.exitcode == -signal.SIGKILL
        yield


def test_a_killed_creation_leaves_no_half_store(location):
    import alembic.command  # noqa: F401 (imported once here, not in each child)

    system = reduced("prosody")
    for _ in killed_at_every_step(lambda: Store(location, system=system), stride=3):
        try:
            Store(location, create=False).close()
        except InputError as error:
            assert "there is no store here" in str(error)  # noqa: PT017
    with Store(location, create=False) as store:
        assert store.system.fingerprints == system.fingerprints


def test_a_killed_enrolment_is_all_or_nothing(store, location):
    store.enroll("earlier", clip("cori-1"))
    store.close()
    clips = [clip("john-1", 0, 2), clip("john-1", 3, 5)]

    def enrol():
        Store(location, system=reduced("spectrum")).enroll("john", clips, consent="form")

    def rows():
        counted = (tables.speakers, tables.references, tables.vectors, tables.audit)
        found = [row_count(store, table) for table in counted]
        store.close()  # A connection must not cross a fork.
        return found

    for _ in killed_at_every_step(enrol):
        assert rows() == [1, 1, 1, 1]
    assert rows() == [2, 3, 2, 2]
    assert store.identify(path("john-2"), closed=True).speaker == "john"


def test_eight_writers_create_and_fill_one_store(location):
    system, start = reduced("spectrum"), FORK.Barrier(8)

    def write(number):
        start.wait()
        with Store(location, system=system) as store:
            store.enroll(f"own {number}", clip("linda-1", 0, 2))
            store.enroll("repeated", clip("cori-1", 0, 2))
            name, third = ("john-1", "john-2")[number % 2], 2 * (number // 2)
            part = clip(name, third, third + 2)
            store.enroll("shared", part, consent=f"form {number}", force=True)

    writers = [FORK.Process(target=write, args=[number]) for number in range(8)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 8
    with Store(location) as store:
        recordings = {one.name: one.recordings for one in store.speakers()}
        assert recordings == {f"own {n}": 1 for n in range(8)} | {"repeated": 1, "shared": 8}
        assert len(store.speaker("shared").consent) == 8
        assert store.identify(clip("john-1")).enrolled == 10


def test_removal_leaves_nothing_in_the_bytes(location):
    random = np.random.default_rng(0)
    names = [f"person-{random.bytes(8).hex()}" for _ in range(300)]
    with Store(location, system=reduced("prosody")) as store:
        add_crowd(store, names)
        store.verify(names[0], clip("john-1"))
        with store.database.writing() as connection:
            connection.exec_driver_sql("ANALYZE")
            gone = [records.require_person(connection, name) for name in names[::15]]
            stored = records.load_references(connection, store.system.fingerprints.references, gone)
        traces = [trace for person in gone for trace in (person.name.encode(), person.key)]
        before = stored_bytes(store)
        assert all(trace in before for trace in traces)
        traces += [own.reference.arrays["prosody"]["moments"].tobytes()[:64] for (own,) in stored]
        for person in gone:
            store.remove(person.name)
        after = stored_bytes(store)
        assert [trace for trace in traces if trace in after] == []
        assert names[1].encode() in after
        assert store.count() == row_count(store, tables.references) == 280
        (verified,) = (one for one in store.audit() if one.action == "verify")
        assert (verified.speaker_id, verified.speaker) == (gone[0].id, None)


def test_removal_reaches_memory_and_no_cache_is_written(store, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXFUSE_CACHE", str(tmp_path / "cache"))
    store.enroll("john", path("john-1"))
    store.identify(clip("john-2"))
    matrix = store._in_use[1]._matrix
    assert matrix.any()
    removed = store.remove("john")
    assert not matrix.any()
    assert not (tmp_path / "cache").exists()
    with pytest.raises(UnknownSpeakerError):
        store.remove("john")
    store.enroll("john", clip("linda-1"))
    assert store.speaker("john").id != removed.id
    assert [one.action for one in store.audit("john")] == ["enroll", "show"]


def test_sealed_bytes_are_noise_without_the_key():
    key, content = new_key(), bytes(4096)
    sealed = seal(key, content)
    assert unseal(key, sealed) == content
    assert sealed != seal(key, content)
    assert len(set(unseal(new_key(), sealed))) > 250
