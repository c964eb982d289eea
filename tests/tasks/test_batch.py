import csv
import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import voxfuse
from tests.signals import EXAMPLES, RATE
from voxfuse.io.score_files import read_scores
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import map_in_workers


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "audio")
    return tmp_path / "audio"


def test_evaluate_measures_overall_and_per_cue(cli, tmp_path):
    scores, report = tmp_path / "scores.csv", tmp_path / "report.html"
    options = ["--scores", scores, "--report", report, "--jobs", 1, "--bootstrap", 20, "--json"]
    found = cli("evaluate", EXAMPLES / "trials.txt", *options).json
    assert (found["trials"], found["eer"]) == (15, 0)
    assert found["cues"]["spectrum"].keys() == {"eer", "min_dcf", "cllr", "min_cllr", "missing"}
    assert scores.read_text().startswith("enrolment,probe,label,log10_lr,status,neural,spectrum,")
    assert cli("metrics", scores, "--json").json["cllr"] == pytest.approx(found["cllr"])
    assert "Each cue alone" in report.read_text()


def test_too_little_speech_stays_in_the_table(cli, folder):
    soundfile.write(folder / "quiet.wav", np.zeros(RATE), RATE)
    (trials := folder / "list.txt").write_text(
        "1 john-1.flac quiet.wav\n1 john-1.flac|quiet.wav john-2.flac\n0 cori-1.flac john-2.flac\n"
    )
    run = cli("evaluate", trials, "--scores", folder / "s.csv", "--jobs", 1, "--json")
    short, pooled, _ = csv.DictReader((folder / "s.csv").read_text().splitlines())
    assert (float(short["log10_lr"]), short["status"], short["neural"]) == (
        0,
        "too_little_speech",
        "",
    )
    assert pooled["status"] == "ok"
    assert run.json["too_little_speech"] == 1


def test_several_enrolment_files_as_in_compare(folder):
    (folder / "list.txt").write_text("0 linda-1.flac|linda-2.flac cori-1.flac\n")
    single = voxfuse.compare(
        [folder / "linda-1.flac", folder / "linda-2.flac"], folder / "cori-1.flac"
    )
    table = voxfuse.score_trials(folder / "list.txt", jobs=1)
    assert table.columns["neural"][0] == single.cues["neural"].score


def test_a_list_without_labels_can_only_be_scored(cli, folder):
    (trials := folder / "list.csv").write_text("enrolment,probe\njohn-1.flac,john-2.flac\n")
    assert cli("evaluate", trials).status == 2
    assert cli("evaluate", trials, "--scores", trials).status == 2
    assert cli("evaluate", trials, "--scores", folder / "s.csv", "--jobs", 1).status == 0
    assert "john-2.flac" in (folder / "s.csv").read_text()


def test_the_cache_goes_by_content_and_writes_nothing_beside_the_audio(folder, monkeypatch):
    (trials := folder / "list.txt").write_text("1 john-1.flac john-2.flac\n")
    before = sorted(folder.iterdir())

    def score():
        return voxfuse.score_trials(trials, jobs=1).columns["log10_lr"][0]

    first = score()
    with monkeypatch.context() as patch:
        patch.setattr("voxfuse.system.extractor.load_pieces", None)
        assert score() == first > 0
    shutil.copy(folder / "cori-1.flac", folder / "john-2.flac")
    assert score() < 0
    assert sorted(folder.iterdir()) == before


def test_workers_give_the_numbers_of_one_process():
    one, two = (voxfuse.score_trials(EXAMPLES / "trials.txt", jobs=n, cache=False) for n in (1, 2))
    for name, values in one.columns.items():
        np.testing.assert_allclose(two.columns[name], values, atol=1e-5)


def test_a_bad_file_in_a_worker_is_named(cli, folder):
    os.truncate(folder / "cori-2.flac", 50_000)  # Only decoding shows it.
    run = cli("evaluate", folder / "trials.txt", "--jobs", 2)
    assert run.status == 2
    assert "cori-2.flac" in run.err


def test_a_killed_worker_is_an_error_and_not_a_hang():
    with pytest.raises(voxfuse.VoxfuseError, match="worker process was killed"):
        list(map_in_workers(signal.raise_signal, [signal.SIGKILL] * 4, jobs=2))


def test_the_cache_is_private(tmp_path):
    cache = AnalysisCache(tmp_path / "cache")
    cache.put("key", arrays={"x": np.arange(100)})
    (entry,) = cache.folder.iterdir()
    assert cache.folder.stat().st_mode & 0o077 == entry.stat().st_mode & 0o077 == 0


def test_evaluate_bounds_what_it_reports_and_ranks_by_the_rest(cli, tmp_path):
    system = voxfuse.System.load("default")
    system.changed(fusion=replace(system.fusion, bounds=(0.0, 0.0))).save(tmp_path / "mute")
    options = ["--system", tmp_path / "mute", "--scores", tmp_path / "scores.csv", "--jobs", 1]
    found = cli("evaluate", EXAMPLES / "trials.txt", *options, "--json").json
    assert (found["eer"], found["cllr"]) == (0, 1)
    assert (found["cues"]["neural"]["eer"], found["cues"]["neural"]["cllr"]) == (0, 1)
    columns = read_scores(tmp_path / "scores.csv").columns
    assert not any(columns[name].any() for name in ("log10_lr", *system.cues))
    assert columns["unbounded_log10_lr"].all()
