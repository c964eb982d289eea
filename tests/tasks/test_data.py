"""`voxfuse data`, against a host on loopback."""

import hashlib
import random
import shutil
from dataclasses import replace

import pytest

import voxfuse
from tests.open_corpora import hosting, librispeech, packed
from voxfuse.faces.corpus import read_face_corpus
from voxfuse.io.corpora.catalogue import CORPORA
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.scores.tables import read_table

NAME, NOISE = "librispeech-dev-clean", random.Random(0).randbytes(3000)
CLEAN = librispeech("dev-clean", [("84", "F", "12", "GO ON", NOISE), ("174", "M", "50", "NO", b"")])
OTHER = librispeech("dev-other", [("116", "M", "28", "A", b""), ("700", "F", "13", "B", b"")])
LABELS = [("174", "50", "M", "NO"), ("84", "12", "F", "GO ON")]


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with hosting(tmp_path / "data") as host:
        host.archive = host.offer(NAME, CLEAN)
        host.offer("librispeech-dev-other", OTHER)
        yield host


def labels(name):
    return [(one.speaker, one.session, one.sex, one.text) for one in read_corpus(name)]


def left_over(tmp_path):
    files = (path for path in (tmp_path / "data").rglob("*") if path.is_file())
    return [path.name for path in files if path.suffix != ".lock"]


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_a_name_works_as_a_corpus_once_it_is_fetched(host, cli, tmp_path, monkeypatch):
    assert f"run `voxfuse data get {NAME}`" in cli("train", NAME, "--out", "system").err
    run = cli("data", "get", NAME)
    assert "CC BY 4.0; 0 MB to download" in run.err.splitlines()[0]
    assert "has 2 of its 2,703 files" in run.err
    assert labels(NAME) == LABELS
    assert read_corpus(NAME)[1].source.path.read_bytes() == NOISE
    assert [one["name"] for one in cli("data", "list", "--json").json if one["folder"]] == [NAME]
    assert "to download" not in cli("data", "get", NAME).err
    assert host.starts == [0]
    assert not list((tmp_path / "data/downloads").iterdir())

    monkeypatch.setenv("VOXFUSE_DATA", str((tmp_path / "data").rename(tmp_path / "moved")))
    assert labels(NAME) == LABELS
    write_files(tmp_path / NAME, {"ann/1.wav": b""})
    assert read_corpus(NAME).speakers == ("ann",)


def test_a_selection_downloads_only_what_is_missing(host):
    voxfuse.get_data(NAME)
    assert voxfuse.get_data("librispeech-dev").files == 4
    assert read_corpus("librispeech-dev").speakers == ("174", "84", "116", "700")
    assert host.starts == [0, 0]


@pytest.mark.parametrize(("ranges", "starts"), [(True, [0, 900, 2000]), (False, [0, 0, 0])])
def test_a_cut_connection_is_taken_up_again(host, ranges, starts):
    host.cuts, host.ranges = [900, 2000], ranges
    voxfuse.get_data(NAME)
    assert (host.starts, labels(NAME)) == (starts, LABELS)


def test_a_failed_download_makes_nothing_and_the_next_run_resumes(host, cli, tmp_path):
    host.cuts = [900] * 4
    run = cli("data", "get", NAME)
    archive = CORPORA[NAME].archives[0]
    assert run.status == 4
    assert all(part in run.err for part in (archive.url, archive.sha256, "--from dev-clean.tar.gz"))
    assert left_over(tmp_path) == ["dev-clean.tar.gz.part"]
    assert cli("data", "get", NAME).status == 0
    assert (host.starts[-1], labels(NAME)) == (900, LABELS)


def test_a_download_that_was_stopped_when_whole_is_used(host, tmp_path):
    write_files(tmp_path, {"data/downloads/dev-clean.tar.gz.part": host.archive})
    voxfuse.get_data(NAME)
    assert (host.starts, labels(NAME)) == ([len(host.archive)], LABELS)


def test_other_bytes_are_deleted_and_replace_nothing(host, cli, tmp_path):
    voxfuse.get_data(NAME)
    before = left_over(tmp_path)
    host.files = dict.fromkeys(host.files, b"<html>Please sign in</html>")
    run = cli("data", "get", NAME, "--force")
    assert (run.status, left_over(tmp_path)) == (4, before)
    assert "wrong checksum" in run.err


def test_a_refusal_and_a_full_disk_are_named(host, cli, monkeypatch):
    host.status = 404
    assert "404" in cli("data", "get", NAME).err
    usage = shutil.disk_usage(".")._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "needs 12.8 GB free" in cli("data", "get", "librispeech-train-clean-100").err


def test_the_users_archive_is_checked_and_kept(host, cli, tmp_path):
    write_files(tmp_path, {"cut.tgz": host.archive[:-9], "dev-clean.tar.gz": host.archive})
    run = cli("data", "get", NAME, "--from", "cut.tgz")
    assert (run.status, left_over(tmp_path)) == (2, [])
    assert "cut.tgz: has the wrong checksum" in run.err
    assert cli("data", "get", "librispeech-dev", "--from", "dev-clean.tar.gz").status == 0
    assert (labels(NAME), host.starts) == (LABELS, [0])
    assert (tmp_path / "dev-clean.tar.gz").read_bytes() == host.archive
    assert "--force" in cli("data", "get", NAME, "--from", "dev-clean.tar.gz").err
    own = cli("data", "get", NAME, "--force", "--from", f"data/corpora/{NAME}/files")
    assert (own.status, labels(NAME)) == (2, LABELS)


