from collections import Counter

import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies as st

from voxfuse.errors import InputError
from voxfuse.io.corpora.corpus import Corpus, Entry
from voxfuse.io.source import Source
from voxfuse.studies.short_term.protocol import make_protocol
from voxfuse.studies.short_term.sweep import segment_spans

RATE = 16_000


@pytest.fixture(scope="module")
def item(tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "item.wav"
    soundfile.write(path, np.zeros(65 * 8000, np.int16), 8000)
    return Source.parse(path)


def like_ahumada(item, speakers=103, sexes="M", labelled=True):
    """Three sessions of two items each; only the third's handset is known."""
    entries = [
        Entry(item, f"s{at}", session, sexes[at % len(sexes)], handset * labelled)
        for at in range(speakers)
        for session, handset in (("T1", ""), ("T2", ""), ("T3", "ab"[at // 2 % 2]))
        for _ in range(2)
    ]
    return Corpus("made up", tuple(entries))


def test_a_corpus_like_the_papers_gets_the_papers_protocol(item):
    protocol = make_protocol(like_ahumada(item), gaussians=1024, seed=0)
    assert Counter((c.group, c.role, c.session, c.seconds) for c in protocol.calls) == {
        **{("background", "background", session, 30): 51 for session in ("T1", "T2", "T3")},
        ("validation", "enrolment", "T1", 130): 26,
        ("validation", "test", "T3", 50): 26,
        ("users", "enrolment", "T1", 130): 26,
        ("users", "test", "T2", 50): 26,
    }
    assert all(protocol.channel(call) is None for call in protocol.calls)
    assert all(bool(call.handset) == (call.session == "T3") for call in protocol.calls)


@given(st.integers(0, 100), st.integers(16, 24))
def test_no_speaker_is_in_two_groups_and_the_order_of_rows_does_not_matter(item, seed, speakers):
    corpus = like_ahumada(item, speakers, "FM", labelled=False)
    protocol = make_protocol(corpus, gaussians=2, seed=seed)
    assert len({(call.speaker, call.group) for call in protocol.calls}) == speakers
    assert make_protocol(Corpus(corpus.name, corpus[::-1]), gaussians=2, seed=seed) == protocol


def test_without_labels_enrolment_is_on_a_flat_line_and_tests_are_on_both_classes(item):
    protocol = make_protocol(like_ahumada(item, 16, labelled=False), gaussians=2, seed=0)
    users = Counter((c.role, protocol.channel(c)) for c in protocol.calls if c.group == "users")
    assert users == {("enrolment", "flat"): 4, ("test", "carbon"): 2, ("test", "electret"): 2}


def test_all_that_a_small_corpus_lacks_is_named(item):
    corpus = like_ahumada(item, 8)
    corpus = Corpus("mine", tuple(e for e in corpus if not e.condition or e.speaker in "s0 s2"))
    lacks = "mine: .* 8 speakers .* 4 can be tested; 1024 s of background .* two handset classes"
    with pytest.raises(InputError, match=lacks):
        make_protocol(corpus, gaussians=1024, seed=0)


def test_fifty_seconds_give_nine_tests_that_overlap_by_half():
    tests = np.array(segment_spans(50 * RATE, "test")) / RATE
    assert tests.tolist() == [[start, start + 10] for start in range(0, 45, 5)]
    assert segment_spans(12 * RATE, "background") == [(0, 10 * RATE), (10 * RATE, 12 * RATE)]
