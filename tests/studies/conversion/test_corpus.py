import pytest

from voxfuse.errors import InputError
from voxfuse.io.corpora.corpus import distinct_digests
from voxfuse.studies.conversion.trials import read_conversions, read_voices


def lay_out(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def stems(sources):
    return "".join(source.path.stem[-1] for source in sources)


def test_the_three_sets_share_no_sentence(tmp_path):
    lay_out(tmp_path, *(f"{voice}/{voice}_{at}.wav" for voice in "ab" for at in range(6)))
    voice = read_voices(tmp_path, training=3, enrolment=2)["b"]
    assert list(map(stems, (voice.training, voice.enrolment, voice.tests))) == ["012", "34", "5"]
    with pytest.raises(InputError, match=r"(?s)and more to test.*a has 6.*a_5.wav"):
        read_voices(tmp_path, training=4, enrolment=2)


def test_a_divided_corpus_is_tested_on_eval_and_a_manifest_gives_the_sex(tmp_path):
    lay_out(tmp_path / "train", *(f"{voice}/{at}.wav" for voice in "ab" for at in range(4)))
    lay_out(tmp_path / "eval", "a/9.wav", "b/9.wav")
    (tmp_path / "eval/manifest.csv").write_text("path,speaker,sex\na/9.wav,a,male\nb/9.wav,b,\n")
    a, b = read_voices(tmp_path, training=2, enrolment=1).values()
    assert (stems(a.sources), a.sex, b.sex) == ("0129", "M", "")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.wav", "a/2.wav"], "only the voice a"),
        (["a/1.wav", "b/1.wav", "b/2.wav", "c/1.wav"], "b/2.wav has no partner in a, c"),
        (["train/a/1.wav", "train/b/1.wav", "eval/a/2.wav"], "a/2.wav has no partner in b"),
    ],
)
def test_voices_that_do_not_pair_up(tmp_path, names, message):
    lay_out(tmp_path, *names)
    with pytest.raises(InputError, match=message):
        read_voices(tmp_path, training=1, enrolment=1)


def test_a_test_sentence_that_was_also_enrolled_is_refused(tmp_path):
    lay_out(tmp_path, *(f"{voice}/{at}.wav" for voice in "ab" for at in range(3)))
    (tmp_path / "a/2.wav").write_text("a/1.wav")
    with pytest.raises(InputError, match=r"2.wav is a copy of .*1.wav"):
        distinct_digests(read_voices(tmp_path, training=1, enrolment=1)["a"].sources)


def test_conversions_are_sorted_by_their_names(tmp_path):
    lay_out(tmp_path, "p1_to_p10_7.wav", "p10_to_p1/8.wav", "p10_to_p1.flac", "notes.txt")
    found = read_conversions(tmp_path, ["p1", "p10"])
    assert {pair: len(own) for pair, own in found.items()} == {("p1", "p10"): 1, ("p10", "p1"): 2}
    lay_out(tmp_path, "p1_to_p2_7.wav")
    with pytest.raises(InputError, match=r"(?s)p1_to_p2_7.wav.*The voices are p1, p10"):
        read_conversions(tmp_path, ["p1", "p10"])
