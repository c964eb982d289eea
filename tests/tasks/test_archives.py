import json
import shutil

import numpy as np
import pytest

import voxfuse
from tests.conversations import TALK, converse, share_of
from tests.signals import EXAMPLES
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


def test_a_later_query_reads_only_what_changed(archive, tmp_path, monkeypatch):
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


def test_a_manifests_other_columns_are_kept_by_name(tmp_path):
    (tmp_path / "a.wav").touch()
    (tmp_path / "list.csv").write_text("path,age\na.wav,30\ngone.wav,40\na.wav,50\n")
    columns = Archive([tmp_path / "list.csv"]).columns
    assert columns == {
        str(tmp_path / "a.wav"): {"path": "a.wav", "age": "30"},
        "gone.wav": {"path": "gone.wav", "age": "40"},
    }
