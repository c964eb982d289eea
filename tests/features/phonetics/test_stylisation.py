import numpy as np
from hypothesis import given, strategies as st

from voxfuse.features.phonetics import stylisation


def stylise(times, f0, semitones):
    return stylisation.stylise(times, f0, 2.0 ** (semitones / 12.0))


def test_only_turns_of_more_than_two_semitones_remain():
    f0 = np.array([100.0, 125, 150, 125, 100, 105, 100, 100])
    assert np.flatnonzero(stylise(np.arange(8.0), f0, 2.0)).tolist() == [0, 2, 4, 7]


@given(st.integers(0, 1000), st.integers(1, 40), st.floats(0, 4))
def test_it_equals_removing_one_point_at_a_time(seed, count, semitones):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.uniform(0.003, 0.02, count))
    f0 = 150 * np.exp(np.cumsum(random.normal(0, 0.08, count)))
    kept = list(range(count))
    while len(kept) > 2:
        errors = [
            abs(12 * np.log2(f0[b] / np.interp(times[b], times[[a, c]], f0[[a, c]])))
            for a, b, c in zip(kept, kept[1:], kept[2:], strict=False)
        ]
        if min(errors) > semitones:
            break
        del kept[1 + np.argmin(errors)]
    assert np.flatnonzero(stylise(times, f0, semitones)).tolist() == kept
