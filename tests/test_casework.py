"""The worked guide's commands, on a smaller case, and what its reports must and must not say."""

import base64
import csv
import hashlib
import html
import os
import re
import shlex
import shutil
from contextlib import chdir
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import voxfuse
from tests.guides import code_blocks, follow
from tests.reports.printing import printed_pages
from voxfuse.casework import examine, phonetics
from voxfuse.casework.validation import Validation
from voxfuse.cli.app import main
from voxfuse.features.sample import Sample
from voxfuse.fusion.bounds import elub
from voxfuse.io.score_files import read_scores
from voxfuse.io.source import load_recording
from voxfuse.matchers.base import Pairs
from voxfuse.system.storage import check_destination
from voxfuse.system.voiceprint import Voiceprint

ROOT = Path(__file__).parents[1]
KNOWN = [f"interview-{n}.wav@interview-{n}.TextGrid:suspect" for n in (1, 2)]
CALL, UNCOVERED = "call.wav@ch2", "No validation covers"


def run_quietly(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return SimpleNamespace(status=stop.value.code or 0, err="see the captured output")


@pytest.fixture(scope="module")
def practice(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    excerpts = folder / "LibriSpeech"
    (excerpts / "dev-other/1").mkdir(parents=True)
    (excerpts / "dev-other/1/1.flac").symlink_to(ROOT / "examples/john-1.flac")
    (excerpts / "dev-clean").symlink_to(shared / "data/speech/train")
    (excerpts / "test-clean").symlink_to(shared / "data/speech/eval")
    smaller = {
        "python": ["--speakers", 14, "--seconds", 7],
        "voxfuse analyze": ["--jobs", 1],
        "voxfuse calibrate": ["--jobs", 1],
        "voxfuse metrics": ["--bootstrap", 0],
    }
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXFUSE_DATA", str(folder / "data"))
        for corpus in ("librispeech-dev", "librispeech-test-clean"):
            assert run_quietly("data", "get", corpus, "--from", excerpts).status == 0
        runners = {"cd": lambda words: os.chdir(words[1])}
        follow("docs/casework.md", run_quietly, smaller=smaller, runners=runners)
        exec("".join(code_blocks("docs/casework.md", "python")), {})
        return Path.cwd()


@pytest.fixture
def case(practice, monkeypatch):
    monkeypatch.chdir(practice)
    return voxfuse.System.load(practice / "calibrated")


def text_of(path):
    body = Path(path).read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def test_the_case_report_holds_what_a_reader_needs(case, cli):
    text, result = text_of("report.html"), case.compare(KNOWN, CALL)
    assert result.supports == "same"
    assert f"{result.strength} support for the same-speaker proposition" in text
    assert f"(log10 {result.log10_lr:+.2f})" in text
    assert "is another woman from the population" in text
    assert UNCOVERED not in text
    for name in ("call.wav", "interview-2.wav", "interview-2.TextGrid", "case.toml"):
        assert hashlib.sha256(Path(name).read_bytes()).hexdigest() in text
    for part in load_recording(KNOWN[0]).parts:
        assert f"{part.start:.2f}\N{EN DASH}{part.span.end:.2f}" in text
    page = Path("report.html").read_text("utf-8")
    assert page.count('viewBox="-3 0 106 15"') == len(phonetics.MEASURES)
    assert b"this case" in base64.b64decode(re.search(r'Tippett plot" src="[^,]*,([^"]*)', page)[1])

    for clause in (
        "Consensus on validation of forensic voice comparison",
        "A neural network turns the speech",
        case.card["networks"]["neural"],
        case.card["parents"][0]["credit"],
        "Codec: U-Law in WAV",
        "Codec: Signed 16 bit PCM in WAV",
        "Competence This is a practice case",
        "Auditory findings Not stated",
        "Population usedThe 14 speakers in population.csv",
        "The validation is nested",
        f"{Validation.of(case.card).counts.target_session_pairs} same-speaker pairs",
    ):
        assert clause in text

    command = re.search(r"voxfuse (compare .*? --report report-repeated.html)", text)[1]
    again = cli(*shlex.split(command.replace("\\", ""))[:-2], "--json").json
    assert (again["log10_lr"], again["warnings"]) == (result.log10_lr, [])


def test_every_printed_page_names_the_case_and_any_lack_of_validation(case, tmp_path):
    validated, unvalidated, validation = printed_pages(
        "report.html", "unvalidated.html", shutil.copy("calibrated/validation.html", tmp_path)
    )
    assert min(map(len, (validated, unvalidated, validation))) > 1
    assert all("Case: Practice case" in sheet for sheet in validated + unvalidated)
    assert all("NOT VALIDATED" in sheet for sheet in unvalidated)
    assert not any("NOT VALIDATED" in sheet for sheet in validated)
    assert all(case.fingerprints.calibration in sheet for sheet in validation)


def rows_of(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_tables_hold_what_the_reports_plot(case):
    validation, table = Validation.of(case.card), read_scores("calibrated/validation.csv")
    ratios = table.columns["log10_lr"]
    for plotted, rows in zip(
        validation.log10_lrs, (table.is_target, ~table.is_target), strict=True
    ):
        assert np.array_equal(plotted, ratios[rows])
    counts = validation.counts
    bounds = elub(
        ratios,
        table.is_target,
        independent=(counts.target_session_pairs, counts.nontarget_session_pairs),
    )
    assert bounds == pytest.approx(case.fusion.bounds, abs=0.011)
    trials = rows_of("calibrated/validation.csv")
    assert not any(row["enrolment_session_id"] == row["probe_session_id"] for row in trials)
    assert case.fusion.store_margin_log10 == 0

    women = [row for row in rows_of("calibrated/validation-measures.csv") if row["sex"] == "F"]
    for name, title, form in (
        ("mean_f2_hz", "Long-term F2", ",.0f"),
        ("articulation_rate", "Articulation rate", ".2f"),
    ):
        line = re.search(f"{title} \\(.{{70}}", text_of("report.html"))[0]
        for role in ("known", "questioned"):
            values = [float(row[name]) for row in women if row["role"] == role]
            low, high = np.percentile(values, [5, 95])
            assert f"{low:{form}} to {high:{form}}" in line


def test_a_failed_validation_covers_no_case(case):
    card = deepcopy(case.card)
    card["validation"]["estimates"]["cllr"]["value"] = 1.02
    (gap,) = examine(KNOWN, CALL, system=case.changed(card=card)).gaps
    assert "Cllr is 1.02" in gap


@pytest.mark.parametrize("name", ["report.html", "unvalidated.html", "calibrated/validation.html"])
def test_reports_stand_alone_and_give_no_probability(case, name):
    assert not re.search(r"probab|chance|posterior|certain", text_of(name), re.I)
    assert not re.search(r'(src|href)="(?!data:)|<script', Path(name).read_text("utf-8"))


def test_the_validation_is_of_the_cases_conditions_and_its_figures_agree(case):
    validation, text = Validation.of(case.card), text_of("calibrated/validation.html")
    call = case.compare(KNOWN, CALL).recordings[-1]
    seconds, bandwidth, snr, _ = np.median(validation.conditions("questioned"), axis=0)
    assert seconds == pytest.approx(call.speech_seconds, rel=0.15)
    assert bandwidth == pytest.approx(call.bandwidth_hz, rel=0.1)
    assert snr == pytest.approx(call.snr_db, abs=2)
    assert validation.conditions("known")[:, 3].max() == 2

    targets, nontargets = validation.log10_lrs
    cost, counts = validation.estimates["cllr"], validation.counts
    by_hand = (np.log2(1 + 10**-targets).mean() + np.log2(1 + 10**nontargets).mean()) / 2
    assert cost.low < cost.value == pytest.approx(by_hand, abs=0.002)
    assert cost.value < cost.high < 1
    assert (counts.speakers, counts.targets) == (14, len(targets))
    assert f"{cost.value:.3f}{cost.low:.3f} to {cost.high:.3f}" in text


def test_a_reference_made_before_scores_under_the_new_system(case):
    parent, samples = voxfuse.System.load(), [Sample(load_recording(n)) for n in (KNOWN[0], CALL)]
    stored = parent.extractor.reference(parent.extractor.probe(samples[0])).to_arrays()
    probe = case.extractor.probe(samples[1])
    trial_results = case.score([Voiceprint.from_arrays(stored)], [probe], Pairs.all(1, 1))
    assert trial_results.log10_lr[0] == case.compare(KNOWN[0], CALL).log10_lr
    assert case.fingerprints.references == parent.fingerprints.references
    assert case.fingerprints.calibration != parent.fingerprints.calibration


def test_a_report_without_a_validation_of_its_conditions_says_so_first(case, cli, tmp_path):
    assert text_of("unvalidated.html").startswith(f"Forensic voice comparison {UNCOVERED}")
    assert "the relevant population above played no part" in text_of("unvalidated.html")
    assert "The ratio holds" not in text_of("unvalidated.html")
    report = tmp_path / "wideband.html"
    run = cli("compare", *KNOWN, "--system", "calibrated", "--report", report)
    assert "does not cover the questioned side" in run.err
    top = text_of(report).partition("1. Question")[0]
    assert UNCOVERED in top
    assert "0 of its 14 speakers" in top
    assert "No case file" in top


def test_a_case_speaker_in_the_population_is_refused(case, cli, tmp_path):
    rows = rows_of("population.csv")
    own = [row for row in rows if row["session"] == rows[0]["session"]]
    copy, named, report = tmp_path / "copy.wav", tmp_path / "case.toml", tmp_path / "r.html"
    soundfile.write(copy, np.concatenate([soundfile.read(row["path"])[0] for row in own]), 16000)
    ids = f'speaker_ids = ["{own[0]["speaker"]}"]'
    named.write_text(re.sub("speaker_ids.*", ids, Path("case.toml").read_text()))
    for known, file, cause in [
        (KNOWN[0], named, "the case names this speaker"),
        (own[0]["path"], "case.toml", "is one of their files"),
        (copy, "case.toml", r"score of 0\.\d\d, where no two .* exceed 0\.\d\d"),
    ]:
        options = ["--system", "calibrated", "--case", file, "--report", report]
        run = cli("compare", known, CALL, *options)
        assert (run.status, run.out, report.exists()) == (2, "", False)
        assert re.search(f"'{own[0]['speaker']}', one of the 14 speakers.*{cause}", run.err)


def test_no_input_is_overwritten(case, cli):
    for output in ("case.toml", "interview-1.TextGrid", "calibrated/card.json"):
        options = ["--system", "calibrated", "--case", "case.toml", "--report", output]
        assert "is also an input" in cli("compare", KNOWN[0], CALL, *options).err
    again = ["calibrate", "population.csv", "--out", "calibrated"]
    assert "already holds a system" in cli(*again).err
    check_destination("calibrated", replace=True)
    assert "is the system to start from" in cli(*again, "--system", "calibrated", "--force").err
