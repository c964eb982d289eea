import numpy as np
import pytest

from tests.score_tables import gaussian_trials
from voxfuse.errors import InputError
from voxfuse.io.score_files import read_features, read_score_set, read_scores, write_scores
from voxfuse.io.scores import NAME_FIELDS, ScoreTable, join_scores


@pytest.fixture
def file(tmp_path):
    def write(text, name="scores.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "enrolment,probe,label,score\n7,8,target,0.5\n7,9,nontarget,-2\n",
        ",Model ID,Segment,Score,Key,note\n0,7,8,0.5,TRUE,fine\n1,7,9,-2,FALSE,\n",
        "trial_id;enroll;test;answer;score\n1;7;8;genuine;0,5\n2;7;9;impostor;-2\n",
        "7 8 0.5 target\n7 9 -2 nontarget\n",
        "7 8 target 0.5\n7 9 nontarget -2\n",
        "1\t7\t8\t0.5\n0\t7\t9\t-2\n" + "0\t7\t9\t-2\n" * 3,
    ],
)
def test_columns_are_found_by_name_or_by_contents(file, text):
    table = read_scores(file(text)).take(np.arange(2))
    assert {name: list(scores) for name, scores in table.columns.items()} == {"score": [0.5, -2]}
    assert (list(table.enrolments), list(table.probes)) == (["7", "7"], ["8", "9"])
    assert list(table.is_target) == [True, False]


def test_speakers_give_the_labels_when_there_are_none(file):
    table = read_scores(file("enrolment_speaker,probe_speaker,score\na,a,1\na,b,0\n"))
    assert list(table.is_target) == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,9,1,-1\nb,3,8,4\nc,5,6,7\n",
        ",A,B,C\na,9,1,-1\nb,3,8,4\nc,5,6,7\n",
        "id;1;2;3\n1;9;1;-1\n2;3;8;4\n3;5;6;7\n",
        "9 1 -1\n3 8 4\n5 6 7\n",
    ],
)
def test_a_matrix_has_its_targets_on_the_diagonal(file, text):
    table = read_scores(file(text), failed=-1)
    np.testing.assert_array_equal(table.columns["score"], [9, 1, np.nan, 3, 8, 4, 5, 6, 7])
    assert list(table.columns["score"][table.is_target]) == [9, 8, 7]


def test_names_and_not_positions_give_a_matrix_its_targets(file):
    table = read_scores(file(",b,a\na,1,9\nb,8,2\n"))
    assert list(table.columns["score"][table.is_target]) == [9, 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,asv\n1,0.5\n0,0.1\n0,failed\n", "line 4: 'failed' is not a number"),
        ("a b 1.5 target\na c 0.5 nontarget\na d 0.1 tagret\n", "line 3: 'tagret' is not a label"),
        ("enrolment,probe,score\na,b,1\n,c,2\n", "line 3: the name in column 1 is empty"),
        ('label,a,b\n1,2,"1,250.5"\n0,1,"2,100.5"\n', "line 2: the comma in '1,250.5'"),
        (",a,b\na,9,1\nb,2,8\nTotal,11,9\n", "line 4: a row named 'Total'"),
        ("a b #DIV/0! target\na c 0.5 nontarget\nd b 1.5 target\n", "line 1: .* is not a number"),
        ("label,score\n", "holds no trials"),
        ("just some words\nand some more\n", "neither scores nor labels"),
        ("1 2 3 4\n5 6 7 8\n", "not a square matrix"),
        ("a b 1 0\na c 0 1\n", "could both be the labels"),
        ("a b 0.5 1.5 target\na c 0.1 0.2 nontarget\n", "roles of its 5 columns are not clear"),
        ("m a b 0.5 target\nf a c 0.1 nontarget\n", "roles of its 5 columns are not clear"),
        ("m x y target\nf x z nontarget\n", "roles of its 4 columns are not clear"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(file, text, message):
    with pytest.raises(InputError, match=f"scores.txt.*{message}"):
        read_scores(file(text))


@pytest.mark.parametrize(
    "text", ["{}", "label,score,note\n1,2,{}\n", "label score\n" + "1 2\n" * 99 + "1 {}\n"], ids=len
)
def test_a_very_long_cell_is_named(file, text):
    with pytest.raises(InputError, match=r"line \d+: a cell is longer than the limit of 131,072"):
        read_scores(file(text.format("x" * 200_000)))


@pytest.mark.parametrize("header", [False, True])
def test_the_side_of_a_call_is_part_of_the_trial(file, tmp_path, header):
    titles = "modelid\tsegmentid\tside\t{}\n" if header else ""
    scores = read_scores(file(titles.format("LLR") + "m\ts\ta\t2.5\nm\ts\tb\t-1.5\n"))
    key = file(titles.format("targettype") + "m\ts\tB\tnontarget\nm\ts\tA\ttarget\n", "key")
    write_scores(tmp_path / "again.csv", scores)
    for table in (scores, read_scores(tmp_path / "again.csv")):
        joined = join_scores([table, read_scores(key)])
        assert (list(joined.probes), list(joined.labels)) == (["s@ch1", "s@ch2"], [1, 0])


def test_probes_named_a_and_b_are_not_sides(file):
    assert list(read_scores(file("1 m a 2.5\n0 m b -1.5\n")).probes) == ["a", "b"]


def test_scores_without_sides_meet_a_key_only_where_that_is_clear(file):
    scores = read_scores(file("m s 2.5\nm t -1.5\n"))
    key = "modelid segmentid side targettype\nm t b nontarget\nm s a target\n"
    assert list(join_scores([scores, read_scores(file(key, "key"))]).labels) == [1, 0]
    with pytest.raises(InputError, match="listed more than once"):
        join_scores([scores, read_scores(file(key + "m s b nontarget\n", "key"))])


def test_a_written_table_reads_back(tmp_path):
    table = gaussian_trials({"log10_lr": 1, "=cue": 2}, trials=50, prefix="=")
    table.columns["=cue"][::3] = np.nan
    write_scores(tmp_path / "t.csv", table)
    back = read_scores(tmp_path / "t.csv")
    np.testing.assert_equal(dict(back.columns), dict(table.columns))
    for field in "labels", *NAME_FIELDS:
        np.testing.assert_array_equal(getattr(back, field), getattr(table, field))


def test_kaldi_scores_meet_their_key_in_any_order(file):
    scores = read_scores(file("a x 1.5\nb x -1\nc x 0.5\n"))
    key = read_scores(file("b x nontarget\na y target\na x target\n", "trials"))
    table = join_scores([scores, key])
    assert list(table.enrolments + table.probes) == ["ax", "bx", "cx", "ay"]
    assert list(table.labels) == [1, 0, -1, 1]
    np.testing.assert_array_equal(table.columns["score"], [1.5, -1, 0.5, np.nan])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("b x target\n", "trial 'b', 'x' is target here but nontarget"),
        ("a x target\na x target\nb x nontarget\n", "trial 'a', 'x' is listed more than once"),
        ("x a target\n", "shares no trial"),
        ("label,other\n1,0.5\n", "needs enrolment and probe columns"),
    ],
)
def test_files_that_disagree_are_not_joined(file, other, message):
    scores = read_scores(file("a x 1.5 target\nb x -1 nontarget\n"))
    with pytest.raises(InputError, match=f"other: {message}"):
        join_scores([scores, read_scores(file(other, "other"))])


