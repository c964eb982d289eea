"""Pitch, jitter and shimmer beside Praat's: with a set range, and with a range that is fitted.

    python benchmarks/praat.py [FOLDER]

FOLDER is searched for Opus, FLAC and WAV files; by default it is the evaluation audiobooks. The
exit status is 1 if a target is missed.
"""

import sys
from pathlib import Path

import numpy as np
import parselmouth
from parselmouth.praat import call
from peers import SHARED
from tables import publish

from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.voice_quality import MEASURES, VoiceQuality
from voxfuse.features.sample import Sample
from voxfuse.io.source import load_recording

EVERY = 8
"""Praat's cross-correlation is slow, so the set range is compared on every eighth file."""
TRACKERS = {"75 to 600 Hz": Pitch(), "Fitted": Pitch(adaptive=True)}
CEILINGS = (1.5, 2.5)
"""Factors on the upper quartile, for plain and for expressive speech, after Hirst, "The analysis
by synthesis of speech melody: from data to models" (2011)."""
JITTERS = ("local", "local, absolute", "rap", "ppq5")
SHIMMERS = ("local", "local_dB", "apq3", "apq5", "apq11")


def as_sound(recording):
    (audio,) = recording.parts
    return parselmouth.Sound(audio.samples.astype(float), audio.rate)


def with_praat(recording, pitch):
    sound = as_sound(recording)
    contour = sound.to_pitch_cc(
        time_step=pitch.step_s, pitch_floor=pitch.floor_hz, pitch_ceiling=pitch.ceiling_hz
    )
    pulses = call([sound, contour], "To PointProcess (cc)")
    limits = (0, 0, 0.0001, max(0.02, 1.5 / pitch.floor_hz), 1.3)
    measures = [call(pulses, f"Get jitter ({kind})", *limits) for kind in JITTERS]
    measures += [call([sound, pulses], f"Get shimmer ({kind})", *limits, 1.6) for kind in SHIMMERS]
    return contour.selected_array["frequency"], measures


def with_voxfuse(recording, pitch):
    sample = Sample(recording)
    overall = sample.derive(VoiceQuality(pitch=pitch)).overall
    return np.nan_to_num(sample.derive(pitch).f0), list(overall.values())


def set_range(paths, standard):
    totals, errors = np.zeros(4), []
    for recording in map(load_recording, paths):
        their_f0, theirs = with_praat(recording, Pitch())
        our_f0, ours = with_voxfuse(recording, Pitch())
        both = (our_f0 > 0) & (their_f0 > 0)
        close = np.abs(our_f0[both] / their_f0[both] - 1) <= 0.01
        totals += (len(both), np.sum((our_f0 > 0) == (their_f0 > 0)), both.sum(), close.sum())
        errors.append(np.abs(np.divide(ours, theirs) - 1))
    voicing, f0 = totals[1::2] / totals[::2]
    medians = dict(zip(MEASURES, np.nanmedian(errors, axis=0), strict=True))
    rows = [
        ["frames with the same voicing decision", f"{voicing:.1%}"],
        ["voiced frames with F0 within 1%", f"{f0:.1%}"],
    ]
    for family in ("jitter", "shimmer"):
        worst = max(error for name, error in medians.items() if name.startswith(family))
        rows.append(
            [f"median difference of the {family} measure that differs most", f"{worst:.1%}"]
        )
    publish(
        "pitch-praat",
        [f"75 to 600 Hz, {len(paths)} files", "Beside Praat"],
        rows,
        standard=standard,
    )
    return voicing >= 0.97 and f0 >= 0.98 and max(medians.values()) <= 0.05


def praat_deviations(sound):
    """The standard deviation of F0 in Praat's second pass, for each of the `CEILINGS`."""

    def voiced(floor, ceiling):
        f0 = sound.to_pitch_ac(0.01, floor, pitch_ceiling=ceiling).selected_array["frequency"]
        return f0[f0 > 0]

    low, high = np.percentile(voiced(50, 700), [25, 75])
    return np.array([voiced(0.75 * low, factor * high).std() for factor in CEILINGS])


def awkward(name):
    sample = Sample(load_recording(SHARED / "data/formats/awkward" / name))
    return [sample.derive(pitch) for pitch in TRACKERS.values()]


def fitted_range(paths, standard):
    ratios = []
    for recording in map(load_recording, paths):
        ours = [np.nanstd(Sample(recording).derive(pitch).f0) for pitch in TRACKERS.values()]
        ratios.append(ours / praat_deviations(as_sound(recording))[:, None])
    over, largest = np.sum(np.array(ratios) > 1.5, axis=0), np.max(ratios, axis=0)
    creak = [np.nanmedian(track.f0) for track in awkward("creak.flac")]
    whisper = [track.voiced.mean() for track in awkward("whisper.flac")]
    rows = [
        [
            f"files with over 1.5 times Praat's F0 deviation, its ceiling at {factor} Q3",
            *(f"{count} (at most {most:.1f} times)" for count, most in zip(*row, strict=True)),
        ]
        for factor, *row in zip(CEILINGS, over, largest, strict=True)
    ]
    rows.append(["median F0 of a creaky voice", *(f"{hertz:.0f} Hz" for hertz in creak)])
    rows.append(["voiced frames of a whisper", *(f"{share:.0%}" for share in whisper)])
    publish("pitch-range", [f"{len(paths)} files", *TRACKERS], rows, standard=standard)
    return not over[-1, -1] and 30 <= creak[-1] <= 60 and whisper[-1] < 0.05


def main(arguments):
    folder = Path(arguments[0]) if arguments else SHARED / "data/speech/eval"
    paths = sorted(path for path in folder.rglob("*") if path.suffix in {".opus", ".flac", ".wav"})
    if not paths:
        sys.exit(__doc__)
    return not all([set_range(paths[::EVERY], not arguments), fitted_range(paths, not arguments)])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
