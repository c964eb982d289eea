"""Fit the clustering's constants for both segmenters, on simulated talk and single speakers.

python default_system/clustering.py --clones DIR --sounds DIR... [--system SYSTEM]
"""

import argparse
import json
import pickle
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from conversations import calm_round, development_speakers, scene
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import voxfuse
from voxfuse.diarization.clustering import Clustering
from voxfuse.diarization.constants import CONSTANTS_FILE, ClusteringConstants
from voxfuse.diarization.embedded_speech import EmbeddedSpeech
from voxfuse.diarization.model_file import fetch_segmenter
from voxfuse.diarization.segmenters import FRAME_S, FixedWindows, SegmentationModel
from voxfuse.diarization.turns import margins
from voxfuse.features.sample import Sample
from voxfuse.io.corpora.archive import Archive
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.source import load_recording
from voxfuse.models.compensation import unit_length

SCENES = {scene: 1600, calm_round: 200}
START = ClusteringConstants(
    weights={"precision": 1.5, "centred_cosine": -4},
    spectrum_weight=0.6,
    agreement_weight=0.1,
    clear_log_odds=0,
    certain_log_odds=0,
    brief_log_odds=0,
    least_overlap_s=0,
    least_margin=0,
    least_fit=0,
)
SEARCHED = ("spectrum_weight", "agreement_weight")
LEAST_GAIN = 0.02
"""A searched constant moves only if the confusion falls by this share, which is above its noise."""
OTHER_PAIRS = 0.1
"""The weight of the pairs that a step does not merge, over the number of clusters."""
SHIFTED = 0.35
"""The share of scenes that get a domain shift."""
SHIFT_LENGTH = (0.2, 0.6)
REFUSED = {"sentence": 0.003, "passage": 0.03}
"""The share of single speakers that may be taken for a clear mix. A sixth of the passages
change their mood or their line."""
FALSELY_CERTAIN = 0.01
"""The share of passages that may be found with certainty to hold several voices."""
FALSE_BRIEF = 0.01
"""The share of single speakers in whom the lower limit may find a brief second voice."""
FALSE_OVERLAP = 0.01
"""The share of single speakers in whose overlap a second voice may be found."""
DOUBTED = 0.03
"""The share of rightly assigned speech that each of the two limits may make doubtful."""


class Example(NamedTuple):
    kind: str
    corpus: str
    speech: EmbeddedSpeech
    truth: np.ndarray
    """(windows, speakers): the seconds that each speaks."""


def embedded_scenes(system, clones, sounds):
    """Return the examples for each segmenter."""
    segmenters = SegmentationModel(fetch_segmenter().read_bytes()), FixedWindows()
    diarizers = [replace(system.diarizer, wanted=one) for one in segmenters]
    backgrounds = [load_recording(one).parts[0].samples for one in Archive(sounds).recordings]
    speakers, examples = development_speakers(clones), {one.name: [] for one in segmenters}
    scenes = (make(at, speakers, backgrounds) for make in SCENES for at in range(SCENES[make]))
    for kind, corpus, samples, turns in scenes:
        sample = Sample(load_recording((samples, ANALYSIS_RATE)), system.detector)
        for diarizer in diarizers:
            if len((speech := diarizer.embed(sample)).sizes):
                active = np.zeros((len(speech.times), 1 + max(who for *_, who in turns)))
                for start, end, who in turns:
                    active[(start <= speech.times) & (speech.times < end), who] = FRAME_S
                truth = np.add.reduceat(active, speech.sizes.cumsum() - speech.sizes)
                examples[diarizer.segmenter.name].append(Example(kind, corpus, speech, truth))
    return examples