def test_test_files_take_the_development_names_by_name_or_else_in_order(file):
    one, two = file("a x 1.5\n", "test/one.txt"), file("a x 2.5\n", "test/two.txt")
    by_name = read_score_set([two, one], systems=["one", "two"]).table.columns
    in_order = read_score_set([two, one], systems=["p", "q"]).table.columns
    assert (by_name["one"], in_order["p"]) == (1.5, 2.5)


def test_one_systems_abstention_is_a_missing_score_for_the_set(file):
    head = "enrolment,probe,log10_lr,status\n"
    one = file(head + "a,x,0,too_little_speech\na,y,0,too_little_speech\n", "one.csv")
    two = file(head + "a,x,2,ok\na,y,0,too_little_speech\n", "two.csv")
    table = read_score_set([one, two]).table
    assert list(table.abstained) == [False, True]
    np.testing.assert_array_equal(table.matrix(), [[np.nan, 2], [np.nan, np.nan]])


def test_another_programs_status_is_not_an_abstention(file):
    assert not read_scores(file("label,score,status\n1,2,done\n0,1,done\n")).abstained.any()


def test_a_table_checks_its_parts():
    with pytest.raises(InputError, match="probes needs one value for each of 2"):
        ScoreTable.of({"a": [1, 2]}, [True, False], probes=["x"])
    with pytest.raises(InputError, match="labels must be"):
        ScoreTable.of({"a": [1, 2]}, [0.3, 0.7])


@pytest.mark.parametrize(
    ("text", "scores"),
    [
        ("1,2,3,\n4,5,6,\n7,8,9,\n", range(1, 10)),
        ("n/a,2,3\n4,5,6\n7,8,9\n", [np.nan, *range(2, 10)]),
        ("1,2,\n4,5,6\n7,8,9\n", [1, 2, np.nan, *range(4, 10)]),
        ("a b NA\na c 1.5\nb c 2.5\n", [np.nan, 1.5, 2.5]),
    ],
)
def test_a_gap_in_the_first_row_of_a_file_without_a_header(tmp_path, text, scores):
    (tmp_path / "a.csv").write_text(text)
    np.testing.assert_array_equal(read_scores(tmp_path / "a.csv").columns["score"], list(scores))


def test_scores_whose_variance_would_overflow_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("label,score\n1,1e9\n0,-1.7e308\n")
    with pytest.raises(InputError, match=r"a\.csv.*1\.7e\+308.*--failed"):
        read_scores(tmp_path / "a.csv")
    assert np.isnan(read_scores(tmp_path / "a.csv", failed=-1.7e308).columns["score"][1])


def test_a_row_of_totals_is_not_a_speaker(tmp_path):
    (tmp_path / "a.csv").write_text("speaker,f0\na,100\na,110\nb,200\nTotal,410\n")
    with pytest.raises(InputError, match="line 5: a row named 'Total'"):
        read_features(tmp_path / "a.csv")
