"""Replays of enrolled and of accepted audio, and one recording under two names."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
import soxr
from hypothesis import given, settings, strategies as st
from scipy import ndimage, signal

from tests.signals import NAMES, RATE, sample_of, speech
from tests.store.parts import clip, manifest, path, row_count
from voxfuse.features.spectral.audio_fingerprint import (
    AudioFingerprint,
    is_replay,
    same_audio,
    thinned,
)
from voxfuse.simulation import channels
from voxfuse.store import OddRecordingError, enroll
from voxfuse.store.db import records, replays, tables
from voxfuse.store.verify import Claim


def signature(samples, rate=RATE):
    return sample_of(samples, rate).derive(AudioFingerprint())


def at_speed(samples, factor):
    return soxr.resample(samples, RATE * factor, RATE)


@pytest.mark.parametrize("start", [16_000, 16_080, 16_160, 16_240])
def test_a_short_quiet_resampled_excerpt_is_a_replay_at_any_offset(start):
    excerpt = soxr.resample(0.05 * speech()[start : start + 2 * RATE], RATE, 44_100)
    assert same_audio(thinned(signature(speech())), signature(excerpt, 44_100))


@pytest.fixture(scope="module")
def known():
    return [thinned(signature(speech(name))) for name in NAMES]


@settings(max_examples=12)
@given(st.floats(0.95, 1.05), st.sampled_from([1, -1]), st.integers(0, 4 * RATE), st.integers(0, 5))
def test_a_replay_survives_speed_reversal_and_trimming(known, factor, direction, start, which):
    copy = signature(at_speed(speech(NAMES[which])[start:][: 3 * RATE], factor)[::direction])
    assert is_replay(known, copy)
    assert not is_replay(known[:which] + known[which + 1 :], copy)


def test_a_replay_is_found_at_the_end_of_a_long_memory_and_of_a_long_probe(known):
    others = np.random.default_rng(0).choice(np.int8([-1, 1]), (60_000, 7))
    probe = signature(np.r_[speech("cori-1"), at_speed(speech()[-3 * RATE :], 1.04)])
    assert is_replay([others, known[0]], probe)


def test_the_same_rhythm_with_other_detail_is_no_replay(known):
    """Noise under the speech's slow envelopes, as close as a second performance could come."""
    envelope = ndimage.gaussian_filter(np.abs(signal.stft(speech(), nperseg=256)[2]), (1, 3))
    other = envelope * np.exp(2j * np.pi * np.random.default_rng(0).random(envelope.shape))
    again = signature(signal.istft(other, nperseg=256)[1])
    assert np.count_nonzero(again) > 1000
    assert not is_replay(known, again)


def test_an_accepted_recording_passes_once_and_is_erased_with_its_speaker(store):
    def reason(recording, **options):
        return store.verify("john", recording, threshold=0, **options).reason

    store.enroll("john", clip("john-1", 0, 6))
    probe = clip("john-2")
    assert reason((at_speed(speech()[: 4 * RATE], 1.02), RATE)) == "replay"
    assert [reason(probe, remember=False), reason(probe), reason(probe)][1:] == [
        "accepted",
        "replay",
    ]
    changed = channels.coded(at_speed(probe[0][5000:], 0.97), "mp3"), RATE
    assert (reason(changed), store.accepts("john", changed, threshold=0)) == ("replay", False)
    assert reason(clip("linda-1")) == reason(clip("linda-1")) != "replay"
    assert reason(clip("john-2", 4, 7)) == "accepted"
    assert len(store.export("john")["accepted_probes"]) == 2
    assert store.enroll("john", probe).added == 1
    store.remove("john")
    assert row_count(store, tables.probes) == 0


def test_one_recording_sent_twice_at_once_passes_once(store, monkeypatch):
    store.enroll("john", clip("john-1", 0, 6))
    probe, together, settle = store.system.extract(clip("john-2")), Barrier(3), Claim.settle
    monkeypatch.setattr(Claim, "settle", lambda *given: (together.wait(60), settle(*given))[1])
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda _: store.verify("john", probe, threshold=0), range(3))
        assert sorted(result.reason for result in results) == ["accepted", "replay", "replay"]


def test_one_recording_sent_under_three_names_at_once_is_enrolled_once(store, monkeypatch):
    def attempt(name):
        try:
            return store.enroll(name, recording).added
        except OddRecordingError as refusal:
            return [notice.code for notice in refusal.notices]

    recording, checked, rank = store.system.extract(clip("john-1")), Barrier(3), enroll.rank
    monkeypatch.setattr(enroll, "rank", lambda *a, **k: (rank(*a, **k), checked.wait(60))[0])
    with ThreadPoolExecutor(3) as pool:
        outcomes = sorted(pool.map(attempt, "abc"), key=str)
    assert outcomes == [1, ["enrolled_as_other"], ["enrolled_as_other"]]
    assert store.count() == 1


def test_the_memory_keeps_the_latest_within_its_limits(store, monkeypatch):
    def kept_after(*lengths):
        with store.database.writing() as connection:
            person = records.require_person(connection, "john")
            for frames in lengths:
                replays.remember(connection, person, np.ones((frames, 7), np.int8))
            return [
                len(one.audio_fingerprint) for one in replays.accepted_probes(connection, person)
            ]

    store.enroll("john", clip("john-1"))
    monkeypatch.setattr(replays, "MOST_PROBES", 3)
    assert kept_after(10, 20, 30, 40) == [20, 30, 40]
    assert kept_after(replays.MOST_FRAMES - 50) == [40, replays.MOST_FRAMES - 50]
    assert kept_after(replays.MOST_FRAMES + 1) == [replays.MOST_FRAMES + 1]


def test_one_recording_under_two_names_is_refused(store, tmp_path):
    store.enroll("john", clip("john-1", 0, 5))
    store.enroll("linda", clip("linda-1"))
    with pytest.raises(OddRecordingError, match="under another name") as refusal:
        store.enroll("bob", (channels.coded(speech()[RATE : 4 * RATE], "opus"), RATE))
    assert [notice.code for notice in refusal.value.notices] == ["enrolled_as_other"]
    assert "john" not in str(refusal.value)
    listed = store.enroll_corpus(manifest(tmp_path, f"{path('linda-1')}@0-3,eve"), jobs=1)
    assert (listed.speakers, "under another name" in listed.refused[0]) == (2, True)
    assert store.enroll("bob", clip("john-1", 0, 5), force=True).created
    (pair,) = store.check().confusable
    assert (pair.first, pair.second, pair.same_audio) == ("john", "bob", True)
