from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.score_tables import gaussian_trials
from voxfuse.evaluation.metrics import eer
from voxfuse.io.score_files import read_scores, write_scores

GAPS = {"voice": 2, "face": -2}
DEV, TEST = gaussian_trials(GAPS, trials=600), gaussian_trials(GAPS, trials=600, seed=1, prefix="t")
FILES = "--train", "dev.csv", "--apply", "test.csv", "--out", "out.csv"
QUICK = "--bootstrap", 0, "--json"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scores("dev.csv", DEV)
    write_scores("test.csv", TEST)


def fused(path="out.csv"):
    return read_scores(path).columns["score"]


def test_the_output_is_calibrated_and_better_than_its_inputs(cli):
    found = cli("fuse", *FILES, *QUICK).json
    measured = cli("metrics", "out.csv", *QUICK).json
    assert (found["method"], found["distances"], found["warnings"]) == ("logistic", ["face"], [])
    assert Path("out.csv").read_text().startswith("enrolment,probe,label,log10_lr,status,score")
    assert (
        found["test"]["eer"] == measured["eer"] < 0.7 * eer(TEST.columns["voice"], TEST.is_target)
    )
    assert measured["cllr"] < measured["min_cllr"] + 0.05


def test_a_score_far_beyond_the_development_trials_gets_no_more_than_they_support(cli):
    write_scores("test.csv", TEST.with_columns({n: 20 * one for n, one in TEST.columns.items()}))
    cli("fuse", *FILES, *QUICK)
    columns = read_scores("out.csv").columns
    bounded, unbounded = columns["log10_lr"], columns["unbounded_log10_lr"]
    assert 1 < bounded.max() < np.log10((~DEV.is_target).sum() + 1) < unbounded.max()
    assert -1 > bounded.min() > -np.log10(DEV.is_target.sum() + 1) > unbounded.min()
    np.testing.assert_array_equal(bounded, unbounded.clip(bounded.min(), bounded.max()))


def test_the_test_labels_play_no_part(cli):
    cli("fuse", *FILES, *QUICK)
    expected = fused()
    write_scores("test.csv", replace(TEST, labels=TEST.labels * 0 - 1, probe_speakers=None))
    assert cli("fuse", *FILES, *QUICK).json["test"] is None
    np.testing.assert_array_equal(fused(), expected)


def test_shuffled_kaldi_files_and_a_key_fuse_like_one_table(cli):
    def write(path, table, values):
        rows = [f"{e} {p} {v}\n" for e, p, v in zip(table.users, table.probes, values, strict=True)]
        Path(path).write_text("".join(rows if "voice" in path else sorted(rows)))

    for name in GAPS:
        write(f"dev-{name}", DEV, DEV.columns[name])
        write(f"test-{name}", TEST, TEST.columns[name])
    write("key", DEV, np.where(DEV.is_target, "target", "nontarget"))
    cli("fuse", *FILES, *QUICK)
    words = "--train dev-voice dev-face key --apply=test-voice test-face --out joined.csv"
    cli("fuse", *words.split())
    assert fused("joined.csv") == pytest.approx(fused())


def test_a_saved_fusion_gives_the_same_file(cli):
    cli("fuse", *FILES, "--method", "he-svm", "--save", "f.safetensors", *QUICK)
    cli("fuse", "--load", "f.safetensors", "--apply", "test.csv", "--out", "again.csv", *QUICK)
    assert Path("again.csv").read_text() == Path("out.csv").read_text()


def test_all_ranks_the_methods_and_takes_the_first(cli):
    found = cli("fuse", "--train", "dev.csv", "--method", "all", "--report", "r.html", *QUICK).json
    costs = {ranked["method"]: ranked["min_cllr"] for ranked in found["ranking"]}
    assert found["method"] == min(costs, key=costs.get) == next(iter(costs))
    assert {"he-svm", "user-weighting", "tanh+sum", "cascade"} < set(costs)
    assert costs["logistic"] < costs["and"]
    assert "held-out development trials" in Path("r.html").read_text()


def test_log10_lr_is_not_counted_beside_its_cues_and_abstentions_stay(cli):
    status = np.where(np.arange(600) % 10, "ok", "too_little_speech").astype(object)
    for name, table in ("dev.csv", DEV), ("test.csv", TEST):
        columns = {"log10_lr": table.columns["voice"] - table.columns["face"], **table.columns}
        write_scores(name, replace(table, columns=columns, status=status))
    Path("tree.toml").write_text('inputs = ["*"]')
    for options in [], ["--tree", "tree.toml"]:
        assert cli("fuse", *FILES, *options, *QUICK).json["columns"] == ["voice", "face"]
    out = read_scores("out.csv")
    np.testing.assert_array_equal(out.status, status)
    assert (out.columns["log10_lr"][out.abstained] == 0).all()
    assert cli("fuse", *FILES, "--column", "log10_lr", *QUICK).json["columns"] == ["log10_lr"]
    both = cli("fuse", *FILES, "--column", "log10_lr", "--column", "face")
    assert "log10_lr already counts face" in both.err


def test_gaps_shifts_and_shared_speakers_are_pointed_out(cli):
    voice = np.r_[-1, DEV.columns["voice"][1:] + 100]
    write_scores("test.csv", DEV.with_columns({**DEV.columns, "voice": voice}))
    warnings = " ".join(cli("fuse", *FILES, "--failed", -1, *QUICK).json["warnings"])
    for part in "1 in voice", "most of voice lies outside", "20 enrolled names":
        assert part in warnings


def test_too_few_speakers_give_a_score_but_no_ratio(cli):
    write_scores("dev.csv", gaussian_trials(GAPS, trials=40, speakers=3))
    assert "no log10_lr" in cli("fuse", *FILES, "--bootstrap", 0).err
    assert list(read_scores("out.csv").columns) == ["score"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--apply test.csv --out o.csv", "either --train or --load"),
        ("--train dev.csv --apply test.csv", "go together"),
        ("--train dev.csv --apply test.csv --out dev.csv", "dev.csv: is also an input"),
        ("--train dev.csv --train ./dev.csv", "given twice"),
        ("--train dev.csv --method best", "no method 'best'; choose from sum"),
        ("--train dev.csv --method z-score+product", "from 0 to 1"),
        ("--train dev.csv --tree test.csv", "test.csv: not valid TOML"),
        ("--train dev.csv --tree t.toml --method sum", "sets its own method"),
        ("--train other.csv", "has no labels"),
        ("--train dev.csv --apply other.csv --out o.csv", "other.csv: no score column 'face'"),
        ("--load dev.csv --apply test.csv --out o.csv", "not a fusion saved by"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, tmp_path, options, message):
    Path("other.csv").write_text("enrolment,probe,voice\na,b,1\n")
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    run = cli("fuse", *options.split())
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before
