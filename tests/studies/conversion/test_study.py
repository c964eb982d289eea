import pytest

from voxfuse.studies.conversion import trials
from voxfuse.studies.conversion.study import study_conversion

VOICES = ("SF1", "SM1")


@pytest.fixture
def corpus(shared, tmp_path):
    parallel = shared / "data/parallel"
    files = [path for voice in VOICES for path in sorted(parallel.glob(f"train/{voice}/*"))[:11]]
    files += [path for voice in VOICES for path in sorted(parallel.glob(f"eval/{voice}/*"))[:2]]
    for path in [*files, *parallel.glob("cyclegan/SF1_to_SM1_*")]:
        link = tmp_path / "corpus" / path.relative_to(parallel)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    return tmp_path / "corpus"


def test_a_reduced_run_is_killed_and_resumes(cli, corpus, tmp_path, monkeypatch):
    out, trainings, train_on = tmp_path / "out", [], trials.train_on

    def killed_at_the_second(pairs, seed):
        trainings.append(pairs[0].files[0].path.parent.name)
        if len(trainings) == 2:
            raise KeyboardInterrupt
        return train_on(pairs, seed=seed)

    monkeypatch.setattr(trials, "train_on", killed_at_the_second)
    with pytest.raises(KeyboardInterrupt):
        study_conversion(corpus, out, sizes=[7], enrolment=4, jobs=1)

    monkeypatch.delattr(trials, "_analyse")
    monkeypatch.delattr(trials, "_enrol")
    command = ("study", "conversion", corpus, "--out", out, "--sentences", 7, "--enrolment", 4)
    command += ("--conversions", corpus / "cyclegan", "--jobs", 1, "--json")
    found = cli(*command).json
    assert trainings == ["SF1", "SM1", "SM1"]
    assert "SF1 (F by its pitch" in found["facts"]["Voices"]

    def values(document, table):
        rows = document["tables"][table]["rows"]
        return {row[0]: [cell["value"] for cell in row if isinstance(cell, dict)] for row in rows}

    assert values(found, "table-5.11") == {"SF1": [1, 0], "SM1": [0, 1]}
    assert values(found, "table-5.15")["Converted, 7 sentences"][1] >= 0.75
    for unconverted, shifted, converted in values(found, "distortion").values():
        assert converted < min(unconverted, shifted) - 0.5
    assert [row[1] for row in found["tables"]["acceptance"]["rows"]] == [4, 4, 4, 4, 4, 3]
    evidence = {kind: own[0] for kind, own in values(found, "evidence").items()}
    assert evidence["Impostor, unconverted"] < evidence["Converted, 7 sentences"]
    assert evidence["Converted, 7 sentences"] < evidence["Genuine"]
    assert {"report.html", "figure-5.3.png", "acceptance.csv"} < {p.name for p in out.iterdir()}

    monkeypatch.delattr(trials, "score_attempts")
    lenient = cli(*command, "--threshold", -1).json
    assert lenient["tables"]["evidence"] == found["tables"]["evidence"]
    assert values(lenient, "acceptance")["Converted, 7 sentences"][0] == 1
    assert values(found, "acceptance")["Converted, 7 sentences"][0] < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "SF1 has 11"),
        (["--sentences", 2], "at least 5 sentences"),
        (["--sentences", 5, "--enrolment", 2, "--threshold", 9], "cannot support"),
        (["--sentences", 5, "--enrolment", 2, "--conversions", "nowhere"], "nowhere: is not"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, corpus, tmp_path, options, message):
    run = cli("study", "conversion", corpus, "--out", tmp_path / "out", *options)
    assert (run.status, message in run.err) == (2, True), run.err
    assert not (tmp_path / "out").exists()