@pytest.mark.parametrize("folder", ["", "LibriSpeech", "LibriSpeech/dev-clean"])
def test_the_users_folder_is_used_where_it_lies(host, tmp_path, folder):
    write_files(tmp_path / "mine", OTHER | CLEAN)
    voxfuse.get_data(NAME, source=tmp_path / "mine" / folder)
    assert (labels(NAME), left_over(tmp_path), host.starts) == (LABELS, ["manifest.csv"], [])
    with pytest.raises(voxfuse.InputError, match="does not hold librispeech-test-clean"):
        voxfuse.get_data("librispeech-test-clean", source=tmp_path / "mine" / folder)


def test_an4_is_checked_by_its_recordings(host):
    files = {
        "an4-b567/wav/an4_clstk/fash/an251-fash-b.wav": b"one",
        "an4-b567/wav/an4test_clstk/mdms2/cen1-mdms2-b.wav": b"two",
        "an4-b567/etc/an4_train.transcription": b"<s> YES </s> (an251-fash-b)\n",
        "an4-b567/etc/an4_test.transcription": b"M E F (cen1-mdms2-b)\n",
    }
    host.offer("an4", files)
    with pytest.raises(voxfuse.VoxfuseError, match="wrong checksum"):
        voxfuse.get_data("an4")
    hashes = sorted(hashlib.sha256(audio).digest() for audio in (b"one", b"two"))
    pinned = replace(CORPORA["an4"], content_sha256=hashlib.sha256(b"".join(hashes)).hexdigest())
    host.patch.setitem(CORPORA, "an4", pinned)
    voxfuse.get_data("an4")
    assert labels("an4") == [("fash", "", "F", "YES"), ("mdms2", "", "M", "M E F")]
    assert read_corpus("an4/test").speakers == ("mdms2",)


def test_speechocean_has_ages(host):
    files = {
        "WAVE/SPEAKER0001/000010011.WAV": "",
        "train/wav.scp": "000010011\tWAVE/SPEAKER0001/000010011.WAV",
        "train/utt2spk": "000010011 0001",
        "train/text": "000010011\tWE CALL IT BEAR",
        "train/spk2gender": "0001\tm",
        "train/spk2age": "0001\t6",
    }
    host.offer("speechocean762", {f"speechocean762/{k}": v.encode() for k, v in files.items()})
    folder = voxfuse.get_data("speechocean762").folder
    assert labels("speechocean762/train") == [("0001", "", "M", "WE CALL IT BEAR")]
    assert read_table(f"{folder}/manifest.csv").texts("age") == ["6"]


def test_vcc2016_is_found_by_its_page_when_its_addresses_fail(host, cli):
    host.status = 404
    run = cli("data", "get", "vcc2016")
    assert (run.status, "datashare.ed.ac.uk/handle/10283/2211" in run.err) == (4, True)
    assert "--from vcc2016_training.zip --from evaluation_all.zip" in run.err


def test_four_voices_are_selected_from_vcc2016(host):
    training = [
        f"vcc2016_training/{name}.wav" for name in ("SF1/100095", "SF1/100096", "SF2/100001")
    ]
    tests = [f"evaluation_all/{name}.wav" for name in ("TM1/200030", "TM1/200031")]
    host.offer("vcc2016", dict.fromkeys(training, b""), dict.fromkeys(tests, b""))
    assert (voxfuse.get_data("vcc2016-four").files, len(read_corpus("vcc2016"))) == (2, 5)
    assert labels("vcc2016-four/train") == [("SF1", "", "F", "")]
    assert labels("vcc2016-four/eval") == [("TM1", "", "M", "")]


def test_faces(host):
    host.offer("orl-faces", dict.fromkeys(["README", "s1/1.pgm", "s1/10.pgm", "s40/1.pgm"], b""))
    voxfuse.get_data("orl-faces")
    assert [face.person for face in read_face_corpus("orl-faces")] == ["s1", "s1", "s40"]


@pytest.mark.parametrize(
    "content",
    [
        packed("a.tar.gz", {"../../../outside": b"x"}),
        packed("a.tar.gz", CLEAN)[:999],
        packed("a.zip", {"SF1/100001.wav": b"speech"}).replace(b"speech", b"speach"),
        b"",
    ],
    ids=["outside", "cut", "changed", "empty"],
)
def test_a_bad_archive_without_a_checksum_makes_nothing(host, cli, tmp_path, content):
    (tmp_path / "archive").write_bytes(content)
    run = cli("data", "get", "vcc2016", "--from", "archive")
    assert (run.status, left_over(tmp_path)) == (2, [])
    assert "not a whole zip or tar archive" in run.err
