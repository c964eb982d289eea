"""A fitted recipe: the one object that the library, the command line and workers all call."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np

from voxfuse.diarization.diarizer import Diarizer
from voxfuse.diarization.segmenters import on_threads
from voxfuse.errors import InputError
from voxfuse.features.sample import PitchRange
from voxfuse.features.speech.detection import SpeechDetector
from voxfuse.io.photo import PhotoLike, load_photos
from voxfuse.io.recording import one_or_more
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.embedding import EmbeddingMatcher
from voxfuse.matchers.vectors import VectorMatcher
from voxfuse.system import storage
from voxfuse.system.comparison import Comparison, compare_extractions
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractable, Extractor, fingerprint
from voxfuse.system.fusion import Fusion
from voxfuse.system.parts import Fingerprints, SystemParts
from voxfuse.system.recipe import Recipe
from voxfuse.system.registry import PACKAGED, find_system
from voxfuse.system.scorer import Scorer
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Hertz


class System(SystemParts):
    """A fitted recipe: its `extractor` makes voiceprints, `scorer` columns, and `fusion` ratios.

    Examples:
        >>> System.load("default").name
        'default'
    """

    @staticmethod
    def load(system: System | FilePath | None = None) -> System:
        """Load a folder or a named system. None is `$VOXFUSE_SYSTEM`, else the user's default.

        A system that is loaded already is returned as it is.
        """
        return system if isinstance(system, System) else _load(*find_system(system))

    @staticmethod
    def fitted(
        recipe: Recipe,
        detector: SpeechDetector,
        scorer: Scorer,
        fusion: Fusion,
        card: dict[str, Any],
    ) -> System:
        """Assemble newly fitted parts, and take their fingerprints."""
        return System(recipe, detector, scorer, fusion, Fingerprints("", ""), card)._hashed()

    def changed(self, **parts: Any) -> System:
        """Return a copy with other parts, such as a new `fusion`, and fingerprints to match."""
        system = replace(self, **parts)
        same = system.extractor.fingerprints == self.extractor.fingerprints
        return system._hashed(self.fingerprints.references if same else None)

    def _hashed(self, references: str | None = None) -> System:
        references = references or fingerprint(str(sorted(self.extractor.fingerprints.items())))
        calibration = storage.calibration_fingerprint(self, references)
        return replace(self, fingerprints=Fingerprints(references, calibration))

    def save(self, folder: FilePath, *, replace: bool = False) -> None:
        """Write the system whole or not at all. `replace` allows overwriting another system.

        Examples:
            >>> System.load("default").save("copy")
            >>> System.load("copy").fingerprints == System.load("default").fingerprints
            True
        """
        storage.save_system(self, folder, replace=replace)

    def extract(
        self,
        recording: Extractable,
        *,
        cues: Collection[str] | None = None,
        face: PhotoLike | None = None,
        voice: str | None = None,
        floor_hz: Hertz | None = None,
        ceiling_hz: Hertz | None = None,
    ) -> Extraction:
        """Analyse a recording once, for use in any number of comparisons.

        Args:
            recording: A path with any `@` selectors, or a pair (samples, rate in Hz).
            cues: The only cues or matchers to compute, by name. A comparison needs them all.
            face: An image's path or bytes, for a system with a face matcher.
            voice: `voice2`, `voice2of3` or `one-voice`, for audio that has no name to add it to.
            floor_hz: The lowest F0 sought for prosody and voice quality, in place of the recipe's.
            ceiling_hz: The highest.

        Returns:
            The voiceprint, quality, speech regions and `diarization`. Too little speech raises
            nothing here, and nor do several voices: `shortfall` and `several_voices` report them.

        Examples:
            >>> system = System.load("default")
            >>> john = system.extract("examples/john-1.flac")
            >>> john.shortfall is None and john.quality.speech_seconds > 3
            True
            >>> system.compare(john, "examples/john-2.flac").supports
            'same'
        """
        pitch_range = PitchRange.given(floor_hz, ceiling_hz)
        return self.extractor.extract(
            recording, cues=cues, face=face, voice=voice, pitch_range=pitch_range, count_voices=True
        )

    def compare(
        self,
        known: Extractable | Iterable[Extractable],
        questioned: Extractable,
        *,
        known_face: PhotoLike | Iterable[PhotoLike] | None = None,
        questioned_face: PhotoLike | None = None,
        floor_hz: Hertz | None = None,
        ceiling_hz: Hertz | None = None,
        jobs: int | None = None,
    ) -> Comparison:
        """Weigh "one speaker" against "two speakers". `voxfuse.compare` has the arguments."""
        pitch_range = PitchRange.given(floor_hz, ceiling_hz)
        photos, given = load_photos(known_face), []
        with on_threads(jobs) as run:
            extract = partial(
                self.extractor.extract, pitch_range=pitch_range, count_voices=True, run=run
            )
            for one in map(extract, one_or_more(known)):
                # A photo goes to a recording that has none, and stands in if speech is lacking.
                photo = photos.pop(0) if photos and not one.photo_name else None
                given.append(self.extract(one, face=photo).require_evidence())
            given += map(self.extract, photos)
            if not given:
                raise InputError("no known recording was given")
            probe = extract(questioned, face=questioned_face).require_evidence()
        return compare_extractions(self, self.extractor.accumulator(), given, probe)

    @cached_property
    def extractor(self) -> Extractor:
        # Workers get the extractor, so it leaves the back ends behind.
        matchers = {name: one.without_backend for name, one in self.scorer.matchers.items()}
        recipe, diarizer = self.recipe, self._diarizer(matchers)
        return Extractor(
            matchers,
            recipe.min_speech_s,
            self.faces,
            self.detector,
            diarizer,
            recipe.matchers_by_cue,
        )

    @cached_property
    def deciding(self) -> System:
        """The system less the cues that cannot change a decision. It gives the same ratios."""
        by_cue, scorer = self.recipe.matchers_by_cue, self.scorer
        needed = {*self.recipe.searchable, *chain(*map(by_cue.__getitem__, self.fusion.weighted))}
        needed |= {name for name, one in scorer.matchers.items() if one.describes_condition}
        if needed == scorer.matchers.keys():
            return self
        cues = {cue for cue, matchers in by_cue.items() if needed.issuperset(matchers)}
        return replace(
            self,
            recipe=self.recipe.model_copy(update={"cues": _only(self.recipe.cues, cues)}),
            scorer=replace(scorer, matchers=_only(scorer.matchers, needed)),
            fusion=replace(self.fusion, cues=_only(self.fusion.cues, cues)),
        )

    def _diarizer(self, matchers: Mapping[str, Matcher[Any]]) -> Diarizer:
        """Use the system's best network, or the package's if it has none."""
        for name in (self.search_matcher or "", *self.recipe.searchable):
            network, back_end = matchers.get(name), self.scorer.matchers.get(name)
            if isinstance(network, EmbeddingMatcher) and isinstance(back_end, EmbeddingMatcher):
                label = self.fingerprints.calibration
                return Diarizer(self.recipe.segmenter, self.detector, network, back_end, label)
        return packaged_diarizer(self.recipe, self.detector)

    @property
    def diarizer(self) -> Diarizer:
        return cast(Diarizer, self.extractor.diarizer)

    @property
    def search_matcher(self) -> str | None:
        """The matcher whose vectors shortlist speakers; None if no matcher makes vectors."""
        return self.recipe.search or next(iter(self.recipe.searchable), None)

    @property
    def searches_by_network(self) -> bool:
        name = self.search_matcher
        return name is not None and self.recipe.matchers[name].kind == "embedding"

    def search_vectors(self, voiceprints: Sequence[Voiceprint]) -> Floats:
        """Return a unit vector for each voice, or rows of no length without a `search_matcher`."""
        if (name := self.search_matcher) is None:
            return np.empty((len(voiceprints), 0))
        matcher = cast(VectorMatcher[Any], self.scorer.matchers[name])
        return matcher.compensated([voiceprint.for_matcher(name) for voiceprint in voiceprints])


def _only(items: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: one for name, one in items.items() if name in names}


@lru_cache(maxsize=2)
def _load(folder: Path, index_text: str) -> System:
    """The index is part of the cache's key, so a system that was written again is read again."""
    return System(**vars(storage.read_system(folder, partial(storage.file_content, folder))))


def packaged_diarizer(recipe: Recipe, detector: SpeechDetector) -> Diarizer:
    """Return the default system's diarizer, for a recipe that has no fitted network of its own."""
    return replace(System.load(PACKAGED).diarizer, wanted=recipe.segmenter, detector=detector)
