import io
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import voxfuse
from tests.signals import NOT_SPEECH, RATE
from tests.store.parts import add_crowd, clip, manifest, path, reduced, row_count
from voxfuse import InputError, Store, TooLittleSpeechError
from voxfuse.io.source import load_recording
from voxfuse.matchers.base import Pairs
from voxfuse.store import corpus
from voxfuse.store.db import database, tables
from voxfuse.store.errors import (
    ConflictError,
    NameTakenError,
    OddRecordingError,
    StoreUnavailableError,
    UnknownSpeakerError,
)
from voxfuse.store.identify import SHORTLIST_SIZE


def test_every_way_in_gives_the_ratio_of_compare(store):
    known = [clip("john-1"), clip("john-1", 4, 8)]
    store.enroll("john", known[0], consent="form 1")
    assert store.enroll("john", known[1], consent="form 2").recordings == 2
    expected = voxfuse.compare(known, path("john-2"), system=store.system)
    upload = load_recording(io.BytesIO(Path(path("john-2")).read_bytes()))
    for probe in (path("john-2"), clip("john-2", 0, 60), upload, store.system.extract(upload)):
        assert store.verify("john", probe).log10_lr == expected.log10_lr
    (candidate,) = store.identify(upload).candidates
    assert candidate.log10_lr == expected.log10_lr
    unbounded = expected.offset + expected.cues["spectrum"].contribution
    assert candidate.unbounded_log10_lr == pytest.approx(unbounded)
    assert store.speaker("john").consent == ("form 1", "form 2")


def test_too_little_speech_stores_nothing(store):
    with pytest.raises(TooLittleSpeechError):
        store.enroll("john", [clip("john-1"), (NOT_SPEECH["hum"], RATE)])
    assert store.speakers() == []
    with pytest.raises(UnknownSpeakerError):
        store.verify("john", clip("john-1"))
    found = store.identify(clip("john-1"), closed=True)
    assert (found.speaker, found.candidates) == (None, ())


def test_other_voices_cannot_outvote_the_enrolled_one(store):
    store.enroll("john", path("john-1"))
    others = [path("linda-1"), path("linda-2")]
    with pytest.raises(OddRecordingError, match=r"linda-1.*linda-2"):
        store.enroll("john", others)
    assert store.speaker("john").recordings == 1
    assert store.enroll("john", others, force=True).recordings == 3


def test_the_same_audio_counts_once(store):
    result = store.enroll("john", [clip("john-1", 1, 3), path("john-1"), path("john-1")])
    assert (result.added, len(result.warnings)) == (1, 2)
    assert [notice.code for notice in result.notices] == ["repeat"] * 2
    assert result.speech_seconds > 8
    assert store.enroll("john", clip("john-1", 2, 6)).added == 0


def test_adding_to_a_name_in_use_can_be_refused(store):
    first = store.enroll("john", clip("john-1"), consent="form 1", only_new=True)
    with pytest.raises(NameTakenError):
        store.enroll("john", clip("john-2"), consent="form 2", only_new=True)
    second = store.enroll("john", clip("john-2"), consent="form 3")
    assert (first.created, second.created, second.recordings) == (True, False, 2)
    assert second.consent == ("form 1", "form 3")


def test_a_recording_may_be_bytes_or_an_open_file(store):
    store.enroll("john", Path(path("john-1")).read_bytes())
    with Path(path("john-2")).open("rb") as file:
        assert store.verify("john", file, threshold=0).accepted


def test_names_stay_text(store):
    names = ["=1+1", "<b>x</b>", "../x", "x'); DROP TABLE voxfuse_speakers; --", "%", "Zoë 李"]
    for name in names:
        store.enroll(name, clip("john-1"), consent=name, force=True)
    assert [(one.name, *one.consent) for one in store.speakers()] == [(n, n) for n in names]
    assert [one.name for one in store.speakers(offset=1, limit=2)] == names[1:3]
    assert store.remove("Zoe\N{COMBINING DIAERESIS} 李 ").name == "Zoë 李"


def test_a_store_keeps_its_system_and_refuses_another(store, location, monkeypatch):
    store.enroll("john", clip("john-1"))
    monkeypatch.setenv("VOXFUSE_SYSTEM", "no such system")
    with Store(location) as again:
        results = [one.verify("john", clip("john-2"), remember=False) for one in (again, store)]
        assert results[0] == results[1]
    with pytest.raises(ConflictError, match="reenroll --system SYSTEM --manifest"):
        Store(location, system="default")


