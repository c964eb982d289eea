import json
import os
import shutil

import numpy as np
import pytest

import voxfuse
from tests.conversations import TALK, converse, share_of
from tests.io.audio.signals import encode, save, speech
from tests.signals import EXAMPLES
from voxfuse.io import text as files
from voxfuse.io.audio import formats
from voxfuse.io.corpora.archive import Archive
from voxfuse.io.scores.tables import read_table
from voxfuse.matchers.base import Pairs
from voxfuse.tasks import indexing

JOHN = EXAMPLES / "john-2.flac"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "more").mkdir()
    for name in "cori-2", "linda-1", "linda-2":
        shutil.copy(EXAMPLES / f"{name}.flac", folder / "more")
    (folder / "broken.wav").write_text("no audio")
    (folder / "odd.xyz").touch()
    return folder, converse(folder / "talk.wav", TALK[:4])


def test_search_finds_the_turns_and_gives_what_compare_gives(cli, archive, tmp_path):
    folder, turns = archive
    result = voxfuse.search(JOHN, folder, top=3, jobs=1)
    best = result.hits[0]
    assert (best.file, best.recording) == (str(folder / "talk.wav"), f"{best.file}@voice1")
    assert share_of("john", [best], turns) > 0.95
    assert share_of("john", best.passages, turns) > 0.95
    compared = voxfuse.compare(best.recording, JOHN)
    unbounded = compared.offset + sum(cue.contribution for cue in compared.cues.values())
    assert best.unbounded_log10_lr == pytest.approx(unbounded, abs=1e-4)
    assert best.by_chance == pytest.approx(5 / 10**best.log10_lr, rel=0.01)
    assert (result.files, result.voices, len(result.hits)) == (4, 5, 3)
    assert "odd.xyz" in result.warnings[-1]
    run = cli("search", JOHN, folder, "--csv", tmp_path / "hits.csv")
    assert (run.status, "chance alone" in run.out) == (2, True)
    assert "broken.wav" in run.err.splitlines()[-1]
    ranked = read_table(tmp_path / "hits.csv").numbers("unbounded_log10_lr").tolist()
    assert ranked == sorted(ranked, reverse=True)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """The cache follows content, so it would know the clips that other tests have analysed."""
    monkeypatch.setenv("VOXFUSE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def aged(monkeypatch):
    """Trust the times of files at once, as if they had been written a while ago."""
    monkeypatch.setattr(files, "_TIMESTAMP_STEP_NS", 0)


def test_a_later_query_reads_only_what_changed(archive, tmp_path, monkeypatch, aged):
    folder, analysed, analyse = tmp_path / "copy", [], indexing._analyse
    shutil.copytree(archive[0], folder, ignore=shutil.ignore_patterns("talk.wav", "linda-2.flac"))
    first = voxfuse.search(JOHN, folder, jobs=1)
    monkeypatch.setattr(
        indexing, "_analyse", lambda *given: analysed.append(given[1].name) or analyse(*given)
    )
    assert voxfuse.search(JOHN, folder, jobs=1) == first
    assert not analysed
    shutil.copy(EXAMPLES / "john-1.flac", changed := folder / "more/cori-2.flac")
    (folder / "more/linda-1.flac").unlink()
    (hit,) = voxfuse.search(JOHN, folder, jobs=1).hits
    assert analysed == [hit.file] == [str(changed)]
    assert hit.log10_lr > 0


@pytest.mark.parametrize("age_ns", [0, 10**12], ids=["old", "fresh"])
def test_the_index_follows_the_content_through_renames(tmp_path, monkeypatch, age_ns):
    monkeypatch.setattr(files, "_TIMESTAMP_STEP_NS", age_ns)
    for number, name in enumerate(["cori-1", "john-1", "linda-1"]):
        os.utime(save(tmp_path / f"{number}.wav", speech(name)), (1e9, 1e9))
    assert voxfuse.search(JOHN, tmp_path, jobs=1).hits[0].file == str(tmp_path / "1.wav")
    for number in (1, 2):
        (tmp_path / f"{number}.wav").replace(tmp_path / f"{number - 1}.wav")
    monkeypatch.delattr(indexing, "_analyse")
    result = voxfuse.search(JOHN, tmp_path, jobs=1)
    assert (result.hits[0].file, result.failed) == (str(tmp_path / "0.wav"), ())


def test_a_file_is_read_once_its_decoder_is_installed(tmp_path, monkeypatch, aged):
    encode(tmp_path / "a.m4a", speech(), "ipod", "aac")
    with monkeypatch.context() as patch:
        patch.setattr(formats, "find_spec", lambda name: None)
        assert "media" in voxfuse.search(JOHN, tmp_path, jobs=1).failed[0].error
        assert voxfuse.group(tmp_path, jobs=1).failed
    assert voxfuse.search(JOHN, tmp_path, jobs=1).hits[0].log10_lr > 0
    assert not voxfuse.group(tmp_path, jobs=1).failed


def test_a_decoder_that_breaks_fails_one_file_this_once(tmp_path, monkeypatch, aged):
    encode(tmp_path / "a.m4a", speech(seconds=3), "ipod", "aac")
    save(tmp_path / "b.wav", speech())
    with monkeypatch.context() as patch:
        patch.setattr("av.open", None)
        result = voxfuse.search(JOHN, tmp_path, jobs=1)
        assert "a.m4a: failed unexpectedly" in voxfuse.analysis_table(tmp_path, jobs=1)[0]["error"]
    (failure,) = result.failed
    assert (len(result.hits), failure.exit_status, "TypeError" in failure.error) == (1, 4, True)
    assert len(voxfuse.search(JOHN, tmp_path, jobs=1).hits) == 2


def test_group_sorts_files_and_the_voices_of_a_mix(cli, archive, tmp_path, monkeypatch):
    monkeypatch.chdir(archive[0])
    run = cli("group", "more", "talk.wav", "broken.wav", "--json", "--jobs", 1)
    result = json.loads(run.out)
    assert result["groups"] == [
        ["more/cori-2.flac", "talk.wav@voice2"],
        ["more/linda-1.flac", "more/linda-2.flac"],
        ["talk.wav@voice1"],
    ]
    assert (run.status, [failure["file"] for failure in result["failed"]]) == (2, ["broken.wav"])
    cli("group", "more", "--threshold", 99, "--csv", tmp_path / "groups.csv", "--jobs", 1)
    assert read_table(tmp_path / "groups.csv").texts("group") == ["1", "2", "3"]


def test_the_dot_product_of_embeddings_is_the_networks_score(cli, archive, tmp_path):
    folder, system = archive[0], voxfuse.System.load()
    run = cli("embed", folder, "--out", out := tmp_path / "vectors.npz", "--jobs", 1)
    assert (run.status, "talk.wav holds 2 voices" in run.err) == (2, True)
    saved = np.load(out)
    probes = [system.extract(name).voiceprint for name in saved["names"].tolist()]
    scores = system.scorer.score(probes, probes, Pairs.all(3, 3)).columns["raw:neural.score"]
    assert (saved["vectors"] @ saved["vectors"].T).ravel() == pytest.approx(scores, abs=1e-5)
    assert np.linalg.norm(saved["vectors"], axis=1) == pytest.approx(1, abs=1e-5)
    assert saved["space"].item() == voxfuse.embed(JOHN).space
    assert voxfuse.embed(JOHN, system="tests/released/files/format-1").space != saved["space"]
    with pytest.raises(voxfuse.SeveralVoicesError):
        voxfuse.embed(folder / "talk.wav")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.csv", "note,File\nx,a b.wav@1-2\ny,gone.wav\n"),
        ("list.tsv", "\ufeffpath\r\na b.wav@1-2\r\ngone.wav\r\n"),
        ("list.txt", "a b.wav@1-2\n\ngone.wav\na b.wav@1-2\n"),
    ],
)
def test_a_manifest_needs_no_speakers(tmp_path, name, text):
    (tmp_path / "a b.wav").touch()
    (tmp_path / name).write_bytes(text.encode())
    listed = Archive([tmp_path / name])
    assert [each.name for each in listed.recordings] == [f"{tmp_path / 'a b.wav'}@1-2"]
    assert [failure.file for failure in listed.failed] == ["gone.wav"]
    assert name in listed.failed[0].error


