"""From the clusters of windows to each voice's turns, frame by frame."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from voxfuse.diarization.clusters import Clusters
from voxfuse.diarization.constants import ClusteringConstants
from voxfuse.diarization.embedded_speech import EmbeddedSpeech, Gaussian
from voxfuse.diarization.segmentation import UNKNOWN, nearest
from voxfuse.diarization.segmenters import FRAME_S
from voxfuse.io.timeline import Span, gaps, overlap
from voxfuse.types import Bools, Floats, Ints, Seconds

_TURN_PAUSE_S: Seconds = 0.75
"""A shorter pause of one speaker belongs to the turn."""
_MAX_FRAME_LLR = 3.0
"""The most that one frame's log likelihood ratio counts in placing a change."""
_BESIDE_CHANGE_FRAMES = 35
"""The frames to each side of a change without a pause, in which both may be speaking."""
_LEAST_SPAN_S: Seconds = 0.2


@dataclass(frozen=True)
class VoiceTimes:
    turns: tuple[Span, ...]
    spans: tuple[Span, ...]
    """The turns as far as the speech detector confirms them, less the doubtful stretches."""
    seconds: Seconds


def voice_times(
    speech: EmbeddedSpeech, clusters: Clusters, constants: ClusteringConstants, *, unheard: bool
) -> tuple[list[VoiceTimes], list[Span]]:
    """Return the times of each cluster, and the doubtful stretches.

    With `unheard`, the overlap beside a single cluster goes to one more voice.
    """
    alone, unsure = _label_frames(clusters, speech, constants)
    others = speech.others
    places = np.where(others.first == UNKNOWN, nearest(speech.times, others.times), others.first)
    first, both = alone[places], others.times[others.overlapped]
    second = _second_speakers(speech, alone, first[others.overlapped])
    if clusters.count == 1 and not unheard:
        both, second = both[:0], second[:0]
    times, labels = np.r_[speech.times, others.times, both], np.r_[alone, first, second]
    doubted = np.unique(np.r_[speech.times[unsure], both])
    doubtful = _stretches(doubted, np.setdiff1d(times, doubted), 2 * FRAME_S)
    voices = []
    for label in range(labels.max() + 1):
        own, rest = np.sort(times[labels == label]), np.sort(times[labels != label])
        embedded = speech.times[alone == label]
        sure = overlap(_stretches(embedded, rest, _TURN_PAUSE_S), gaps(doubtful))
        spans = tuple(span for span in sure if span.seconds >= _LEAST_SPAN_S)
        frames = len(embedded) + np.isin(own, both).sum()
        turns = tuple(_stretches(own, rest, _TURN_PAUSE_S))
        voices.append(VoiceTimes(turns, spans, round(float(frames * FRAME_S), 2)))
    return voices, doubtful


def _second_speakers(speech: EmbeddedSpeech, labels: Ints, first: Ints) -> Ints:
    """Return who else speaks in each frame of overlap: by the segmenter, or else the nearest."""
    others = speech.others
    times, places = others.times[others.overlapped], others.second[others.overlapped]
    second = np.where(places == UNKNOWN, first, labels[places])
    for label in np.unique(first[second == first]):
        rows, rest = (first == label) & (second == label), np.flatnonzero(labels != label)
        second[rows] = labels[rest[nearest(speech.times[rest], times[rows])]] if len(rest) else 1
    return second


def _stretches(times: Floats, rest: Floats, pause_s: Seconds) -> list[Span]:
    """Join frames into spans, across pauses of up to `pause_s` that hold none of the `rest`."""
    is_interrupted = np.searchsorted(rest, times[1:]) > np.searchsorted(rest, times[:-1], "right")
    breaks = np.flatnonzero(is_interrupted | (np.diff(times) > pause_s)) + 1
    return [
        Span(_rounded(times[first] - FRAME_S / 2), _rounded(times[after - 1] + FRAME_S / 2))
        for first, after in (pairwise([0, *breaks, len(times)]) if len(times) else ())
    ]


def _rounded(time: Seconds) -> Seconds:
    return round(float(time) + 1e-6, 3)


def margins(clusters: Clusters, constants: ClusteringConstants) -> Floats:
    """Return by how much each window's score for its cluster leads the next best."""
    own, scores = clusters.labels, clusters.supported_scores(constants)
    leads = scores[np.arange(len(own)), own][:, None] - scores
    return np.where(own[:, None] == np.arange(clusters.count), np.inf, leads).min(axis=1)


def _label_frames(
    clusters: Clusters, speech: EmbeddedSpeech, constants: ClusteringConstants
) -> tuple[Ints, Bools]:
    """Return each embedded frame's cluster, and whether it is doubtful.

    A change between overlapping windows moves to the frame where a Gaussian of each voice's
    cepstra, fitted on this recording, makes it likeliest.
    """
    own, sizes, cepstra = clusters.labels, speech.sizes, speech.cepstra
    labels, borders = own.repeat(sizes), np.cumsum(sizes)
    is_close = margins(clusters, constants) < constants.least_margin
    unsure = (is_close | (clusters.fit < constants.least_fit)).repeat(sizes)
    models = [Gaussian(cepstra[labels == label]) for label in range(clusters.count)]
    # A window that is a whole turn keeps its middle.
    is_whole_turn = (own != np.roll(own, 1)) & (own != np.roll(own, -1))
    reach = np.where(is_whole_turn, (sizes - 1) // 2, sizes - 1)
    for right in np.flatnonzero(clusters.windows.joined & (own != np.roll(own, 1))):
        before, after, border = own[right - 1], own[right], borders[right - 1]
        first, last = border - reach[right - 1], border + reach[right]
        frames = cepstra[first:last]
        ratios = models[before].score(frames) - models[after].score(frames)
        totals = np.cumsum(np.r_[0, ratios.clip(-_MAX_FRAME_LLR, _MAX_FRAME_LLR)])
        change = first + totals.argmax()
        labels[change:border], labels[border:change] = after, before
        unsure[max(change - _BESIDE_CHANGE_FRAMES, 0) : change + _BESIDE_CHANGE_FRAMES] = True
    return labels, unsure
