"""Build a practice case from read speech: a call, two interviews and a population.

    python examples/make_case.py [SPEECH] OUT [--speakers 60] [--seconds 30]

The population comes from `librispeech-dev`. The suspect, the interviewer and the other party to the
call come from `librispeech-test-clean`. Get both with `voxfuse data get`, or name a folder SPEECH
that holds two corpora of your own with sessions and sexes, `train` and `eval`.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr

from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.io.source import load_recording
from voxfuse.simulation import channels

TURN_S, REPLY_S, GAP_S = 8, 3, 0.4
FILES = 8  # of each session of the population
CORPORA = ("librispeech-dev", "librispeech-test-clean")
CASE = '''\
reference = "Practice case, built from LibriSpeech"
same_speaker = "The speaker on channel 2 of the call is the suspect, who speaks in both interviews."
different_speaker = "The speaker on channel 2 of the call is another woman from the population."
population = """Adults who read audiobooks aloud in English, represented by {count} speakers of \\
LibriSpeech. Different-speaker trials pair speakers of the same sex."""
speaker_ids = ["{suspect}"]
sex = "F"
competence = "This is a practice case. State your qualifications and experience here."
notes = "The call and the interviews are spliced from read sentences, and the line is simulated."
'''


def sessions_by_speaker(folder):
    speakers = defaultdict(lambda: defaultdict(list))
    for entry in read_corpus(folder):
        speakers[entry.speaker].setdefault(entry.session, []).append(entry)
    return {name: list(sessions.values()) for name, sessions in speakers.items()}


def turns(session, seconds, each):
    """Cut `seconds` of a session into turns of at most `each` seconds."""
    for entry in session:
        samples = load_recording(entry.source).parts[0].samples
        yield (turn := samples[: round(min(each, seconds) * RATE)])
        seconds -= len(turn) / RATE
        if seconds < 1:
            return


def dialogue(main, other, seconds):
    """Return a track for each of two speakers who take turns, and the times of those turns."""
    replies = list(turns(other, seconds, REPLY_S))
    tracks, spans, gap = [], ([], []), np.zeros((round(GAP_S * RATE), 2), np.float32)
    for at, turn in enumerate(turns(main, seconds, TURN_S)):
        for who, samples in enumerate((replies[at % len(replies)], turn)):
            start = (sum(map(len, tracks)) + len(gap)) / RATE
            spans[who].append((start, start + len(samples) / RATE))
            tracks += [gap, np.outer(samples, np.eye(2, dtype=np.float32)[who])]
    return np.concatenate([*tracks, gap]), spans


def write_textgrid(path, tiers, seconds):
    """Write Praat's short form, with an interval tier for each speaker."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, seconds, "<exists>"]
    lines.append(len(tiers))
    for name, spans in tiers.items():
        edges = [0, *np.ravel(spans).tolist(), seconds]
        lines += ['"IntervalTier"', f'"{name}"', 0, seconds, len(edges) - 1]
        for at in range(len(edges) - 1):
            lines += [edges[at], edges[at + 1], '"speech"' if at % 2 else '""']
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_call(path, tracks):
    """Give each side its own handset and line noise, and save them as an intercept might be."""
    random, band, sides = np.random.default_rng(0), channels.band(300, 3400), []
    for track in tracks.T:
        heard = channels.filtered(track, channels.microphone(random, spread_db=6))
        noisy = channels.with_noise(heard, channels.coloured_noise(len(heard), random), snr_db=18)
        sides.append(channels.coded(channels.filtered(noisy, band), "gsm"))
    soundfile.write(path, soxr.resample(np.column_stack(sides), RATE, 8000), 8000, "ULAW")


def write_population(path, speakers):
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "speaker", "session", "sex"])
        for entry in (entry for sessions in speakers for own in sessions for entry in own[:FILES]):
            rows.writerow([entry.source.path.resolve(), entry.speaker, entry.session, entry.sex])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path, nargs="?")
    parser.add_argument("out", type=Path)
    parser.add_argument("--speakers", type=int, default=60, help="in the population")
    parser.add_argument("--seconds", type=float, default=30, help="of the suspect in an interview")
    options = parser.parse_args()
    given = options.speech and (options.speech / "train", options.speech / "eval")
    everyone, cast = map(sessions_by_speaker, given or CORPORA)
    options.out.mkdir(parents=True)

    suspect = next(name for name, own in cast.items() if len(own) > 2 and own[0][0].sex == "F")
    officer, caller = [own for own in cast.values() if own[0][0].sex == "M"][:2]
    for number, session in enumerate(cast[suspect][:2], 1):
        tracks, spans = dialogue(session, officer[number % len(officer)], options.seconds)
        path = options.out / f"interview-{number}.wav"
        soundfile.write(path, tracks.sum(axis=1), RATE)
        tiers = dict(zip(("officer", "suspect"), spans, strict=True))
        write_textgrid(path.with_suffix(".TextGrid"), tiers, len(tracks) / RATE)
    call, _ = dialogue(cast[suspect][2], caller[0], 0.6 * options.seconds)
    write_call(options.out / "call.wav", call)

    population = [own for own in everyone.values() if len(own) > 1][: options.speakers]
    write_population(options.out / "population.csv", population)
    text = CASE.format(count=len(population), suspect=suspect)
    (options.out / "case.toml").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