def test_a_link_to_itself_fails_alone(tmp_path):
    (tmp_path / "a.wav").touch()
    (tmp_path / "loop.wav").symlink_to("loop.wav")
    listed = Archive(tmp_path)
    assert [each.path.name for each in listed.recordings] == ["a.wav"]
    assert ["loop.wav: not a regular file" in each.error for each in listed.failed] == [True]


def test_rows_that_differ_are_not_merged_in_silence(tmp_path):
    (tmp_path / "a.wav").touch()
    (tmp_path / "list.csv").write_text("path,age\na.wav,30\ngone.wav,40\na.wav,50\na.wav,30\n")
    listed = Archive([tmp_path / "list.csv", tmp_path])
    ages = [listed.rows[each]["age"] for each in (*listed.recordings, *listed.failed)]
    assert ages == ["30", "40", "50"]
    assert "line 4: a.wav: another row names the same audio" in listed.failed[1].error


@pytest.mark.parametrize(
    "text",
    [
        "path,start_s,end_s\na.wav,0,1.5\na.wav,61.5,63",
        "path,begin,end,duration\na.wav,,1.5,9\na.wav,61.5,63,9",
        "path,tmin,tmax\na.wav,0,1.5\na.wav,61.5,63",
        "path;Onset (s);Offset (s)\na.wav;0;1,5\na.wav;61,5;63",
        "path,offset,duration\na.wav,0,1.5\na.wav,61.5,1.5",
        "path,start_ms,end_ms\na.wav,0,1500\na.wav,61500,63000",
        "path,Start Time,End Time,onset\na.wav,0:00,0:01.5,p\na.wav,1:01.5,1:03,t",
    ],
)
def test_a_manifests_times_select_the_audio(tmp_path, text):
    (tmp_path / "a.wav").touch()
    (tmp_path / "list.csv").write_text(text)
    names = [source.name for source in Archive([tmp_path / "list.csv"]).recordings]
    assert names == [f"{tmp_path / 'a.wav'}@{times}" for times in ("0-1.5", "61.5-63")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,start\na.wav,1\na.wav,-2", "line 3: the time '-2' is negative"),
        ("path,start\na.wav,1\na.wav,soon", "line 3: 'soon' is not a number"),
        ("path,start\na.wav,1 s", "line 2: '1 s' is not a number"),
        ("path,start,onset\na.wav,1,2", "both 'start' and 'onset'"),
    ],
)
def test_a_manifests_unclear_times_are_refused(tmp_path, text, cause):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(voxfuse.InputError, match=cause):
        Archive([tmp_path / "list.csv"])
