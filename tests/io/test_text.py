import gzip

import pytest

from voxfuse.errors import InputError
from voxfuse.io.text import check_outputs, create_text, read_text, write_text


def test_a_byte_order_mark_and_windows_line_ends_make_no_difference(tmp_path):
    (tmp_path / "a.txt").write_bytes("Farrús\r\n".encode("utf-8-sig"))
    assert read_text(tmp_path / "a.txt") == "Farrús\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "Farrús".encode("cp1252"), "not UTF-8"),
        ("a.txt", "Farrús".encode("utf-16"), "not UTF-8"),
        ("a.gz", b"plain", "not a complete gzip"),
        ("a.gz", gzip.compress(b"cut short" * 50, mtime=0)[:-10], "not a complete gzip"),
        ("absent.txt", None, "No such file"),
    ],
)
def test_unreadable_text_is_named_with_its_cause(tmp_path, name, content, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: {cause}"):
        read_text(tmp_path / name)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "a.txt", "old")
    with pytest.raises(ZeroDivisionError), create_text(tmp_path / "a.txt") as stream:
        stream.writelines(str(1 / n) for n in (1, 0))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_output_may_not_be_an_input_under_any_name(tmp_path):
    (tmp_path / "in.csv").touch()
    (tmp_path / "link.csv").symlink_to("in.csv")
    with pytest.raises(InputError, match="also an input"):
        check_outputs([None, tmp_path / "link.csv"], inputs=[tmp_path / "in.csv"])
    with pytest.raises(InputError, match="two outputs"):
        check_outputs([tmp_path / "out", tmp_path / "x/../out"], inputs=[])
    with pytest.raises(InputError, match="is a folder"):
        check_outputs([tmp_path], inputs=[])


def test_a_file_name_in_another_encoding_is_written_with_escapes(tmp_path):
    write_text(tmp_path / "a.txt", b"caf\xe9.wav".decode(errors="surrogateescape"))
    assert read_text(tmp_path / "a.txt") == r"caf\udce9.wav"
