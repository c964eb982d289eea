import pytest

from tests.store.parts import clip, manifest, path, reduced, row_count
from voxfuse import Store, System
from voxfuse.store import enroll
from voxfuse.store.db import tables
from voxfuse.store.errors import ConflictError

PEOPLE = {"john": f"{path('john-1')}@0-4", "linda": f"{path('linda-1')}@0-4"}
ROWS = [f"{file},{name}" for name, file in PEOPLE.items()]


@pytest.fixture
def filled(store):
    for name, file in PEOPLE.items():
        store.enroll(name, file)
    return store


def test_a_recalibrated_system_needs_no_audio(filled, location):
    assert filled.identify(clip("john-2"), closed=True).speaker == "john"
    with Store(location, system=filled.system) as other:
        other.reenroll(reduced("spectrum", highest=0.25))
    found = filled.identify(clip("john-2"), closed=True)
    assert (found.speaker, found.candidates[0].log10_lr) == ("john", 0.25)
    assert row_count(filled, tables.vectors) == row_count(filled, tables.references) == 2


def test_the_store_works_throughout_and_drops_nobody(filled, tmp_path):
    new, files = reduced("prosody"), row_count(filled, tables.system_files)
    with pytest.raises(ConflictError, match="--manifest"):
        filled.reenroll(new)

    def meanwhile(stage, done, total):
        found = filled.identify(clip("john-2"), closed=True)
        assert (found.speaker, found.system) == ("john", "spectrum")
        if stage == "Indexing":
            filled.enroll("cori", clip("cori-1"))

    with pytest.raises(ConflictError, match="missing for 'cori'"):
        filled.reenroll(new, manifest(tmp_path, *ROWS), jobs=1, progress=meanwhile)
    assert filled.system.name == "spectrum"

    listed = manifest(tmp_path, *ROWS, f"{path('cori-1')}@0-3,cori", f"{path('cori-2')},removed")
    result = filled.reenroll(new, listed, jobs=1)
    assert (result.added, result.speakers) == (1, 3)
    assert result.warnings == ("not enrolled, so left out: 'removed'",)
    expected = new.compare(PEOPLE["john"], clip("john-2")).log10_lr
    assert filled.verify("john", clip("john-2")).log10_lr == expected
    assert filled.identify(clip("john-2")).enrolled == row_count(filled, tables.references) == 3
    assert row_count(filled, tables.system_files) == files


def test_other_or_fewer_recordings_need_force(filled, tmp_path):
    new = reduced("prosody")
    filled.enroll("linda", clip("linda-2"))
    listed = manifest(tmp_path, f"{path('john-2')}@0-3,john", ROWS[1])
    with pytest.raises(ConflictError, match=r"(?s)'john', 'linda'.*was not enrolled for 'john'"):
        filled.reenroll(new, listed, jobs=1)
    with pytest.raises(ConflictError, match=r"missing for 'john'\."):
        filled.reenroll(new, force=True)
    result = filled.reenroll(new, listed, jobs=1, force=True)
    assert result.warnings == ("fewer recordings than before: 'linda'",)


def test_naming_the_system_in_use_gives_up_a_move(filled, tmp_path):
    with pytest.raises(ConflictError):
        filled.reenroll(reduced("prosody"), manifest(tmp_path, ROWS[0]), jobs=1)
    assert row_count(filled, tables.references) == 3
    filled.reenroll(filled.system)
    assert row_count(filled, tables.references) == row_count(filled, tables.vectors) == 2


def test_an_enrolment_that_the_switch_overtakes_is_redone(store, monkeypatch):
    extract = enroll.extract_additions

    def switch_then_extract(*arguments):
        monkeypatch.undo()
        store.reenroll(reduced("prosody"))
        return extract(*arguments)

    monkeypatch.setattr(enroll, "extract_additions", switch_then_extract)
    store.enroll("john", clip("john-1"))
    assert "prosody/moments" in store.export("john")["references"][0]


def test_dropping_a_cue_needs_no_audio_and_erases_its_references(location, tmp_path):
    whole, one_cue = System.load("default"), reduced("spectrum")
    with Store(location, system=whole) as store:
        store.enroll("john", PEOPLE["john"])
        assert row_count(store, tables.matcher_references) == len(whole.recipe.matchers) > 2
        with pytest.raises(ConflictError, match="--system SYSTEM`"):
            Store(location, system=one_cue)

        assert store.reenroll(one_cue).added == 0
        assert row_count(store, tables.matcher_references) == len(one_cue.recipe.matchers) == 2
        (found,) = store.identify(clip("john-2")).candidates
        assert found.log10_lr == one_cue.compare(PEOPLE["john"], clip("john-2")).log10_lr

        with pytest.raises(ConflictError, match="--manifest"):
            store.reenroll(whole)
        assert store.reenroll(whole, manifest(tmp_path, ROWS[0]), jobs=1).added == 1
        (found,) = store.identify(clip("john-2")).candidates
        assert found.log10_lr == whole.compare(PEOPLE["john"], clip("john-2")).log10_lr
        store.remove("john")
        assert row_count(store, tables.matcher_references) == 0
