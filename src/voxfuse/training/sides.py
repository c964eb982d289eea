"""The population's recordings as the known and the questioned side of trials."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.system.extractor import Extractor
from voxfuse.system.recipe import Training
from voxfuse.training.augmentation import COPIES, Augmenter
from voxfuse.training.plan import Utterance
from voxfuse.training.population import Population, some_files, some_sessions
from voxfuse.training.simulation import Simulator, TargetCondition
from voxfuse.training.trials import KNOWN, QUESTIONED, TrialSide, passages
from voxfuse.types import Progress

_KNOWN_CUTS, _QUESTIONED_CUTS = 2, 3
_MOST_POOLED = 4


@dataclass(frozen=True, eq=False)
class Sides:
    recordings: list[TrialSide]
    """Each file or copy once, for the back ends to learn from."""
    singles: list[TrialSide]
    """The known side's recordings and passages, from which the `models` are made."""
    models: list[TrialSide]
    probes: list[TrialSide]


@dataclass(frozen=True, eq=False)
class SideMaker:
    extractor: Extractor
    settings: Training
    kept: AnalysisCache
    jobs: Workers
    progress: Progress

    def sides(
        self,
        population: Population,
        known_like: Sequence[TargetCondition],
        like: Sequence[TargetCondition],
    ) -> Sides:
        """A side without a likeness takes the recordings as they are, singly and joined."""
        known = self._recordings(population.known, known_like, _KNOWN_CUTS, KNOWN)
        alike = population.known == population.questioned and not known_like and not like
        if alike:
            asked = [replace(item, channel=QUESTIONED) for item in known]
        else:
            asked = self._recordings(population.questioned, like, _QUESTIONED_CUTS, QUESTIONED)
        probes = asked + ([] if like else list(passages(asked, self.extractor)))
        singles = known + ([] if known_like else list(passages(known, self.extractor)))
        models = list(self._models(singles, asked, len(known_like)))
        return Sides(known if alike else known + asked, singles, models, probes)

    def _recordings(
        self,
        utterances: Sequence[Utterance],
        conditions: Sequence[TargetCondition],
        cuts: int,
        side: str,
    ) -> list[TrialSide]:
        """With several likenesses, a speaker's sessions take them in turn."""
        stage, shared = (
            f"Analysing the {side} side",
            (self.extractor, self.settings.seed, self.kept),
        )
        if conditions:
            work = [
                (own, conditions[at % len(conditions)]) for at, own in some_sessions(utterances)
            ]
            make = Simulator(*shared, cuts).items
            found = map_in_workers(make, work, jobs=self.jobs, stage=stage, progress=self.progress)
        else:
            files, read = (
                list(some_files(utterances, self.settings)),
                Augmenter(*shared, COPIES[:1]).items,
            )
            found = map_in_workers(read, files, jobs=self.jobs, stage=stage, progress=self.progress)
        return [replace(item, channel=side) for items in found for item in items]

    def _models(
        self, singles: Sequence[TrialSide], asked: Sequence[TrialSide], count: int
    ) -> Iterator[TrialSide]:
        """Pool `count` sessions, as the case does, for each session that they can be tried on.

        A speaker with too few sessions pools those that there are. Without a count, there are
        both single recordings and pools.
        """
        speakers: dict[int, list[TrialSide]] = defaultdict(list)
        for item in singles:
            speakers[item.speaker].append(item)
        for speaker, own in speakers.items():
            by_length = sorted(
                own, key=lambda item: round(item.voiceprint.condition.speech_seconds)
            )
            longest = {item.session: item for item in by_length}
            pools = []
            for avoided in sorted({item.session for item in asked if item.speaker == speaker}):
                # Starting after the avoided session lets every session take its turn.
                others = sorted(longest.keys() - {avoided}, key=lambda at: (at < avoided, at))
                chosen = [longest[at].voiceprint for at in others[: count or _MOST_POOLED]]
                if len(chosen) > 1:
                    model = self.extractor.pool(chosen)
                    pools.append(TrialSide(model, speaker, avoided, 0, KNOWN, "several"))
            yield from pools if count and pools else own + pools
