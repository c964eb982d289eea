"""Draw clips from the listed sources, label the speech, and save their filterbanks.

    python default_system/speech_detector/material.py SOURCES WORK

SOURCES holds each origin of `sources.toml` unpacked, as in `debian/sonic-pi-samples` or
`github/cmusphinx/an4`. A tenth of the files is held out, and their clips are saved as audio.
"""

import re
import sys
import tomllib
import zlib
from pathlib import Path

import numpy as np
import soundfile
import soxr
import synthesis
import tinysoundfont
import voices
from labels import Labeller

from voxfuse.features.filterbank import Filterbank
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.simulation import channels

CLIP_S = 8
CLIP = CLIP_S * RATE
SYNTHETIC_MINUTES = 54
HELD_OUT_SHARE = 0.15
"""The minutes drawn from the held-out files, for each minute of training."""
BANK = Filterbank()
TIMES = BANK.frame_s / 2 + BANK.step_s * np.arange(100 * CLIP_S - 2)
VOICES = {
    "plain": (0.34, None),
    "slow": (0.12, voices.slackened),
    "whispered": (0.08, voices.whispered),
    "raised": (0.08, voices.raised),
    "high": (0.12, voices.high),
    "low": (0.08, voices.low),
    "creaky": (0.09, voices.creaky),
    "clipped": (0.09, voices.clipped),
}
"""Each kind's share of the speech, and what makes it."""


def excerpt(path, random):
    """Return at most a clip's length from a random place in the file, at a random speed."""
    speed = 2 ** random.uniform(-0.3, 0.35) if random.random() < 0.6 else 1
    with soundfile.SoundFile(path) as file:
        wanted = round(CLIP_S * speed * file.samplerate)
        file.seek(random.integers(max(file.frames - wanted, 0) + 1))
        samples = file.read(wanted, "float32", always_2d=True).mean(axis=1)
        return peak_normalised(soxr.resample(samples, file.samplerate * speed, RATE, "MQ"))


def peak_normalised(samples):
    return (0.5 * samples / (np.abs(samples).max(initial=0) + 1e-9)).astype(np.float32)


def sequence(paths, random, gaps_s=(0, 0.2, 1)):
    """Return a clip of random files, one after another, at times with gaps."""
    pieces, longest_gap = [], 1 + round(random.choice(gaps_s) * RATE)
    while sum(map(len, pieces)) < CLIP:
        pieces.append(excerpt(paths[random.integers(len(paths))], random) * random.uniform(0.4, 1))
        pieces.append(np.zeros(random.integers(longest_gap), np.float32))
    return np.concatenate(pieces)[:CLIP]


def through_channel(samples, random, line_share=0.2):
    if random.random() < line_share:
        samples = channels.random_line(peak_normalised(samples), random)
    elif random.random() < 0.375:
        samples = channels.random_wideband(peak_normalised(samples), random)
    return peak_normalised(samples)


def speech_clip(source, paths, labeller, random):
    """Return altered speech, the labels of the unaltered speech, and the name of its kind."""
    is_words = source["kind"] == "words"
    samples = sequence(paths, random, (0.3, 1, 2)) if is_words else sequence(paths, random)
    name = random.choice(list(VOICES), p=[share for share, _ in VOICES.values()])
    if "development" in source or (is_words and random.random() < 0.5):
        name = "plain"
    slowing = synthesis.log_uniform(random, 1.3, 4) if name == "slow" else 1
    labels = labeller(samples, TIMES / slowing)
    if slowing > 1:
        samples = voices.stretched(samples[: round(CLIP / slowing) + 1], slowing, random)[:CLIP]
    if alter := VOICES[name][1]:
        samples = alter(samples, random)
    if is_words and name == "plain":
        name = "single words"
    samples = through_channel(samples, random, line_share=0.6 if is_words else 0.2)
    return samples, labels, source.get("development", name)


def sound_clip(samples, random):
    """Alter some sounds as the speech is, so that the marks of that do not stand for speech."""
    if random.random() < 0.08:
        samples = voices.stretched(samples[: CLIP * 3 // 4], random.uniform(1.4, 3), random)
    if alter := random.choice([None, voices.clipped, voices.muffled], p=[0.84, 0.08, 0.08]):
        samples = alter(samples, random)
    return through_channel(samples[:CLIP], random), None, "sound"


def is_held_out(path):
    """ESC-10's excerpts of one recording differ in a last letter, and stay together."""
    return zlib.crc32(re.sub("-[A-H]$", "", path.stem).encode()) % 10 == 0


def clips(source, root, labeller, random, *, held_out):
    """Yield the samples, labels and kind of a source's clips. Sounds have no labels."""
    count = round(source["minutes"] * 60 / CLIP_S * (HELD_OUT_SHARE if held_out else 1))
    if source["kind"] == "synthetic":
        for _ in range(count):
            yield sound_clip(synthesis.synthetic_sound(CLIP, random), random)
        return
    folder = root / source["origin"].replace(":", "/")
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if re.fullmatch(source["files"], path.relative_to(folder).as_posix())
    ]
    if not paths:
        sys.exit(f"{folder}: no file matches {source['files']}")
    if source["kind"] == "soundfont":
        synth = tinysoundfont.Synth(samplerate=RATE)
        font = synth.sfload(str(paths[0]))
        for _ in range(count):
            yield sound_clip(synthesis.improvisation(synth, font, CLIP, random), random)
    elif paths := [path for path in paths if is_held_out(path) == held_out]:
        for _ in range(count):
            if source["kind"] == "sound":
                yield sound_clip(sequence(paths, random), random)
            else:
                yield speech_clip(source, paths, labeller, random)


def main(root, work):
    sources = tomllib.loads(Path(__file__).with_name("sources.toml").read_text())["source"]
    sources.append({"kind": "synthetic", "origin": "synthetic", "minutes": SYNTHETIC_MINUTES})
    labeller = Labeller()
    for held_out, part in enumerate(("train", "held-out")):
        (work / part).mkdir(parents=True, exist_ok=True)
        for index, source in enumerate(sources):
            path = work / part / f"{index:02}.npz"
            if path.exists() or ("development" in source and not held_out):
                continue
            random = np.random.default_rng([index, held_out])
            drawn = list(clips(source, root, labeller, random, held_out=held_out))
            kept = [samples if held_out else BANK.of(samples) for samples, _, _ in drawn]
            np.savez(
                path,
                clips=np.array(kept, np.float16),
                labels=np.array([one for _, one, _ in drawn if one is not None], np.float16),
                kinds=[kind for _, _, kind in drawn],
            )
            print(f"{part}: {len(kept)} clips of {source['origin']}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
