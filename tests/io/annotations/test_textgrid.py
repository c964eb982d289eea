import parselmouth
import pytest
from parselmouth.praat import call

from voxfuse.errors import InputError
from voxfuse.io.annotations.timing_formats import read_tiers
from voxfuse.io.timeline import Word

LABELS = ["ʃɔɹ", 'say "item [2]:" ! 3', "two\nlines"]
WORDS = [Word(1e-5, 0.5, LABELS[0]), Word(0.5, 1, LABELS[1]), Word(1, 2, "two lines")]


def saved_by_praat(path, command):
    grid = call("Create TextGrid", -0.5, 2, "words tones words", "tones")
    for time in (1e-5, 0.5, 1):
        call(grid, "Insert boundary", 1, time)
    for number, label in enumerate(LABELS, 2):
        call(grid, "Set interval text", 1, number, label)
    call(grid, "Insert point", 2, 0.3, "H*")
    call(grid, "Set interval text", 3, 1, "last")
    call(grid, command, str(path))
    return path


@pytest.fixture(params=["Save as text file", "Save as short text file"])
def grid(request, tmp_path):
    return saved_by_praat(tmp_path / "a.TextGrid", request.param)


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_every_text_form_gives_the_same_tiers(grid, encoding):
    if encoding:
        grid.write_text(grid.read_text("utf-16").rstrip(), encoding, newline="\r\n")
    assert read_tiers(grid) == {"words": WORDS, "words_2": [Word(-0.5, 2, "last")]}


def test_truncation_anywhere_is_refused_with_the_line(grid):
    text = grid.read_text("utf-16").rstrip()
    for length in range(0, len(text), 3):
        grid.write_text(text[:length], "utf-8")
        with pytest.raises(InputError, match=r"a\.TextGrid, line \d+: "):
            read_tiers(grid)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('1\n0\n0,5\n"a"', "line 6: expected the end of one, found '0,5'"),
        ('1\n1\n0.5\n"a"', "line 6: an interval ends at 0.5 s, before its start"),
        ('1\n0\n1\n"a"\n1\n2\n"b"', "line 8: there are more entries"),
        ("1e12", "line 4: the file is truncated"),
    ],
)
def test_a_fault_is_located(tmp_path, body, cause):
    path = tmp_path / "a.TextGrid"
    path.write_text(f'"ooTextFile" "TextGrid"\n0 2 <exists> 1\n"IntervalTier" "w" 0 2\n{body}')
    with pytest.raises(InputError, match=cause):
        read_tiers(path)


@pytest.mark.parametrize(("form", "kind"), [("binary", ""), ("chronological", "text ")])
def test_other_forms_get_the_cure(tmp_path, form, kind):
    with pytest.raises(InputError, match=f"a {form} TextGrid.*Save as text file"):
        read_tiers(saved_by_praat(tmp_path / "a.TextGrid", f"Save as {form} {kind}file"))


def test_latin_1_gets_the_cure(tmp_path):
    (tmp_path / "a").write_text('"ooTextFile" "TextGrid"\n0 1 <exists> 1 "é"', "latin-1")
    with pytest.raises(InputError, match=r"line 2: .*Latin-1.*choose UTF-8"):
        read_tiers(tmp_path / "a")


def test_sample_files_read_as_in_praat(shared):
    paths = sorted((shared / "data/formats/textgrid").rglob("*.TextGrid"))
    assert len(paths) > 20
    for path in paths:
        grid, expected = parselmouth.read(str(path)), []
        for tier in range(1, call(grid, "Get number of tiers") + 1):
            if call(grid, "Is interval tier", tier):
                count = call(grid, "Get number of intervals", tier)
                intervals = (praat_interval(grid, tier, n) for n in range(1, count + 1))
                expected.append([word for word in intervals if word.text])
        assert list(read_tiers(path).values()) == expected, path


def praat_interval(grid, tier, number):
    start, end, label = (
        call(grid, f"Get {what} of interval", tier, number)
        for what in ("start time", "end time", "label")
    )
    return Word(start, end, " ".join(label.split()))
