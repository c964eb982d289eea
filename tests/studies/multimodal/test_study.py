"""A reduced run: 12 speakers' shortest sentences, 12 faces, and small fusions."""

import csv
from collections import defaultdict

import pytest

from tests.faces.photos import write_faces
from voxfuse.studies.multimodal import study, trials
from voxfuse.studies.prosody import scores


@pytest.fixture
def speech(shared, tmp_path):
    folder, files = shared / "data/speech/train", defaultdict(lambda: defaultdict(list))
    with (folder / "manifest.csv").open(encoding="utf-8") as stream:
        for row in sorted(csv.DictReader(stream), key=lambda row: float(row["seconds"])):
            files[row["speaker"]][row["session"]].append(folder / row["path"])
    lines = [
        f"{path},{speaker},{session}\n"
        for speaker in [speaker for speaker, own in files.items() if len(own) > 1][:12]
        for session, paths in list(files[speaker].items())[:2]
        for path in paths[:2]
    ]
    (manifest := tmp_path / "speech.csv").write_text("path,speaker,session\n" + "".join(lines))
    return manifest


def test_a_stopped_run_resumes_and_writes_every_table(cli, speech, tmp_path, monkeypatch):
    def stop(stage, done, total):
        if stage == "Fusing" and done == 2:
            raise KeyboardInterrupt

    def noting(fit):
        return lambda node, table: sizes.add(len(table)) or fit(node, table)

    monkeypatch.setattr(study, "_TEST_BLOCKS", 2)
    monkeypatch.setattr(study, "_DEVELOPMENT_BLOCKS", 2)
    monkeypatch.setattr("voxfuse.fusion.svm.Svm.tuned", small)
    monkeypatch.setattr("voxfuse.studies.multimodal.trials.REPLICATES", 40)
    faces, out, sizes = write_faces(tmp_path / "faces", range(12), 3), tmp_path / "out", set()
    with pytest.raises(KeyboardInterrupt):
        study.study_multimodal(speech, faces, out, jobs=1, progress=stop)
    monkeypatch.setattr(scores, "load_whole", None)
    monkeypatch.setattr(trials, "fit_tree", noting(trials.fit_tree))
    found = cli("study", "multimodal", speech, faces, "--out", out, "--jobs", 1, "--json").json

    assert sizes == {930}
    assert list(found["tables"]) == [*(f"table-4.{number}" for number in range(2, 17)), "findings"]
    assert all((out / one).is_file() for one in ["report.html", "table-4.16.csv", "det-steps.png"])
    rows = found["tables"]["table-4.10"]["rows"]
    assert [(*row[:2], row[2]["published"], row[3]["published"]) for row in rows] == [
        ("ZS-MW", "ZS-MW", 0.01493, 0.00987),
        ("SVM", "ZS-MW", 0.01303, 0.00886),
        ("ZS-MW", "SVM", 0.00785, 0.00774),
        ("SVM", "SVM", 0.00647, 0.0063),
    ]
    prosody, _, spectrum, _ = (row[2]["value"] for row in found["tables"]["table-4.3"]["rows"])
    assert found["tables"]["table-4.5"]["rows"][0][1]["value"] < min(prosody, spectrum)
    speakers = []
    for half in (1, 2):
        with (out / f"scores-half-{half}.csv").open(encoding="utf-8") as stream:
            speakers.append({row["probe_speaker"] for row in csv.DictReader(stream)})
    assert not speakers[0] & speakers[1]


def small(svm, development):
    return svm.model_copy(update={"sigma": 1.0, "centres": 16})


def test_small_corpora_are_refused_before_any_audio_is_read(cli, speech, examples, tmp_path):
    faces, out = write_faces(tmp_path / "faces", range(5), 2), tmp_path / "out"
    run = cli("study", "multimodal", speech, faces, "--out", out)
    assert (run.status, "needs 12 people" in run.err, "has 5" in run.err) == (2, True, True)
    speech.write_text(f"path,speaker\n{examples / 'john-1.flac'},john\n")
    run = cli("study", "multimodal", speech, faces, "--out", out)
    assert (run.status, "needs 8 speakers" in run.err) == (2, True)
    assert not out.exists()
