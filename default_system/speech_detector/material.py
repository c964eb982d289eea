"""Draw clips from the listed sources, label the speech with Silero, and save their filterbanks.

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
from silero_vad import load_silero_vad

from voxfuse.features.filterbank import Filterbank
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.simulation import channels

CLIP_S = 8
CLIP = CLIP_S * RATE
SYNTHETIC_MINUTES = 36
HELD_OUT_SHARE = 0.08
BANK = Filterbank()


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


def sequence(paths, random):
    """Return a clip of random files, one after another, at times with gaps."""
    pieces, longest_gap = [], random.choice([1, RATE // 5, RATE])
    while sum(map(len, pieces)) < CLIP:
        pieces.append(excerpt(paths[random.integers(len(paths))], random) * random.uniform(0.4, 1))
        pieces.append(np.zeros(random.integers(longest_gap), np.float32))
    return np.concatenate(pieces)[:CLIP]


def through_channel(samples, random):
    channel = random.choice(
        [None, channels.random_wideband, channels.random_line], p=[0.5, 0.3, 0.2]
    )
    return peak_normalised(channel(samples, random) if channel else samples)


def speech_clip(paths, silero, random):
    """Return altered speech, and Silero's probability for each frame of the unaltered speech."""
    samples = sequence(paths, random)
    probabilities = silero.audio_forward(samples)
    centres_s = (np.arange(len(probabilities)) + 0.5) * 512 / RATE
    labels = np.interp(0.0125 + 0.01 * np.arange(100 * CLIP_S - 2), centres_s, probabilities)
    style = random.choice([None, synthesis.whispered, synthesis.raised], p=[0.74, 0.1, 0.16])
    return through_channel(style(samples, random) if style else samples, random), labels


def is_held_out(path):
    """ESC-10's excerpts of one recording differ in a last letter, and stay together."""
    return zlib.crc32(re.sub("-[A-H]$", "", path.stem).encode()) % 10 == 0


def clips(source, root, silero, random, *, held_out):
    """Yield the samples and labels of a source's clips. Sounds have no labels."""
    count = round(source["minutes"] * 60 / CLIP_S * (HELD_OUT_SHARE if held_out else 1))
    if source["kind"] == "synthetic":
        for _ in range(count):
            yield through_channel(synthesis.synthetic_sound(CLIP, random), random), None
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
            yield through_channel(synthesis.improvisation(synth, font, CLIP, random), random), None
    elif paths := [path for path in paths if is_held_out(path) == held_out]:
        for _ in range(count):
            if source["kind"] == "speech":
                yield speech_clip(paths, silero, random)
            else:
                yield through_channel(sequence(paths, random), random), None


def main(root, work):
    sources = tomllib.loads(Path(__file__).with_name("sources.toml").read_text())["source"]
    sources.append({"kind": "synthetic", "origin": "synthetic", "minutes": SYNTHETIC_MINUTES})
    silero = load_silero_vad(sequence=True)
    for held_out, part in enumerate(("train", "held-out")):
        (work / part).mkdir(parents=True, exist_ok=True)
        for index, source in enumerate(sources):
            path = work / part / f"{index:02}.npz"
            if path.exists():
                continue
            random = np.random.default_rng([index, held_out])
            drawn = list(clips(source, root, silero, random, held_out=held_out))
            kept = [samples if held_out else BANK.of(samples) for samples, _ in drawn]
            labels = [labels for _, labels in drawn if labels is not None]
            np.savez(path, clips=np.array(kept, np.float16), labels=np.array(labels, np.float16))
            print(f"{part}: {len(kept)} clips of {source['origin']}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
