"""Build the panel's audio and trial lists, or the same conditions from any other corpus.

    python benchmarks/panel_trials.py CORPUS OUT [CONDITION...] [--sounds FOLDER]

CORPUS has 16 kHz mono recordings, with each speaker's sex. OUT gets WAV files, and a list
CONDITION.txt with lines of `label enrolment probe`. The conditions clean, short, phone, mismatch
and long are always built; background, speakerphone, whisper and long-phone when they are named.
FOLDER has a subfolder for each kind of background. OUT's name seeds the speakerphone's room.
"""

import argparse
import csv
import random
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import panel_effects as effects
import soundfile
from panel_corpora import RATE, read_samples, utterances_in, utterances_of
from peers import SHARED

from voxfuse import InputError

SOUNDS = SHARED / "data/sounds/eval"
CLIPS = "clips.csv"
"""Lists the clean clips. It is written last, so it marks a folder as whole."""
CLIPS_PER_SESSION = 6
SHORTEST_CLIP_S = 2.5
SHORT_S = 2
PASSAGES_PER_SESSION = 2
PASSAGE_S = 30
MOST_NONTARGETS = 20_000
CLIPS_PER_SOUND = 70


class Clip(NamedTuple):
    name: str
    speaker: str
    sex: str
    session: str
    style: str


class Trial(NamedTuple):
    label: str
    enrolment: str
    probe: str


def bench_folder(work, corpus):
    """Return the folder of one of the panel's corpora, with the five basic conditions built."""
    bench = work / corpus
    if not (bench / CLIPS).exists():
        build_basic(utterances_of(corpus), bench)
    return bench


def trial_list(work, corpus, condition):
    """Return the trial list of a row of the panel, which is built if it is not there."""
    bench = bench_folder(work, corpus)
    if not (bench / f"{condition}.txt").exists():
        build_derived(bench, condition)
    return bench / f"{condition}.txt"


def read_clips(bench):
    with (bench / CLIPS).open(encoding="utf-8", newline="") as table:
        return {row["name"]: Clip(**row) for row in csv.DictReader(table)}


