"""Stimuli cut from the synthetic examples, under made-up labels, and scripted listeners."""

import soundfile

from tests.signals import RATE, speech
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.scores.tables import write_table
from voxfuse.studies.listening.design import Design, Stimulus, StimulusVoice
from voxfuse.studies.listening.experiment import Profile

VOICES = [
    ("Secretjohn", "American", "john-1"),
    ("Secretjohn", "Irish", "john-2"),
    ("Secretlinda", "American", "linda-1"),
]
PROFILE = Profile(
    age=30, sex="other", hearing_problem=False, first_language="Catalan", competence="advanced"
)


def write_stimuli(folder, voices=VOICES, clips=3):
    """Tagged files of 1.5 s, whose names and tags all hold the word `secret`."""
    rows = []
    for speaker, accent, example in voices:
        for at in range(clips):
            name = f"secret-{example}-{at}.flac"
            with soundfile.SoundFile(folder / name, "w", RATE, 1) as file:
                file.artist = file.title = f"secret {speaker} {accent}"
                file.write(speech(example)[2 * at * RATE :][: 3 * RATE // 2])
            rows.append((name, speaker, accent))
    write_table(folder / "manifest.csv", ["path", "speaker", "accent"], rows)
    return folder / "manifest.csv"


def design_of(manifest, **options):
    return Design.of(read_corpus(manifest), **options)


def silent_design(sizes, *, items=15, seed=0):
    """A design without files. Each speaker has two voices, and there are three accents."""
    stimuli = [
        Stimulus(
            name="", digest="", voice=StimulusVoice(speaker=f"s{at // 2}", accent="xyz"[at % 3])
        )
        for at, size in enumerate(sizes)
        for _ in range(size)
    ]
    return Design(stimuli=stimuli, accents=tuple("xyz"), items=items, seed=seed)


def take_part(experiment, choose, *, profile=PROFILE, answers=None):
    """Answer each item with `choose(task, voices)`."""
    token = experiment.join(profile)
    for position, item in enumerate(experiment.listener(token).items[:answers]):
        answer = choose(item.task, experiment.design.voices_of(item))
        experiment.answer(experiment.listener(token), position, answer)
    return token