def test_the_migrations_make_the_schema_and_a_newer_one_is_refused(store, location):
    scripts = ScriptDirectory(str(database.MIGRATIONS))
    assert scripts.get_current_head() == database.SCHEMA_VERSION
    with store.database.writing() as connection:
        options = {"version_table": database.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        connection.exec_driver_sql("UPDATE voxfuse_version SET version_num = '99'")
    with pytest.raises(InputError, match="upgrade voxfuse"):
        Store(location)


def test_an_open_store_writes_nothing_after_a_later_migration(store):
    with store.database.writing() as connection:
        connection.exec_driver_sql(f"ALTER TABLE {tables.state.name} RENAME TO later")
    with pytest.raises(StoreUnavailableError, match="upgrade this one"):
        store.enroll("john", clip("john-1"))
    assert tables.state.name.endswith(f"_{database.SCHEMA_VERSION}")


@pytest.mark.parametrize("exists", [False, True])
def test_files_are_private(tmp_path, exists):
    if exists:
        (tmp_path / "a.db").touch(0o666)
    with Store(tmp_path / "a.db", system=reduced("spectrum")):
        modes = {one.name: stat.S_IMODE(one.stat().st_mode) for one in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["a.db", "a.db-wal", "a.db-shm"], 0o600)


def test_an_open_store_follows_what_another_writes(store, location):
    add_crowd(store, map(str, range(2 * SHORTLIST_SIZE + 10)))
    probe = clip("linda-2", 0, 8)
    assert store.identify(probe).speaker is None
    with Store(location, system=store.system) as other:
        other.enroll("linda", path("linda-1"))
        assert store.identify(probe).speaker == "linda"
        other.remove("3")
        assert store.identify(probe).speaker == "linda"
        other.enroll("twin", path("linda-1"), force=True)
        assert store.identify(probe).outcome == "ambiguous"
        other.remove("linda")
    found = store.identify(probe)
    assert (found.speaker, found.enrolled) == ("twin", store.count())


def test_a_system_without_vectors_scores_everybody(location):
    with Store(location, system=reduced("prosody")) as store:
        store.enroll("john", path("john-1"))
        add_crowd(store, map(str, range(SHORTLIST_SIZE + 5)))
        store.remove("7")
        assert store.identify(path("john-2"), closed=True).speaker == "john"


@pytest.mark.parametrize("search", ["neural", "spectrum"])
def test_the_recipe_names_the_matcher_that_shortlists(tmp_path, monkeypatch, search):
    whole = voxfuse.System.load("default")
    system = whole.changed(recipe=whole.recipe.model_copy(update={"search": search}))
    monkeypatch.setattr("voxfuse.store.identify.SHORTLIST_SIZE", 5)
    with Store(tmp_path / "a.db", system=system) as store:
        names = list(map(str, range(20)))
        voiceprints = add_crowd(store, names)
        probe = system.extract(clip("john-1"))
        listed = {candidate.speaker for candidate in store.identify(probe).candidates}
    references = [each.for_matcher(search) for each in (*voiceprints, probe.voiceprint)]
    scores = system.scorer.matchers[search].score(
        references[:-1], references[-1:], Pairs.all(20, 1)
    )
    assert listed == {names[row] for row in scores.columns["score"].argsort()[-5:]}


def test_threads_share_a_store(store):
    def work(number):
        store.enroll(f"guest {number}", clip("linda-1"), force=True)
        accepted = store.verify("john", clip("john-2"), threshold=0, remember=False).accepted
        best = store.identify(clip("john-2"), closed=True).speaker
        store.remove(f"guest {number}")
        return accepted, best

    store.enroll("john", path("john-1"))
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(6))) == {(True, "john")}
    assert (store.count(), row_count(store, tables.references)) == (1, 1)


def test_a_corpus_resumes_from_the_store(store, tmp_path, monkeypatch):
    rows = [f"{path(name)}@0-3,{name[:-2]},f-{name}" for name in ("john-1", "cori-1", "john-2")]
    listed = manifest(tmp_path, *rows, header="path,speaker,consent")

    def interrupt(stage, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.enroll_corpus(listed, jobs=1, progress=interrupt)
    heard, extract = [], corpus.extract_or_explain
    monkeypatch.setattr(
        corpus, "extract_or_explain", lambda *one: heard.append(one) or extract(*one)
    )
    result = store.enroll_corpus(listed, jobs=1)
    assert (result.added, result.already_enrolled, result.speakers, len(heard)) == (1, 2, 2, 1)
    assert store.speaker("john").consent == ("f-john-1", "f-john-2")
