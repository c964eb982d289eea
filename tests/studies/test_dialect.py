"""No accent is disguised here: synthetic voices under made-up labels give a known answer."""

import numpy as np
import pytest
import soundfile

from tests.signals import RATE, speech
from voxfuse.io.scores.tables import write_table
from voxfuse.studies import identifier
from voxfuse.studies.dialect.study import DialectSpeaker, dialect_findings, study_dialect

STAND_INS = [("A", "own", "john-1", 3), ("A", "<b>", "linda-2", 2), ("B", "", "linda-1", 3)]


def lay_out(folder, voices=STAND_INS, seconds=None):
    rows = []
    for speaker, style, example, count in voices:
        for at, samples in enumerate(np.array_split(speech(example), count)):
            name = f"{example}-{at}.wav"
            soundfile.write(folder / name, samples[: seconds and round(seconds * RATE)], RATE)
            rows.append((name, speaker, style))
    write_table(folder / "manifest.csv", ["path", "speaker", "style"], rows)
    return folder / "manifest.csv"


def test_a_perfect_disguise_is_taken_for_the_other_speaker(tmp_path, cli):
    voices = [("A", "own", "john-1", 3), ("A", "<b>", "cori-1", 2), ("B", "", "linda-1", 3)]
    manifest = lay_out(tmp_path, [*voices, ("A", "as B", "linda-2", 2)])
    out = tmp_path / "out"
    run = cli("study", "dialect", manifest, "--out", out, "--natural=Own", "--jobs=1", "--json")
    with_models, without, _ = run.json["tables"].values()
    assert with_models["rows"][:2] == [["A, natural", 3, 0, 0, 0], ["A, <b>", 0, 2, 0, 0]]
    assert without["header"] == ["tested", "A, natural", "B, natural"]
    assert without["rows"][1] == ["A, as B", 0, 2]
    assert "<b>" not in (out / "report.html").read_text()


def test_the_thesis_assignments_give_its_rates():
    table_5_5 = ["00004", "11111", "23356", "33333", "02444", "55555", "66666"]
    table_5_6 = ["00000", "56666", "66656", "66666", "00066", "55555", "66666"]
    scores = np.zeros((35, 7))
    for table, score in ((table_5_6, 1), (table_5_5, 2)):
        scores[np.arange(35), list(map(int, "".join(table)))] = score
    labels = [("A", ""), *(("A", x) for x in ("Eng", "Sc", "Ir", "Spa")), ("B", ""), ("C", "")]
    found = dialect_findings(
        "", [DialectSpeaker(*one, (None,) * 5) for one in labels], scores, seed=0
    )
    assert found["table-5.5"].rows[2] == ["A, Sc", 0, 0, 1, 2, 0, 1, 1]
    counts = [row[1:] for row in found["table-5.6"].rows]
    assert counts == [[0, 1, 4], [0, 1, 4], [0, 0, 5], [3, 0, 2]]
    for *_, rate in found["rates"].rows[:4]:
        assert rate.value == pytest.approx(rate.published, abs=5e-4)


def test_no_model_sees_its_test_and_a_stopped_run_resumes(tmp_path, monkeypatch):
    manifest, fit, score = lay_out(tmp_path), identifier.fit_model, identifier.log_likelihoods
    trained = []

    def fit_and_note(frames, *, seed):
        trained.append(frames)
        return fit(frames, seed=seed)

    def score_if_unseen(models, frames):
        assert not (trained[-1] == frames[0]).all(axis=1).any()
        return score(models, frames)

    def stop(stage, done, total):
        if (stage, done) == ("Fitting", 3):
            raise KeyboardInterrupt

    monkeypatch.setattr(identifier, "fit_model", fit_and_note)
    monkeypatch.setattr(identifier, "log_likelihoods", score_if_unseen)
    with pytest.raises(KeyboardInterrupt):
        study_dialect(manifest, tmp_path / "out", natural="own", jobs=1, progress=stop)
    found = study_dialect(manifest, tmp_path / "out", natural="own", jobs=1)
    assert len(trained) == 8
    assert found["table-5.5"].rows[0] == ["A, natural", 3, 0, 0]


@pytest.mark.parametrize(
    ("voices", "seconds", "status", "message"),
    [
        (STAND_INS[::2], None, 2, "no recording is disguised"),
        (STAND_INS[1:], None, 2, "to set against linda-2-0.wav, linda-2-1.wav"),
        (STAND_INS[:2], None, 2, "2 speakers or more"),
        ([*STAND_INS, ("C", "", "cori-1", 1)], None, 2, "no second one for cori-1-0.wav"),
        (STAND_INS, 1.5, 3, "linda-2-0.wav, linda-2-1.wav: with one left out"),
    ],
)
def test_too_little_data_is_named(tmp_path, cli, voices, seconds, status, message):
    manifest = lay_out(tmp_path, voices, seconds)
    run = cli("study", "dialect", manifest, "--out", tmp_path / "out", "--natural=own", "--jobs=1")
    assert run.status == status
    assert message in run.err
