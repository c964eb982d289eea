"""Simulated talk among development speakers, and those speakers alone, with the true turns."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from development import development_corpora
from network import network_files

from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import EnergyDetection, SpeechDetector
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.io.source import load_recording
from voxfuse.simulation import channels
from voxfuse.simulation.speaking_style import random_whisper

SHARES = {
    "librispeech": 0.42,
    "an4": 0.12,
    "speechocean762-adults": 0.1,
    "speechocean762-children": 0.06,
    "indonesian-digits": 0.06,
    "amharic-emotions": 0.12,
    "polish-emotions": 0.12,
}
"""Of the recordings, from each corpus."""
KINDS = {"talk": 0.3, "passage": 0.2, "sentence": 0.5}
ROUND_SHARES = {
    "an4": 0.2,
    "speechocean762-adults": 0.2,
    "amharic-emotions": 0.2,
    "polish-emotions": 0.4,
}
"""Of the rounds. In these corpora, a microphone does not tell who speaks."""
ROUND_S_EACH = (10, 20)
KEEPS_MOOD = 0.6
"""The share of actors who keep one mood, except in a round."""
SPEAKERS = (2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6)
TALK_S = (5, 180)
PASSAGE_S = (12, 90)
REPLY_S = (0.3, 1.0)
PHRASES = SpeechDetector.of(EnergyDetection(max_gap_s=0.3, below_speech_db=30, margin_s=0.02))


class Scene(NamedTuple):
    kind: str
    corpus: str
    samples: np.ndarray
    turns: list[tuple[float, float, int]]
    """The start, the end and the speaker."""


def development_speakers(clones):
    """Return the files of each speaker of each corpus, less those who trained the network."""
    trained = {(row["corpus"], row["speaker"]) for row in network_files()}
    found = {}
    for name, corpus in development_corpora(clones).items():
        files = defaultdict(list)
        for entry in corpus:
            if (name, entry.speaker) not in trained:
                files[entry.speaker].append(entry)
        found[name] = list(files.values())
    return found


def scene(number, speakers, sounds):
    """Return the recording of this number. `sounds` are the samples of backgrounds."""
    random = np.random.default_rng(number)
    kind, corpus = (str(random.choice(list(one), p=list(one.values()))) for one in (KINDS, SHARES))
    people = [speakers[corpus][at] for at in random.permutation(len(speakers[corpus]))]
    if kind == "talk":
        if random.random() < 0.5:
            people = [files for files in people if files[0].sex == people[0][0].sex]
        seconds = _log_uniform(TALK_S, random)
        count = min(random.choice(SPEAKERS), 2 + int(seconds // 10))
        scripts = [_phrases(files, random) for files in people[:count]]
        tracks, turns = _talk(scripts, seconds, random)
    else:
        seconds = _log_uniform(PASSAGE_S, random) if kind == "passage" else 0
        tracks, turns = _monologue(people[0], seconds, random)
    return Scene(kind, corpus, _at_half_scale(_recorded(tracks, sounds, random)), turns)


def calm_round(number, speakers, sounds):
    """Return the hardest kind of talk: no overlap gives it away, and the moods keep changing."""
    random = np.random.default_rng([number, 1])
    corpus = str(random.choice(list(ROUND_SHARES), p=list(ROUND_SHARES.values())))
    chosen = random.choice(len(speakers[corpus]), random.choice(SPEAKERS), replace=False)
    scripts = [_phrases(speakers[corpus][at], random, keeps_mood=0) for at in chosen]
    seconds = len(scripts) * random.uniform(*ROUND_S_EACH)
    tracks, turns = _talk(scripts, seconds, random, is_calm=True)
    return Scene("talk", corpus, _at_half_scale(_recorded(tracks, sounds, random)), turns)


def _at_half_scale(samples):
    return (0.5 * samples / np.abs(samples).max()).astype(np.float32)


def _log_uniform(limits, random):
    return np.exp(random.uniform(*np.log(limits)))


def _utterances(files, random, keeps_mood=KEEPS_MOOD):
    """Yield samples and their phrases. A reader reads on; actors change mood, or keep one."""
    if not files[0].session:
        files = [files[at] for at in random.permutation(len(files))]
        if files[0].style and random.random() < keeps_mood:
            files = [entry for entry in files if entry.style == files[0].style]
    first = random.integers(len(files))
    for entry in files[first:] + files[:first]:
        recording = load_recording(entry.source)
        if spans := Sample(recording).derive(PHRASES).spans:
            yield recording.parts[0].samples, spans


def _phrases(files, random, keeps_mood=KEEPS_MOOD):
    for samples, spans in _utterances(files, random, keeps_mood):
        for span in spans:
            yield samples[round(span.start * RATE) : round(span.end * RATE)] / samples.std()


def _monologue(files, seconds, random):
    said, turns, now = [], [], 0
    for samples, spans in _utterances(files, random):
        said.append(samples)
        turns += [(now + span.start, now + span.end, 0) for span in spans]
        if (now := now + len(samples) / RATE) > seconds:
            break
    return np.concatenate(said)[None], turns


def _talk(scripts, seconds, random, *, is_calm=False):
    """Take turns of uneven shares, with overlap at the changes and brief replies by listeners."""
    tracks, turns = np.zeros((len(scripts), round((seconds + 25) * RATE)), np.float32), []

    def say(who, start, longest_s):
        """Place what fits of the next phrase, and return its end; None if nothing is left."""
        if (phrase := next(scripts[who], None)) is None:
            return None
        phrase = phrase[: round(longest_s * RATE)]
        start = max([start, *(end for _, end, other in turns if other == who)])
        fade = np.linspace(len(phrase) / (0.03 * RATE), 0, len(phrase)).clip(max=1)
        tracks[who, round(start * RATE) :][: len(phrase)] += phrase * fade
        turns.append((start, start + len(phrase) / RATE, who))
        return turns[-1][1]

    shares = random.dirichlet(np.full(len(scripts), 2.0))
    usual_s = min(_log_uniform((1.5, 8), random), seconds / 3)
    liveliness, only_one_talks = random.random() ** 2, not is_calm and random.random() < 0.1
    # Each may have just one turn, as in a series of statements.
    is_in_order = not only_one_talks and random.random() < 0.1
    liveliness *= not (is_in_order or is_calm)
    now, who = random.uniform(0.1, 1), 0
    while now < seconds:
        turn_end = now + np.clip(usual_s * random.lognormal(0, 0.8), 0.6, 20)
        turn_end = max(seconds * shares[: who + 1].sum(), now) + 0.6 if is_in_order else turn_end
        others = np.delete(np.arange(len(scripts)), who)
        while now < min(turn_end, seconds):
            if (end := say(who, now, max(turn_end - now, 0.6))) is None:
                return _trimmed(tracks, turns), turns
            if random.random() < (0.4 if only_one_talks else 0.5 * liveliness):
                start = random.uniform(now, end) if random.random() < 0.4 else end + 0.15
                end = max(end, say(random.choice(others), start, random.uniform(*REPLY_S)) or end)
            now = end + random.uniform(0.2, 0.6)
        if not only_one_talks:
            anybody = random.choice(others, p=shares[others] / shares[others].sum())
            who = min(who + 1, len(scripts) - 1) if is_in_order else anybody
            now = max(now + random.normal(-0.6 * liveliness, 0.3 + 0.4 * liveliness), 0)
    return _trimmed(tracks, turns), turns


def _trimmed(tracks, turns):
    return tracks[:, : round((max(end for _, end, _ in turns) + 0.5) * RATE)]


def _recorded(tracks, sounds, random):
    """Mix the tracks as they are, in one room, or each from its own line; then add a set-up."""
    is_alone, draw = len(tracks) == 1, random.random()
    if is_alone and draw < 0.3:
        return tracks[0]
    if is_alone and draw < 0.36:
        tracks = random_whisper(tracks[0], random)[None]
    elif is_alone and draw < 0.42:
        return channels.random_speakerphone(tracks[0], random)
    elif is_alone and draw < 0.48 and tracks.shape[1] > PASSAGE_S[0] * RATE:
        before, after = np.split(tracks[0], [round(random.uniform(0.3, 0.7) * tracks.shape[1])])
        after = channels.random_line(after, random)
        return np.r_[before, after * before.std() / after.std()]
    if not is_alone and draw < 0.15:
        lines = [channels.random_line(track, random, snr_db=30) for track in tracks if track.any()]
        return sum(lines)
    if random.random() < (0.3 if is_alone else 0.7):
        rt60_s, direct_db = random.uniform(0.2, 0.6), random.uniform(3, 14)
        tracks = [
            channels.in_room(track, random, rt60_s=rt60_s, direct_db=random.normal(direct_db, 1))
            for track in tracks
        ]
    mixed = sum(track * np.float32(10 ** (random.normal(0, 2.5) / 20)) for track in tracks)
    if (draw := random.random()) < 0.3:
        return channels.random_line(mixed, random, snr_db=random.uniform(12, 35))
    if draw < 0.45:
        noise = channels.recorded_noise(len(mixed), sounds, random)
        return channels.with_noise(mixed, noise, snr_db=random.uniform(8, 20))
    noise = channels.coloured_noise(len(mixed), random)
    return channels.with_noise(mixed, noise, snr_db=random.uniform(15, 40))
