from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from sqlalchemy import update

from tests.store.parts import clip, row_count
from voxfuse.store.db import tables
from voxfuse.store.db.attempts import AttemptLimit
from voxfuse.store.errors import LockedError
from voxfuse.system.extractor import Extractor

LIMIT = AttemptLimit(failures=2, seconds=600)


def attempt(store, file, name="john"):
    try:
        return store.accepts(name, clip(file), threshold=0, remember=False, limit=LIMIT)
    except LockedError:
        return "locked"


@pytest.mark.parametrize(
    ("file", "told"), [("linda-1", [False] * 2 + ["locked"] * 4), ("john-2", [True] * 6)]
)
def test_attempts_at_the_same_moment_cannot_pass_the_limit(store, monkeypatch, file, told):
    store.enroll("john", clip("john-1", 0, 6))
    probe, together = store.system.extract(clip(file)), Barrier(6)
    monkeypatch.setattr(Extractor, "extract", lambda *_, **__: (together.wait(60), probe)[1])
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(lambda _: attempt(store, file), range(6)), key=str) == told


def test_failures_count_per_name_until_they_expire_or_are_erased(store):
    def age(seconds):
        time = tables.timestamp(datetime.now(UTC) - timedelta(seconds=seconds))
        with store.database.writing() as connection:
            connection.execute(update(tables.failed_attempts).values(time=time))

    store.enroll("john", clip("john-1", 0, 6))
    files = ("linda-1", "john-2", "linda-1", "john-2")
    assert [attempt(store, file) for file in files] == [False, True, False, "locked"]
    assert store.audit("john")[-1].outcome == "locked"
    assert attempt(store, "linda-1", name="jane") is False
    assert store.verify("john", clip("john-2"), threshold=0, remember=False).accepted
    age(500)
    with store.database.reading() as connection:
        assert LIMIT.locked(connection) == {1: pytest.approx(75, abs=25)}
    with pytest.raises(LockedError) as lock:
        store.verify("john", clip("john-2"), limit=LIMIT)
    assert 50 < lock.value.seconds <= 100
    age(601)
    assert [attempt(store, "john-2"), attempt(store, "linda-1")] == [True, False]
    assert row_count(store, tables.failed_attempts) == 1
    store.remove("john")
    assert row_count(store, tables.failed_attempts) == 0
