"""The worked guide's commands, on a smaller case, and what its reports must and must not say."""

import base64
import csv
import hashlib
import html
import re
import runpy
import shlex
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import soundfile

import voxfuse
from voxfuse.casework import phonetics
from voxfuse.casework.validation import Validation
from voxfuse.cli.app import main
from voxfuse.features.sample import Sample
from voxfuse.io.source import load_recording
from voxfuse.matchers.base import Pairs
from voxfuse.system.voiceprint import Voiceprint

ROOT = Path(__file__).parents[1]
KNOWN = [f"interview-{n}.wav@interview-{n}.TextGrid:suspect" for n in (1, 2)]
CALL, UNCOVERED = "call.wav@ch2", "No validation covers"


def guide():
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/casework.md").read_text("utf-8"), re.S)
    return list(map(shlex.split, "".join(blocks).replace("\\\n", "").splitlines()))


@pytest.fixture(scope="module")
def practice(shared, tmp_path_factory):
    *gets, (_, script, name), change = guide()[:4]
    assert change == ["cd", name]
    folder, commands = tmp_path_factory.mktemp("guide") / name, guide()[4:]
    excerpts = folder.with_name("LibriSpeech")
    (excerpts / "dev-other/1").mkdir(parents=True)
    (excerpts / "dev-other/1/1.flac").symlink_to(ROOT / "examples/john-1.flac")
    (excerpts / "dev-clean").symlink_to(shared / "data/speech/train")
    (excerpts / "test-clean").symlink_to(shared / "data/speech/eval")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXFUSE_DATA", str(folder.with_name("data")))
        for _, *arguments in gets:
            with pytest.raises(SystemExit):
                main([*arguments, "--from", str(excerpts)])
        smaller = ["--speakers", "14", "--seconds", "7"]
        patch.setattr(sys, "argv", [script, str(folder), *smaller])
        runpy.run_path(str(ROOT / script), run_name="__main__")
    for program, command, *arguments in commands:
        assert program == "voxfuse"
        with chdir(folder), pytest.raises(SystemExit) as stop:
            main([command, *arguments, *(["--jobs", "1"] if command != "compare" else [])])
        assert not stop.value.code
    return folder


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

    command = re.search(r"voxfuse (compare .*? --report report.html)", text)[1]
    again = cli(*shlex.split(command)[:-2], "--json").json
    assert (again["log10_lr"], again["warnings"]) == (result.log10_lr, [])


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
    report = tmp_path / "wideband.html"
    run = cli("compare", *KNOWN, "--system", "calibrated", "--report", report)
    assert "does not cover the questioned side" in run.err
    top = text_of(report).partition("1. Question")[0]
    assert UNCOVERED in top
    assert "0 of its 14 speakers" in top
    assert "No case file" in top


def test_a_case_speaker_in_the_population_is_refused(case, cli, tmp_path):
    with Path("population.csv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest))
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
    assert "is the system to start from" in cli(*again, "--system", "calibrated", "--force").err
