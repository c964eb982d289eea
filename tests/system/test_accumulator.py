"""Accumulating pieces and recordings, and computing only the cues that are asked for."""

import numpy as np
import pytest

import voxfuse
from tests.signals import EXAMPLES, RATE, sample_of, speech
from voxfuse.io.source import Source
from voxfuse.matchers.base import Pairs
from voxfuse.matchers.embedding import EmbeddingMatcher
from voxfuse.runtime.cache import AnalysisCache

JOHN, JOHN_AGAIN, LINDA = (EXAMPLES / f"{name}.flac" for name in ("john-1", "john-2", "linda-1"))


@pytest.fixture(scope="module")
def system():
    return voxfuse.System.load("default")


def assert_same(first, second):
    np.testing.assert_equal(first.voiceprint.to_arrays(), second.voiceprint.to_arrays())


def test_a_result_can_be_taken_at_any_time_and_changes_no_later_one(system):
    pieces = [sample_of(one) for one in (np.zeros(RATE), *np.array_split(speech("john-1"), 2))]
    accumulator = system.extractor.accumulator()
    results = [accumulator.result()]
    for piece in pieces:
        accumulator.add(piece)
        results.append(accumulator.result())
    assert [result.voice is not None for result in results] == [False, False, True, True]
    assert results[-1].voice.condition.files == 1
    assert_same(results[-1], system.extract(iter(pieces)))


def test_several_recordings_pool_as_the_known_side_of_a_comparison(system):
    known, probe = [system.extract(JOHN), system.extract(JOHN_AGAIN)], system.extract(LINDA)
    pooled = system.extractor.accumulator().extend(known).result()
    assert pooled.voice.condition.files == 2
    assert pooled.quality.seconds == sum(one.quality.seconds for one in known)
    scored = system.score([pooled.voice], [probe.voice], Pairs.all(1, 1))
    assert scored.log10_lr[0] == system.compare(known, probe).log10_lr


def test_a_mix_is_not_pooled(system):
    mix = system.extract((np.r_[speech("john-1"), speech("cori-1")], RATE))
    with pytest.raises(voxfuse.SeveralVoicesError):
        system.extractor.accumulator().add(mix)


def test_only_the_cues_that_are_asked_for_are_computed(system, monkeypatch):
    whole = system.extract(JOHN)
    monkeypatch.setattr(EmbeddingMatcher, "probe", None)
    some = system.extract(JOHN, cues=["spectrum"])
    np.testing.assert_equal(some.voice.arrays, {"spectrum": whole.voice.arrays["spectrum"]})
    with pytest.raises(voxfuse.InputError, match="too few `cues`"):
        system.compare(some, whole)
    with pytest.raises(voxfuse.InputError, match="no cue 'pitch' among neural"):
        system.extract(JOHN, cues=["pitch"])


def test_a_cue_needs_every_matcher_in_its_tree(system):
    cues = {"tree": {"inputs": ["neural.score", "spec*.score"]}, "one": "prosody.score"}
    recipe = voxfuse.Recipe.checked(system.recipe.model_dump() | {"cues": cues}, source="recipe")
    assert recipe.matchers_by_cue == {"tree": ["neural", "spectrum"], "one": ["prosody"]}


def test_the_cache_gives_the_cues_that_are_asked_for_whatever_it_holds(system, tmp_path):
    source, cache = Source.parse(JOHN), AnalysisCache(tmp_path)
    for cues in ([], ["spectrum"], None, ["neural"]):
        cached = system.extractor.extract(source, cues=cues, cache=cache)
        assert_same(cached, fresh := system.extractor.extract(source, cues=cues))
        assert cached.fingerprints == fresh.fingerprints
