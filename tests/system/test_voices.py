import re
from itertools import pairwise

import numpy as np
import pytest
import soundfile

import voxfuse
from tests.signals import EXAMPLES, RATE, sample_of, speech
from voxfuse.models.compensation import unit_length
from voxfuse.system.voices import best_split, checking_network, two_voices, voice_windows


def check(samples):
    system = voxfuse.System.load("default")
    network = checking_network(system.extractor.matchers)
    return two_voices(voice_windows(sample_of(samples), network), network)


def said(name):
    return np.concatenate([speech(f"{name}-1"), speech(f"{name}-2")])


def test_compare_says_where_and_its_advice_works(cli, tmp_path):
    soundfile.write(both := tmp_path / "both.wav", np.r_[said("linda"), said("cori")], RATE)
    run = cli("compare", EXAMPLES / "linda-1.flac", both, "--json")
    single, mixed = (one["two_voices"] for one in run.json["recordings"])
    assert single is None
    assert mixed["second"][0]["start"] == pytest.approx(len(said("linda")) / RATE, abs=1.5)
    first, second = re.search(r"by time \((.+) or (.+)\) or", run.err).groups()
    for part, supports in ((first, "same"), (second, "different")):
        result = voxfuse.compare(EXAMPLES / "linda-1.flac", part)
        assert result.supports == supports
        assert result.recordings[1].two_voices is None


def test_real_speakers_alone_and_joined(shared):
    folders = sorted((shared / "data/speech/eval").glob("*/"))[:12]
    sessions = (sorted(max(folder.iterdir()).glob("*.opus"))[:4] for folder in folders)
    voices = [np.concatenate([soundfile.read(f, 10**6)[0] for f in files]) for files in sessions]
    joins = [np.r_[a[: 10 * RATE], b[: 10 * RATE]] for a, b in pairwise(voices)]

    def flagged(recordings):
        return sum(bool(check(one)) for one in recordings)

    assert flagged(voices) == 0
    assert flagged(joins) >= 10


@pytest.mark.parametrize("cosine", [0.0, 0.5])
def test_a_split_gives_the_cosine_of_the_centres_whatever_the_noise(cosine):
    centres = np.zeros((2, 64))
    centres[0, 0], centres[1, :2] = 1, (cosine, np.sqrt(1 - cosine**2))
    random = np.random.default_rng(0)
    groups = random.integers(2, size=300)
    split = best_split(unit_length(centres[groups] + random.normal(0, 0.1, (300, 64))), least=2)
    assert np.array_equal(split.second, groups != groups[0])
    assert split.cosine == pytest.approx(cosine, abs=0.04)


@pytest.mark.parametrize("name", ["john", "linda", "cori"])
def test_the_examples_hold_one_voice(name):
    for samples in speech(f"{name}-1"), said(name):
        assert check(samples) is None
