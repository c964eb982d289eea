"""Killed writers, simultaneous writers, and erasure."""

import os
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sqlalchemy import event

from tests.store.parts import (
    FORK,
    add_crowd,
    clip,
    killed_at_every_step,
    path,
    reduced,
    row_count,
    stored_bytes,
)
from voxfuse import InputError, Store, VoxfuseError
from voxfuse.errors import DiskError
from voxfuse.store.cohort import load_enrolled
from voxfuse.store.db import database, records, tables
from voxfuse.store.db.encryption import decrypt, encrypt, new_key
from voxfuse.store.errors import StoreUnavailableError, UnknownSpeakerError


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
    clips = [clip("john-1", 0, 2), clip("john-1", 3, 5)]
    matchers = len(store.system.recipe.matchers)

    def enrol():
        Store(location, system=reduced("spectrum")).enroll("john", clips, consent="form")

    def rows():
        counted = (tables.speakers, tables.references, tables.vectors, tables.audit)
        return [row_count(store, table) for table in (*counted, tables.matcher_references)]

    for _ in killed_at_every_step(enrol):
        assert rows() == [1, 1, 1, 1, matchers]
    assert rows() == [2, 3, 2, 2, 3 * matchers]
    assert store.identify(path("john-2"), closed=True).speaker == "john"


def test_eight_writers_create_and_fill_one_store(location):
    system, start = reduced("spectrum"), FORK.Barrier(8)

    def write(number):
        start.wait()
        with Store(location, system=system) as store:
            store.enroll(f"own {number}", clip("linda-1", 0, 2), force=True)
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
            stored = records.load_references(
                connection, tables.read_state(connection).current, gone
            )
        traces = [trace for person in gone for trace in (person.name.encode(), person.key)]
        before = stored_bytes(store)
        assert all(trace in before for trace in traces)
        traces += [
            own.reference.arrays["prosody"]["moments"].tobytes()[:64] for (own,) in stored.values()
        ]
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
    matrix = store._open.index()._matrix
    assert matrix.any()
    removed = store.remove("john")
    assert not matrix.any()
    assert not (tmp_path / "cache").exists()
    with pytest.raises(UnknownSpeakerError):
        store.remove("john")
    store.enroll("john", clip("linda-1"))
    assert store.speaker("john").id != removed.id
    assert [one.action for one in store.audit("john")] == ["enroll", "show"]


def test_a_loaded_cohort_follows_what_another_process_changes(store, location):
    def claim(where):
        return where.verify("john", clip("john-2"), remember=False)

    for name in ("john", "linda", "cori"):
        store.enroll(name, clip(f"{name}-1"))
    first = claim(store)
    assert claim(store) == first
    with Store(location) as other:
        other.enroll("cori", clip("john-1", 4, 9), force=True)
        assert claim(store) == claim(other)
        cori = other.remove("cori").id
    index = store._open.index()
    assert cori not in index._loaded[1]


def test_a_search_follows_what_another_process_changes(store, location):
    store.enroll("john", clip("john-1"))
    assert store.identify(clip("john-2"), closed=True).speaker == "john"
    with Store(location) as other:
        other.rename("john", "jack")
    assert store.identify(clip("john-2"), closed=True).speaker == "jack"


def test_a_discreet_claim_is_no_quicker_for_a_name_in_recent_use(store, monkeypatch):
    for name in ("john", "linda"):
        store.enroll(name, clip(f"{name}-1"))
    monkeypatch.setattr("voxfuse.store.index.load_enrolled", reads := Mock(wraps=load_enrolled))
    for claim, total in [(store.verify, 1), (store.verify, 1), (store.accepts, 2)]:
        claim("john", clip("john-2"), remember=False)
        assert reads.call_count == total


@given(st.binary(max_size=64), st.data())
def test_only_the_key_decrypts_and_any_change_is_noticed(content, data):
    encrypted = bytearray(encrypt(key := new_key(), content))
    assert decrypt(key, bytes(encrypted), "john") == content
    assert encrypted != encrypt(key, content)
    with pytest.raises(VoxfuseError, match="'john' is damaged"):
        decrypt(new_key(), bytes(encrypted), "john")
    encrypted[data.draw(st.integers(0, len(encrypted) - 1))] ^= 1
    with pytest.raises(VoxfuseError, match="'john' is damaged"):
        decrypt(key, bytes(encrypted), "john")


