"""Made-up sounds that are not speech: tones, buzzes, calls, rattles and music."""

import numpy as np
from scipy import signal

from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.simulation import channels


def pulse_train(f0):
    """Return equal harmonics up to the Nyquist frequency, at unit power."""
    phase, harmonics = 2 * np.pi * (np.cumsum(f0) / RATE % 1) + 1e-6, 7800 // f0
    return (np.sin((harmonics + 0.5) * phase) / np.sin(phase / 2) - 1) / np.sqrt(2 * harmonics)


def irregular_pulses(count, rate_hz, random):
    """Return pulses of uneven spacing and strength, at unit power."""
    jitter = random.uniform(0.03, 0.35) * random.standard_normal(count // 20)
    places = np.cumsum(RATE / rate_hz * np.exp(jitter)).astype(int)
    pulses, places = np.zeros(count, np.float32), places[places < count]
    pulses[places] = np.exp(random.uniform(0, 0.4) * random.standard_normal(len(places)))
    return pulses / (pulses.std() + 1e-9)


def log_uniform(random, low, high, size=None):
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def wander(count, random, *, knots):
    """Return a smooth random curve between -1 and 1."""
    return np.interp(np.linspace(0, knots - 1, count), range(knots), random.uniform(-1, 1, knots))


def _tones(count, random):
    hertz = log_uniform(random, 100, 4000, (random.integers(1, 4), 1))
    sweep = 2 ** (random.choice([0, 0, 1]) * wander(count, random, knots=3))
    return np.sin(2 * np.pi * hertz * np.cumsum(sweep) / RATE).sum(axis=0)


def _buzz(count, random):
    pulses = pulse_train(np.full(count, log_uniform(random, 45, 500)))
    return channels.filtered(pulses, channels.microphone(random, spread_db=15))


def _call(count, random):
    """Return a gliding harmonic sound with fixed resonances, like a howl or a siren."""
    glide = wander(count, random, knots=random.integers(2, 7)) * random.uniform(0.05, 0.7)
    pulses = pulse_train(log_uniform(random, 200, 1500) * 2**glide)
    shape, slope = channels.microphone(random, spread_db=15), random.uniform(0, 3)
    return channels.filtered(pulses, lambda hertz: shape(hertz) / (1 + hertz / 800) ** slope)


def _rattle(count, random):
    """Return knocks with fixed resonances, like an engine or a hinge, and unlike a creaky voice."""
    pulses = irregular_pulses(count, log_uniform(random, 15, 120), random)
    return channels.filtered(pulses, channels.microphone(random, spread_db=20))


def synthetic_sound(count, random):
    """Return tones, buzzes, calls, rattles or noise: steady, or in bursts that repeat or vary."""
    make = random.choice([_tones, _buzz, _call, _rattle, channels.coloured_noise])
    if random.random() < 0.25:
        return make(count, random).astype(np.float32)
    sound, start, repeats = np.zeros(count, np.float32), 0, random.random() < 0.5
    burst, gap_s = None, log_uniform(random, 0.03, 2)
    while start < count:
        if burst is None or not repeats:
            length = round(log_uniform(random, 0.04, 2) * RATE)
            burst = make(length, random) * signal.windows.tukey(length, random.random() ** 3)
            burst /= burst.std() + 1e-9
        sound[start : start + len(burst)] = burst[: count - start]
        start += len(burst) + round(gap_s * RATE * (1 if repeats else random.uniform(0, 2)))
    return sound


def improvisation(synth, font, count, random):
    """Return one to three General MIDI instruments playing random notes, with bends and vibrato."""
    step, players = RATE // 50, []
    synth.sounds_off()
    for channel in range(random.choice([1, 1, 2, 3])):
        # Bowed strings, brass and reeds sound most like a voice, so they are drawn more often.
        program = random.integers(40, 80) if random.random() < 0.5 else random.integers(128)
        synth.program_select(channel, font, 0, int(program))
        players.append({"key": int(random.integers(42, 80)), "next": 0, "bend": 0.0})
    pace, vibrato, slide = random.uniform(5, 25), random.uniform(0, 1200), random.choice([0, 5000])
    blocks = []
    for tick in range(count // step):
        for channel, player in enumerate(players):
            if tick >= player["next"]:
                synth.notes_off(channel)
                player["key"] = int(np.clip(player["key"] + random.integers(-5, 6), 36, 88))
                player["next"] = tick + pace * random.choice([0.5, 1, 1, 2, 3])
                player["bend"] = slide * random.uniform(-1, 1)
                if random.random() < 0.85:
                    synth.noteon(channel, player["key"], int(random.integers(60, 127)))
            player["bend"] *= 0.75
            synth.pitchbend(channel, int(8192 + player["bend"] + vibrato * np.sin(0.7 * tick)))
        blocks.append(np.frombuffer(synth.generate_simple(step), np.float32)[::2])
    return np.concatenate(blocks)
