"""Conversations among the synthetic example voices, with their true turns."""

import numpy as np
import soundfile

from tests.signals import RATE, noise, speech

TALK = ["john-1@0-4", "cori-1@0-4", "john-1@4-10", "cori-1@4-8.5", "john-2@0-4", "cori-2@0-7"]


def converse(path, script=TALK, *, pause_s=0.4):
    """Write the turns of `NAME@START-END` in order, and return each as (start, end, person)."""
    pieces, turns, now = [], [], 0
    for line in script:
        name, times = line.split("@")
        start, end = (round(float(time) * RATE) for time in times.split("-"))
        pieces += [said := speech(name)[start:end], np.zeros(round(pause_s * RATE))]
        turns.append((now / RATE, (now + len(said)) / RATE, name[:-2]))
        now += len(said) + len(pieces[-1])
    soundfile.write(path, np.concatenate(pieces) + noise(now / RATE, 1e-3), RATE)
    return turns


def share_of(person, spans, turns):
    """The share of the spans' time that lies in this person's turns."""
    own = [(start, end) for start, end, who in turns if who == person]
    inside = sum(max(min(s.end, end) - max(s.start, start), 0) for s in spans for start, end in own)
    return inside / sum(span.end - span.start for span in spans)
