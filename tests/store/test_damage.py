"""A damaged row names its speaker, and harms nobody else."""

import pytest
from sqlalchemy import delete, update

from tests.store.parts import clip, manifest, path
from voxfuse.store import DamagedSpeakerError
from voxfuse.store.db import tables

DAMAGE = {
    "a matcher's row is missing": (
        delete(tables.matcher_references).where(tables.matcher_references.c.reference == 2)
    ),
    "a fingerprint is changed": (
        update(tables.references).where(tables.references.c.speaker == 2).values(signature=b"?")
    ),
    "every row is unreadable": (
        update(tables.speakers).where(tables.speakers.c.id == 2).values(key=b"?")
    ),
}


@pytest.fixture
def damage(store):
    for name in ("john", "linda", "cori"):
        store.enroll(name, clip(f"{name}-1", 0, 6))

    def apply(change):
        with store.database.writing() as connection:
            connection.execute(change)
        store._open._index = None  # As in a process that starts afterwards.

    return apply


@pytest.mark.parametrize("kind", DAMAGE)
def test_damaged_references(store, damage, kind, tmp_path):
    damage(DAMAGE[kind])
    with pytest.raises(DamagedSpeakerError, match="'linda' is damaged"):
        store.verify("linda", clip("linda-2"))
    assert store.accepts("linda", clip("linda-2")) is False
    assert store.verify("john", path("john-2")).accepted
    found = store.identify(clip("john-2"), closed=True)
    assert (found.speaker, found.notices[-1].values) == ("john", {"speaker": "linda"})
    assert store.check().damaged == ("linda",)
    rows = (f"{path(f'{name}-2')}@0-3,{name}" for name in ("linda", "cori"))
    listed = store.enroll_corpus(manifest(tmp_path, *rows), jobs=1)
    assert (listed.added, "'linda' is damaged" in listed.refused[0]) == (1, True)
    store.remove("linda")
    store.enroll("linda", clip("linda-1"))
    assert (store.check().damaged, store.identify(clip("john-2")).notices) == ((), ())


def test_a_damaged_vector_is_made_again_by_the_next_enrolment(store, damage):
    damage(update(tables.vectors).where(tables.vectors.c.speaker == 2).values(vector=b"?"))
    assert store.verify("john", path("john-2")).accepted
    assert store.check().damaged == ("linda",)
    store.enroll("linda", clip("linda-2"))
    assert store.check().damaged == ()
