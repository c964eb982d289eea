import numpy as np
import pytest
from hypothesis import given, strategies as st

from voxfuse.errors import InputError
from voxfuse.features.sample import Sample
from voxfuse.features.speech import alignment
from voxfuse.features.speech.alignment import (
    TranscriptError,
    align,
    guess_phones,
    recognise,
    spoken_words,
)
from voxfuse.io.annotations.timings import read_words
from voxfuse.io.source import load_recording

RATE = 16_000
FIRST = "Our ferry leaves before sunrise, so please bring warm clothes."
JOHN = f"{FIRST} We should reach Miller Island around seven, unless heavy fog slows us down."
CORI = "Please measure the flour carefully before you add the butter."


def sample(source):
    return Sample(load_recording(source))


def times(words):
    return np.array([(word.start, word.end) for word in words])


@pytest.fixture(scope="module")
def john(examples):
    return examples / "john-1.flac"


@pytest.fixture(scope="module")
def words(john):
    return align(sample(john), JOHN)


def test_agrees_with_the_montreal_forced_aligner(shared):
    audio = shared / "data/formats/textgrid/mfa/mfa_michael.flac"
    found = align(sample(audio), "Montreal Forced Aligner")
    assert times(found) == pytest.approx(
        times(read_words(audio.with_suffix(".TextGrid"))), abs=0.03
    )


def test_word_lengths_agree_with_the_synthesisers(john, words):
    known = read_words(john.with_suffix(".TextGrid"))
    assert [word.text for word in words] == [word.text for word in known]
    assert np.abs(times(words) - times(known)).max() < 0.16
    assert np.median(np.abs(np.diff(times(words)) - np.diff(times(known)))) < 0.03


def test_an_inserted_pause_moves_the_later_words_by_its_length(john, words):
    samples = load_recording(john).parts[0].samples
    cut = round(RATE * (words[4].end + words[5].start) / 2)
    hiss = np.random.default_rng(0).normal(0, 1e-4, RATE)
    moved = times(align(sample((np.insert(samples, cut, hiss), RATE)), JOHN)) - times(words)
    assert moved[:5] == pytest.approx(0, abs=0.041)
    assert moved[5:] == pytest.approx(1, abs=0.041)


def test_words_that_the_dictionary_lacks_keep_their_place(john, words):
    text = JOHN.replace("Miller", "Mïllurr").replace("seven", "7").replace("fog", "φογ")
    found = align(sample(john), text)
    assert found[13].text == "mïllurr"
    assert np.abs(times(found) - times(words))[[13, 16]].max() < 0.05
    assert align(sample(john), JOHN) == words


def test_selected_parts_are_timed_from_the_start_of_the_file(john, words, tmp_path):
    kept = words[5:10] + words[17:]
    turns = tmp_path / "turns.rttm"
    turns.write_text(
        "".join(
            f"SPEAKER john-1 1 {a.start - 0.1} {b.end - a.start + 0.2} <NA> <NA> A <NA> <NA>\n"
            for a, b in ((kept[0], kept[4]), (kept[5], kept[-1]))
        )
    )
    found = align(sample(f"{john}@{turns}:A"), " ".join(word.text for word in kept))
    assert np.median(np.abs(times(found) - times(kept))) < 0.015
    assert np.abs(times(found) - times(kept)).max() < 0.12


def test_the_level_does_not_matter(john, words):
    quiet = load_recording(john).parts[0].samples / 1024
    assert align(sample((quiet, RATE)), JOHN) == words


@pytest.mark.parametrize("text", [CORI, "Our ferry leaves", f"{JOHN} {JOHN}", " ... [noise]"])
def test_a_transcript_that_does_not_fit_is_refused(john, text):
    with pytest.raises(TranscriptError, match=r"john-1.flac: the transcript (does not|holds no)"):
        align(sample(john), text)


def test_a_long_recording_is_refused():
    with pytest.raises(TranscriptError, match="at most 20 minutes"):
        align(sample((np.zeros(1201 * RATE, np.float32), RATE)), JOHN)


def test_recognition_finds_the_words_where_alignment_does(john, words, monkeypatch):
    monkeypatch.setattr(alignment, "_UTTERANCE_S", 2.0)
    heard = {word.text: word for word in recognise(sample(f"{john}@0.2-{words[9].end + 0.2}"))}
    same = [word for word in words[:10] if word.text in heard]
    assert len(same) >= 6
    assert np.median(np.abs(times(heard[word.text] for word in same) - times(same))) < 0.025
    assert recognise(sample((np.zeros(RATE), RATE))) == ()


def test_the_message_names_the_extra(john, monkeypatch):
    monkeypatch.setattr(alignment, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="the `align` extra"):
        align(sample(john), JOHN)


def test_text_as_people_write_it():
    text = "“Well—I don\N{RIGHT SINGLE QUOTATION MARK}t,” [two coughs] <uh> 'Twenty-one' 3.5%."
    assert spoken_words(text) == ["well", "i", "don't", "twenty", "one", "3.5"]


def test_a_guess_uses_the_known_words_inside():
    assert guess_phones("beaverish", {"beaver": "B IY V ER"}.get) == "B IY V ER IH SH"


@given(st.text(max_size=30))
def test_the_decoder_takes_any_text(text):
    words = [*spoken_words(text), "yes"]
    decoder = alignment._aligning_decoder(words)
    assert all(map(decoder.lookup_word, words))
