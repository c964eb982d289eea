import numpy as np
import pytest
from hypothesis import given, strategies as st

from voxfuse.errors import InputError
from voxfuse.io.scores.labels import Label, parse_label
from voxfuse.io.scores.tables import read_blocks, read_table, write_table

KNOWN = ["path", "label", "log10_lr", "target"]
FORMS = {
    "clean": "path,label,log10_lr\na b.wav,target,1.5\nc.wav,nontarget,-0.25\n",
    "windows": "\ufeffpath,label,log10_lr\r\na b.wav,TRUE,1.5\r\nc.wav,FALSE,-0.25\r\n",
    "old mac": "path,label,log10_lr\ra b.wav,1,1.5\rc.wav,0,-0.25",
    "semicolons": "path;label;log10_lr\na b.wav;Target;1,5\nc.wav;Non-Target;-0,25\n",
    "tabs": "path\tlabel\tlog10_lr\na b.wav\t1\t1,5\nc.wav\t-1\t\N{MINUS SIGN}0,25\n",
    "spaces": 'path  label\tlog10_lr\n"a b.wav" tgt  1.5 \n c.wav imp -.25\n',
    "quoted": '"path","label","log10_lr"\n"a b.wav","same","1,5"\n"c.wav","different","-0,25"\n',
    "title": "Label check, March\n,,\npath,label,log10_lr\na b.wav,1,1.5\n,,\n\nc.wav,0,-0.25\n",
    "hint": "sep=;\npath;label;log10_lr;;\na b.wav;yes;1.5;;\nc.wav;no;-2.5E-1;;\n",
    "spacing": " Path , LABEL , Log10 LR \n a b.wav , target , 1.5\nc.wav , impostor , -0.25\n",
    "joined": "path,label,log10_lr\na b.wav,1,1.5\npath,label,log10_lr\nc.wav,0,-0.25\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv", known=KNOWN, **options)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_table(read, form):
    table = read(FORMS[form])
    assert table.texts("path") == ["a b.wav", "c.wav"]
    assert table.labels("label").tolist() == [Label.TARGET, Label.NONTARGET]
    assert table.numbers("log10_lr").tolist() == [1.5, -0.25]


@pytest.mark.parametrize(
    "text", ["a b target\nc d nontarget\n", "a b 0,5\nc d 1,5\n", "a,b,1\npath,d,0\n"]
)
def test_a_file_without_a_header_keeps_its_first_row(read, text):
    table = read(text)
    assert (table.titles, table.texts(1)) == ((), ["b", "d"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,2\n\nb,1,oops", "line 4: 'oops' is not a number"),
        ('"a\na",1,2\nb,maybe,2', "line 4: 'maybe' is not a label"),
        ("a,1,inf", "line 2: 'inf' is not a finite number"),
        ("a,1,2\nb,1,0,5", "line 3: expected 3 cells, not 4"),
        ("a,1,2\nb,1", "line 3: expected 3 cells, not 2"),
        ('a,1,"1,234"', "line 2: the comma in '1,234' may mark decimals or thousands"),
        ('a,1,0.5\nb,1,"1,5"', "line 3: the comma"),
        ('a,1,2\n"b,1,2\nc,1,2', "line 3: a quotation mark"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, rows, message):
    def parse():
        table = read(f"path,label,log10_lr\n{rows}\n")
        return table.labels("label"), table.numbers("log10_lr")

    with pytest.raises(InputError, match=f"t.csv, {message}"):
        parse()


@pytest.mark.parametrize(
    ("text", "message"),
    [("\n\n", "holds no table"), ("path,Path\na,b\n", "2 columns are named"), ("a\0b", "UTF-8")],
)
def test_a_bad_table_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_missing_values(read):
    table = read("path,log10_lr\na,\nb,NA\nc,-\nd,1\n")
    np.testing.assert_array_equal(table.numbers(1), [np.nan, np.nan, np.nan, 1])


def test_blocks_hold_every_row_once(tmp_path):
    write_table(tmp_path / "t.tsv.gz", ["path", "n"], [("a", n) for n in range(200)])
    blocks = list(read_blocks(tmp_path / "t.tsv.gz", cells=50))
    assert len(blocks) > 1
    assert [n for block in blocks for n in block.numbers("n")] == list(range(200))
    assert (blocks[-1].lines[-1], blocks[-1].delimiter) == (201, "\t")


def test_formulas_are_written_as_text_and_numbers_are_not(tmp_path):
    write_table(tmp_path / "t.csv", ["=a", "b"], [["=1+1", -1.5], ["@x", np.nan], [Label(1), None]])
    assert (tmp_path / "t.csv").read_text() == "'=a,b\n'=1+1,-1.5\n'@x,\ntarget,\n"


def test_a_signed_number_in_a_text_cell_stays_a_number(tmp_path):
    numbers, formulas = ["-5", "+5", "-.5e3"], ["-5+1", "+A1", "-inf", "-", "=5", "'-5"]
    write_table(tmp_path / "t.csv", ["a"], ([cell] for cell in numbers + formulas))
    written = (tmp_path / "t.csv").read_text().split()
    assert written == ["a", *numbers, *(f"'{cell}" for cell in formulas)]


@given(
    st.lists(
        st.tuples(
            st.text("='+-@\",;\t\n <é1a", min_size=1).filter(lambda text: text == text.strip()),
            st.floats(allow_infinity=False),
        ),
        min_size=1,
    )
)
def test_what_is_written_reads_back_unchanged(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, ["path", "log10_lr"], rows)
    table = read_table(path, known=KNOWN)
    assert table.texts("path") == [text for text, _ in rows]
    np.testing.assert_array_equal(table.numbers("log10_lr"), [number for _, number in rows])


def test_only_labels_parse_as_labels():
    words = ["Spoof", "non target", "0.5", "", "2"]
    assert list(map(parse_label, words)) == [Label.SPOOF, Label.NONTARGET, None, None, None]