def build_basic(utterances, bench):
    """Write the conditions that are cut straight from the corpus."""
    sessions = defaultdict(list)
    for utterance in utterances:
        sessions[utterance.speaker, utterance.sex, utterance.session].append(utterance)
    clips, passages = [], []
    for labels in sorted(sessions):
        line = f"{labels[0]}-{labels[2] or 'x'}"
        takes = [(one.samples(), one.style) for one in sessions[labels]]
        usable = [take for take in takes if len(take[0]) >= SHORTEST_CLIP_S * RATE]
        for number, (samples, style) in enumerate(usable[:CLIPS_PER_SESSION]):
            clips.append(Clip(f"{line}-{number}", *labels, style))
            _write_clip(bench, clips[-1].name, line, samples)
        whole, size = np.concatenate([samples for samples, _ in takes]), PASSAGE_S * RATE
        for number in range(min(len(whole) // size, PASSAGES_PER_SESSION)):
            passages.append(Clip(f"{line}-{number}", *labels, ""))
            _write(bench / f"long/{passages[-1].name}.wav", whole[number * size :][:size])
    for condition, members, *folders in [
        ("clean", clips, "clean", "clean"),
        ("short", clips, "clean", "short"),
        ("phone", clips, "phone", "phone"),
        ("mismatch", clips, "clean", "phone"),
        ("long", passages, "long", "long"),
    ]:
        _write_trials(bench, condition, _pair(members, *folders))
    with (bench / CLIPS).open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([Clip._fields, *clips])


def build_derived(bench, condition, sounds=SOUNDS):
    """Write a condition that changes some files of a basic one, and keeps the trials among them."""
    if condition == "background":
        if not sounds.is_dir():
            raise InputError(f"{sounds}: no such folder of background sounds")
        kinds = sorted(filter(Path.is_dir, sounds.iterdir()))
        trials = [trial for kind in kinds for trial in _over_sound(bench, kind)]
    else:
        trials = _changed(bench, condition)
    _write_trials(bench, condition, trials)


CHANGES = {
    "speakerphone": ("clean", lambda x, file: effects.speakerphone(x, room=file.parts[-3])),
    "whisper": ("clean", lambda x, file: effects.whisper(x, clip=file.stem)),
    "long-phone": (
        "long",
        lambda x, file: effects.widened(
            effects.telephone(x, line=file.stem.rsplit("-", 1)[0], call=file.stem)
        ),
    ),
}
"""For each condition, the one that it starts from and what it does to a file's samples."""


def _changed(bench, condition):
    """Change the first two files of each session."""
    (basic, change), renamed = CHANGES[condition], {}
    for file in (bench / basic).glob("*-[01].wav"):
        name = renamed[f"{basic}/{file.name}"] = f"{condition}/{file.name}"
        _write(bench / name, effects.at_half_scale(change(read_samples(file), file)))
    return _among(_read_trials(bench, basic), renamed)


def _over_sound(bench, kind):
    """Put one kind of sound behind the first clip of some sessions."""
    trials, renamed = _read_trials(bench, "clean"), {}
    files = {file for trial in trials for file in (trial.enrolment, trial.probe)}
    openers = sorted(file for file in files if file.endswith("-0.wav"))
    takes = map(read_samples, sorted(kind.iterdir()))
    sound = np.concatenate([take / take.std() for take in takes])
    for file in random.Random(kind.name).sample(openers, min(len(openers), CLIPS_PER_SOUND)):
        name = renamed[file] = f"background/{Path(file).stem}-{kind.name}.wav"
        mixed = effects.over_sound(read_samples(bench / file), sound, clip=name)
        _write(bench / name, effects.at_half_scale(mixed))
    return _among(trials, renamed)


def _among(trials, renamed):
    return [
        Trial(label, renamed[enrolment], renamed[probe])
        for label, enrolment, probe in trials
        if enrolment in renamed and probe in renamed
    ]


def _pair(clips, enrolments, probes):
    """Every target trial across sessions, if there are any; then non-targets of the same sex."""
    targets, nontargets = [], []
    for one, other in combinations(clips, 2):
        files = f"{enrolments}/{one.name}.wav", f"{probes}/{other.name}.wav"
        if one.speaker != other.speaker:
            if one.sex == other.sex:
                nontargets.append(Trial("0", *files))
        elif not one.session or one.session != other.session:
            targets.append(Trial("1", *files))
    drawn = random.Random(0).sample(nontargets, min(MOST_NONTARGETS, len(nontargets)))
    return targets + sorted(drawn)


def _write_clip(bench, name, line, samples):
    start = (len(samples) - SHORT_S * RATE) // 2
    _write(bench / f"clean/{name}.wav", samples)
    _write(bench / f"short/{name}.wav", samples[start:][: SHORT_S * RATE])
    call = effects.telephone(samples, line=line, call=name)
    _write(bench / f"phone/{name}.wav", call, effects.LINE_RATE, "GSM610")


def _write(file, samples, rate=RATE, codec="PCM_16"):
    file.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(file, samples, rate, codec)


def _read_trials(bench, condition):
    lines = (bench / f"{condition}.txt").read_text("utf-8").splitlines()
    return [Trial(*line.split()) for line in lines]


def _write_trials(bench, condition, trials):
    lines = (" ".join(trial) + "\n" for trial in trials)
    (bench / f"{condition}.txt").write_text("".join(lines), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("out", type=Path)
    parser.add_argument("conditions", nargs="*")
    parser.add_argument("--sounds", type=Path, default=SOUNDS)
    options = parser.parse_args()
    if not set(options.conditions) <= (known := {"background", *CHANGES}):
        parser.error(f"a condition is one of {', '.join(sorted(known))}")
    build_basic(utterances_in(options.corpus), options.out)
    for condition in options.conditions:
        build_derived(options.out.resolve(), condition, options.sounds)


if __name__ == "__main__":
    main()