class Fitter:
    """Fits the constants of one segmenter."""

    def __init__(self, examples):
        self.examples, self.shifted = examples, _shifted(examples)
        self.talks = [one for one in self.shifted if one.kind == "talk"]

    def fit(self):
        """Each regression changes which pairs are met, so it is repeated."""
        constants = self.regressed(self.regressed(START))
        constants = self.regressed(self.searched(constants), ablate=True)
        return self.with_limits(constants)

    def _prepared(self, example, constants):
        clustering = Clustering(constants, example.speech.overlap_s)
        return clustering, example.speech.windows(constants.spectrum_weight)

    def _clustered(self, example, constants):
        clustering, windows = self._prepared(example, constants)
        return clustering.speakers(windows)

    def regressed(self, constants, *, ablate=False):
        """Fit the weights on all steps of merging, down to one cluster."""
        rows = []
        for example in self.shifted:
            clustering, windows = self._prepared(example, constants)
            for clusters, lowest in clustering.merges(clustering.first_clusters(windows)):
                if clusters.count == 1:
                    break
                terms, pairs = clustering.pair_terms(clusters), np.triu_indices(clusters.count, 1)
                first, second = (_shared(example, clusters).argmax(axis=1)[at] for at in pairs)
                is_merged = clustering.log_odds(terms)[pairs] == lowest
                values = np.column_stack([term[pairs] for term in terms.values()])
                weights = np.where(is_merged, 1, OTHER_PAIRS / clusters.count)
                rows.append((values, first != second, weights))
        values, differ, weights = map(np.concatenate, zip(*rows, strict=True))
        # The last merge decides between one voice and several.
        last = values[:, list(terms).index("among_others")] == 0

        def fitted(columns):
            model = LogisticRegression(C=30, fit_intercept=False, solver="newton-cholesky")
            shares = model.fit(columns, differ, weights).predict_proba(columns)
            losses = [log_loss(differ, shares, sample_weight=own) for own in (weights, last)]
            return model.coef_[0], np.array(losses)

        found, loss = fitted(values)
        for column, name in enumerate(terms if ablate else ()):
            rises = fitted(np.delete(values, column, axis=1))[1] / loss - 1
            print(f"  without {name}, the loss rises by {rises[0]:.1%}; {rises[1]:.1%} at the last")
        return replace(constants, weights=dict(zip(terms, found.round(2).tolist(), strict=True)))

    def confusion(self, constants):
        """Return the share of the talks' embedded speech that goes to the wrong person."""
        tables = [_shared(one, self._clustered(one, constants).clusters) for one in self.talks]
        right = sum(table[linear_sum_assignment(-table)].sum() for table in tables)
        return 1 - right / sum(table.sum() for table in tables)

    def searched(self, constants):
        best = self.confusion(constants)
        for name in SEARCHED:
            for value in getattr(constants, name) * np.array([0, 0.5, 1.5, 2.5]):
                error = self.confusion(tried := replace(constants, **{name: round(value, 4)}))
                print(f"  {name} {value:.3g}: confusion {error:.2%}, against {best:.2%}")
                if error < (1 - LEAST_GAIN) * best:
                    constants, best = tried, error
        return constants

    def _brief_log_odds(self, example, constants):
        """Return the odds of a brief second voice, if it would otherwise be merged."""
        odds = self._clustered(example, replace(constants, brief_log_odds=-np.inf)).weakest
        return odds if odds <= 0 else -np.inf

    def with_limits(self, constants):
        found = [(one, self._clustered(one, constants)) for one in self.examples]
        singles = [one for one in self.examples if one.kind != "talk"]

        def exceeded_by(share, kind):
            odds = [max(speakers.strongest, 0) for one, speakers in found if one.kind == kind]
            return np.quantile(odds, 1 - share)

        brief = [self._brief_log_odds(one, constants) for one in singles]
        overlaps = [one.speech.overlap_s for one in singles]
        rows = []
        for example, speakers in found:
            if (clusters := speakers.clusters).count > 1 and example.kind == "talk":
                people = _shared(example, clusters).argmax(axis=1)[clusters.labels]
                measures = np.c_[margins(clusters, constants), clusters.fit]
                is_right = example.truth.argmax(axis=1) == people
                rows.append(measures.repeat(is_right * example.speech.sizes, axis=0))
        least_margin, least_fit = np.quantile(np.concatenate(rows), DOUBTED, axis=0)
        limits = {
            "clear_log_odds": max(exceeded_by(share, kind) for kind, share in REFUSED.items()),
            "certain_log_odds": exceeded_by(FALSELY_CERTAIN, "passage"),
            "brief_log_odds": np.quantile(brief, 1 - FALSE_BRIEF, method="higher"),
            "least_overlap_s": np.quantile(overlaps, 1 - FALSE_OVERLAP),
            "least_margin": least_margin,
            "least_fit": least_fit,
        }
        return replace(constants, **{name: round(float(one), 2) for name, one in limits.items()})


def _shifted(examples):
    """Add one vector to all the embeddings of some scenes, as an unfamiliar domain does."""
    random, shifted = np.random.default_rng(0), []
    for example in examples:
        other = examples[random.integers(len(examples))].speech.vectors.mean(axis=0)
        length = random.uniform(*SHIFT_LENGTH) * (random.random() < SHIFTED)
        vectors = unit_length(example.speech.vectors + np.float32(length) * unit_length(other))
        shifted.append(example._replace(speech=replace(example.speech, vectors=vectors)))
    return shifted


def _shared(example, clusters):
    """Return the seconds that each cluster has of each speaker."""
    return np.eye(clusters.count)[clusters.labels].T @ example.truth


def print_counts(diarizer, examples):
    print("| Recordings | Clear mix | Doubtful mix | Certain count | Right if certain | If not |")
    for kind in ("sentence", "passage", "talk"):
        own = [one for one in examples if one.kind == kind]
        found = [diarizer.cluster(kind, [one.speech]) for one in own]
        clear, certain, counts = np.transpose(
            [(one.is_clear_mix, one.count_is_certain, len(one.voices)) for one in found]
        )
        right = counts == [max(one.truth.any(axis=0).sum(), 1) for one in own]
        flags = clear, (counts > 1) - clear, certain, right[certain == 1], right[certain == 0]
        print(f"| {len(own)} {kind}s |", " | ".join(f"{one.mean():.1%}" for one in flags), "|")


def fit_clustering(system, clones, sounds, *, kept=None):
    """Write the package's constants for a system's network. `sounds` are folders of backgrounds.

    The embedded scenes are stored in the file `kept`, or read from it if it exists.
    """
    if kept and kept.exists():
        examples = pickle.loads(kept.read_bytes())
    else:
        examples = embedded_scenes(system, clones, sounds)
        if kept:
            kept.write_bytes(pickle.dumps(examples))
    fitted = {}
    for name, own in examples.items():
        print(name)
        constants = Fitter(own).fit()
        print_counts(replace(system.diarizer, constants=constants), own)
        fitted[name] = asdict(constants)
    CONSTANTS_FILE.write_text(json.dumps(fitted, indent=2) + "\n")


def main(fit, about):
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("--clones", type=Path, required=True)
    parser.add_argument("--sounds", type=Path, nargs="+", required=True)
    parser.add_argument("--system", default="default")
    parser.add_argument("--kept", type=Path, help="keep the embedded scenes in this file")
    options = parser.parse_args()
    loaded = voxfuse.System.load(options.system)
    fit(loaded, options.clones, options.sounds, kept=options.kept)


if __name__ == "__main__":
    main(fit_clustering, __doc__)
