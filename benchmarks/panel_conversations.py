"""Make conversations with known turns from the single speakers of a corpus.

    python benchmarks/panel_conversations.py CORPUS OUT

CORPUS is as for `panel_trials.py`. OUT gets ten WAV files, each with its turns as RTTM. Each
conversation has one to five speakers in one noisy room, of whom the first takes the most turns.
Turns may overlap. Every third conversation is heard over a telephone line.
"""

import argparse
from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np
import panel_effects as effects
import soundfile
from panel_corpora import RATE, utterances_in
from scipy import ndimage, signal

SPEAKERS = (2, 2, 2, 3, 3, 4, 2, 5, 3, 1)
"""Of each conversation."""
UTTERANCES_PER_SPEAKER = 20
LONGEST_S = 150
SHORTEST_TURN_S = 0.7
LONGEST_TURN_S = 12
BREATH_S = 0.35
"""Follows each phrase."""
HANDOVER_SD_S = 0.3
LEADER_SHARE = 0.4
"""Of the turns, this many go to the first speaker who can take them. The rest go to anyone."""
FRAME_SAMPLES = RATE // 100
SHORTEST_PAUSE_FRAMES = 30
SHORTEST_PHRASE_FRAMES = 20
ROOM_SNR_DB = 22
ROOM_RT60_S = (0.2, 0.45)


class Phrase(NamedTuple):
    speaker: str
    start: int
    samples: np.ndarray

    @property
    def stop(self):
        return self.start + len(self.samples)


def build_conversations(utterances, folder):
    folder.mkdir(parents=True, exist_ok=True)
    everybody = sorted({utterance.speaker for utterance in utterances})
    for number, count in enumerate(SPEAKERS):
        random, name, scripts = np.random.default_rng(number), f"talk{number}", {}
        for speaker in random.choice(everybody, count, replace=False).tolist():
            own = [one for one in utterances if one.speaker == speaker][:UTTERANCES_PER_SPEAKER]
            scripts[speaker] = deque(part for one in own for part in _split(one.samples()))
        phrases = list(_take_turns(scripts, random))
        heard, file = _in_room(_mix(phrases), random), folder / f"{name}.wav"
        if number % 3 == 2:
            call = effects.telephone(heard, line=name, call=name)
            soundfile.write(file, call, effects.LINE_RATE, "GSM610")
        else:
            soundfile.write(file, heard, RATE)
        file.with_suffix(".rttm").write_text("".join(_rttm(name, one) for one in phrases), "utf-8")


def _split(samples):
    """Cut an utterance at its pauses, and bring it to unit variance."""
    count, pause = len(samples) // FRAME_SAMPLES, SHORTEST_PAUSE_FRAMES
    power = np.square(samples[: count * FRAME_SAMPLES]).reshape(count, -1).mean(axis=1)
    level_db = 10 * np.log10(np.maximum(ndimage.uniform_filter1d(power, 3), 1e-12))
    floor_db, peak_db = np.percentile(level_db, (5, 95))
    is_loud = np.pad(level_db > max(floor_db + 8, peak_db - 32), pause)
    is_speech = ndimage.binary_closing(is_loud, np.ones(pause))[pause:-pause]
    edges = np.flatnonzero(np.diff(is_speech, prepend=False, append=False))
    return [
        samples[first * FRAME_SAMPLES : last * FRAME_SAMPLES] / samples.std()
        for first, last in edges.reshape(-1, 2)
        if last - first >= SHORTEST_PHRASE_FRAMES
    ]


def _take_turns(scripts, random):
    """Yield phrases until the time is up, or nobody else has anything left to say."""
    clock, speaker, is_alone = RATE, None, len(scripts) == 1
    while clock < LONGEST_S * RATE and (
        waiting := [who for who, left in scripts.items() if left and (is_alone or who != speaker)]
    ):
        speaker = waiting[0 if random.random() < LEADER_SHARE else random.integers(len(waiting))]
        turn_s = np.clip(random.lognormal(0.9, 0.8), SHORTEST_TURN_S, LONGEST_TURN_S)
        turn_end = clock + turn_s * RATE
        while clock < turn_end and scripts[speaker]:
            room = int(max(turn_end - clock, SHORTEST_TURN_S * RATE))
            phrase = Phrase(speaker, clock, scripts[speaker].popleft()[:room])
            yield phrase
            clock = phrase.stop + int(BREATH_S * RATE)
        if not is_alone:
            clock += int(random.normal(0, HANDOVER_SD_S) * RATE)


def _mix(phrases):
    mixed = np.zeros(max(phrase.stop for phrase in phrases) + RATE)
    for phrase in phrases:
        mixed[phrase.start : phrase.stop] += phrase.samples
    return mixed


def _in_room(samples, random):
    """Add half a second of reverberation, 6 dB under the direct sound, and then noise."""
    seconds = np.arange(RATE // 2) / RATE
    echoes = random.standard_normal(seconds.size)
    echoes *= 10 ** (-3 * seconds / random.uniform(*ROOM_RT60_S))
    response = np.concatenate([signal.unit_impulse(61), 0.5 * echoes / np.linalg.norm(echoes)])
    wet = signal.fftconvolve(samples, response)[: len(samples)]
    noisy = effects.with_noise(wet, effects.rumble(len(wet), random), ROOM_SNR_DB)
    return effects.at_half_scale(noisy)


def _rttm(name, phrase):
    times = f"{phrase.start / RATE:.3f} {len(phrase.samples) / RATE:.3f}"
    return f"SPEAKER {name} 1 {times} <NA> <NA> {phrase.speaker} <NA> <NA>\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    build_conversations(utterances_in(options.corpus), options.out)
