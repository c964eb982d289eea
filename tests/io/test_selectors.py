import contextlib
import math

import pytest
from hypothesis import given, strategies as st

from voxfuse.errors import InputError
from voxfuse.io.selectors import Channel, Turns, Words, split_selectors
from voxfuse.io.timeline import Span


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "sub").mkdir()
    for name in ("a.wav", "a.wav@ch3", "é x@y:1.wav", "t@1:2.rttm", "sub/b.wav", "sub/g.TextGrid"):
        (folder / name).touch()
    return folder


def test_selectors_chain(root):
    assert split_selectors("é x@y:1.wav@ch2@12.5-40@t@1:2.rttm:spk:1@1:30-", root) == (
        root / "é x@y:1.wav",
        (Channel(1), Span(12.5, 40), Turns(root / "t@1:2.rttm", "spk:1"), Span(90, math.inf)),
    )


def test_a_file_under_the_literal_name_wins(root):
    assert split_selectors("a.wav@ch3", root) == (root / "a.wav@ch3", ())
    assert split_selectors("a.wav@ch3@0-1", root) == (root / "a.wav@ch3", (Span(0, 1),))


def test_timings_are_found_from_the_root_or_beside_the_audio(root):
    grid = root / "sub/g.TextGrid"
    assert split_selectors("a.wav@words=sub/g.TextGrid", root)[1] == (Words(grid),)
    assert split_selectors("sub/b.wav@words=g.TextGrid:words@anna@ch1", root)[1] == (
        Words(grid, "words@anna"),
        Channel(0),
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("b.wav@ch1", "no such file"),
        ("x" * 5000, "no such file"),
        ("sub", "folder"),
        ("a.wav@left", "'@left' is not a selector"),
        ("a.wav@", "not a selector"),
        ("a.wav@gone.rttm:A", "does not exist"),
        ("a.wav@ch0", "count from 1"),
        ("a.wav@ch1@ch2", "only one channel"),
        ("a.wav@5-2", "end after it starts"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_name_gets_its_cause(root, text, cause):
    with pytest.raises(InputError, match=cause):
        split_selectors(text, root)


@given(
    st.lists(st.sampled_from(["@", ":", "-", ".", "ch", "1", "words=", "t@1:2.rttm", "\0", "²"]))
)
def test_any_suffix_parses_or_gets_a_message(root, pieces):
    with contextlib.suppress(InputError):
        assert split_selectors("a.wav@" + "".join(pieces), root)[0] == root / "a.wav"