def test_a_forked_childs_enrolment_survives_the_parents_close_and_a_kill(store, location):
    store.enroll("earlier", clip("cori-1"))
    closed = FORK.Event()

    def enrol():
        closed.wait(60)
        store.enroll("john", clip("john-1"))
        os.kill(os.getpid(), signal.SIGKILL)

    (child := FORK.Process(target=enrol)).start()
    assert store.count() == 1
    store.close()
    closed.set()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    with Store(location, system=reduced("spectrum")) as again:
        assert [speaker.name for speaker in again.speakers()] == ["earlier", "john"]


def test_a_child_forked_during_a_transaction_refuses_the_file(tmp_path):
    def enrol():
        with pytest.raises(VoxfuseError, match="forked"):
            store.enroll("john", clip("john-1"))

    with Store(tmp_path / "a.db", system=reduced("spectrum")) as store:
        with store.database.reading():
            (child := FORK.Process(target=enrol)).start()
        child.join()
        assert (child.exitcode, store.count()) == (0, 0)


def test_a_dump_that_a_removal_overtakes_is_whole(postgres):
    def dump(*options):
        command = ["pg_dump", "--data-only", "--exclude-table=*system_files", *options, postgres]
        lines = subprocess.check_output(command, text=True).splitlines()
        return [line for line in lines if "\t" in line]

    with Store(postgres, system=reduced("prosody")) as store, ThreadPoolExecutor(1) as pool:
        add_crowd(store, ["staying", "leaving"])
        before = dump()
        assert sum("staying" in row or "leaving" in row for row in before) == 2
        with store.database.reading() as connection:
            # pg_dump, too, takes its snapshot before it locks the tables.
            snapshot = connection.exec_driver_sql("SELECT pg_export_snapshot()").scalar()
            removal = pool.submit(store.remove, "leaving")
            while store.count() == 2 and not removal.done():
                time.sleep(0.05)
            assert sorted(dump("--snapshot", snapshot)) == sorted(before)
        assert removal.result().name == "leaving"
        assert b"leaving" not in stored_bytes(store)


def test_a_removal_says_when_a_reader_keeps_the_bytes(store, location, monkeypatch):
    add_crowd(store, ["staying", "leaving"])
    with store.database.reading() as connection, monkeypatch.context() as patch:
        tables.read_state(connection)
        patch.setattr(database, "_PATIENCE_S", 0.3)
        impatient = Store(location)  # SQLite's own wait is set when a store is opened.
        with impatient, pytest.raises(StoreUnavailableError, match="Repeat the removal"):
            impatient.remove("leaving")
    with pytest.raises(UnknownSpeakerError):
        store.remove("leaving")
    assert b"leaving" not in stored_bytes(store)


def test_a_full_disk_is_no_fault_of_the_input(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_PRAGMAS", ("max_page_count = 8",))
    with pytest.raises(DiskError, match="disk is full"):
        Store(tmp_path / "a.db", system=reduced("prosody"))


def test_sqlite_needs_no_returning_clause(tmp_path, monkeypatch):
    """It came with SQLite 3.35, and Debian 11 and RHEL 9 have 3.34."""

    def refuse(connection, cursor, statement, *_):
        assert "RETURNING" not in statement

    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 34, 1))
    with Store(tmp_path / "a.db", system=reduced("spectrum")) as store:
        event.listen(store.database._engine, "before_cursor_execute", refuse)
        store.enroll("john", clip("john-1"))
        store.verify("john", clip("john-2"), challenge=store.challenge("john").id)
        assert store.verify("john", clip("john-2"), threshold=0).accepted
        assert store.remove("john").recordings == 1


def test_sqlite_asks_macos_for_a_full_sync(tmp_path):
    with (
        Store(tmp_path / "a.db", system=reduced("prosody")) as store,
        store.database.reading() as connection,
    ):
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
