"""Agreement with Praat, and speed against it, on one core in one run.

    python benchmarks/praat.py FOLDER [--every N] [--floor HZ] [--step S]

Both sides get the same decoded samples, and find pitch, pulses and all nine jitter and shimmer
measures. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import parselmouth
from parselmouth.praat import call

from voxfuse.features.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.features.voice_quality import MEASURES, VoiceQuality
from voxfuse.io.source import load_recording

JITTERS = ("local", "local, absolute", "rap", "ppq5")
SHIMMERS = ("local", "local_dB", "apq3", "apq5", "apq11")


def with_praat(recording, pitch):
    (audio,) = recording.parts
    sound = parselmouth.Sound(audio.samples.astype(float), audio.rate)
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


def timed(analyse, recording, pitch):
    start = time.process_time()
    return *analyse(recording, pitch), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="searched for Opus, FLAC and WAV files")
    parser.add_argument("--every", type=int, default=1, help="take every Nth file")
    parser.add_argument("--floor", type=float, default=75.0, help="pitch floor in Hz")
    parser.add_argument("--step", type=float, default=1 / 300, help="pitch step in seconds")
    options = parser.parse_args()
    pitch = Pitch(floor_hz=options.floor, step_s=options.step)
    found = (p for p in options.folder.rglob("*") if p.suffix in {".opus", ".flac", ".wav"})
    paths = sorted(found)[:: options.every]
    if not paths:
        parser.error(f"no audio in {options.folder}")
    with_voxfuse(load_recording(paths[0]), pitch)  # Compiles or loads the kernels.

    totals, errors = np.zeros(7), []
    for path in paths:
        recording = load_recording(path)
        their_f0, theirs, their_s = timed(with_praat, recording, pitch)
        our_f0, ours, our_s = timed(with_voxfuse, recording, pitch)
        both = (our_f0 > 0) & (their_f0 > 0)
        agreeing = np.sum((our_f0 > 0) == (their_f0 > 0))
        close = np.sum(np.abs(our_f0[both] / their_f0[both] - 1) <= 0.01)
        totals += (len(both), agreeing, both.sum(), close, recording.seconds, their_s, our_s)
        errors.append(np.abs(np.divide(ours, theirs) - 1))
    frames, agreeing, voiced, close, seconds, their_s, our_s = totals
    medians, worst = np.nanpercentile(errors, [50, 95], axis=0)

    print(f"{len(paths)} files, {seconds / 60:.1f} minutes, {frames:.0f} frames")
    print(f"voicing agrees      {agreeing / frames:.2%} of frames (target 97%)")
    print(f"F0 within 1%        {close / voiced:.2%} of frames voiced in both (target 98%)")
    for name, median, high in zip(MEASURES, medians, worst, strict=True):
        print(f"{name:19} differs by {median:.2%} at the median (target 5%), {high:.2%} at 95%")
    print(f"times real time     Praat {seconds / their_s:.0f}, voxfuse {seconds / our_s:.0f}")
    print(f"speed ratio         {their_s / our_s:.1f} (target 20)")
    agrees = agreeing >= 0.97 * frames and close >= 0.98 * voiced and medians.max() <= 0.05
    return 0 if agrees and their_s >= 20 * our_s else 1


if __name__ == "__main__":
    sys.exit(main())
