"""Made-up training audio: whispered and raised voices, and sounds that are not speech."""

import numpy as np
from scipy import signal

from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.io.source import load_recording
from voxfuse.simulation import channels

_STFT = {"nperseg": 512, "noverlap": 384}


def whispered(samples, random):
    """Drive the speech's spectral envelope with noise, and weaken the lowest frequencies."""
    corner = random.uniform(300, 1200)
    voice = _revoiced(samples, random.standard_normal(len(samples), np.float32))
    return channels.filtered(voice, lambda hertz: np.minimum(hertz / corner, 1) ** 2)


def raised(samples, random):
    """Raise the pitch, change its range and brighten the voice, as in shouting or excitement."""
    track = Sample(load_recording((samples, RATE))).derive(Pitch(step_s=0.01))
    if track.voiced.sum() < 10:
        return samples
    times, f0 = np.arange(len(samples)) / RATE, track.f0[track.voiced]
    f0 = random.uniform(170, 430) * (f0 / np.median(f0)) ** random.uniform(0.6, 1.8)
    f0 *= 1 + random.uniform(0, 0.02) * random.standard_normal(len(f0))
    pulses = _pulse_train(np.interp(times, track.times[track.voiced], f0.clip(80, 700)))
    voicing = np.interp(times, track.times, track.voiced) * random.uniform(0.75, 0.97)
    source = voicing * pulses + (1 - voicing) * random.standard_normal(len(samples))
    gains = [1, 1, random.uniform(1, 5), random.uniform(1, 5), 1]
    voice = _revoiced(samples, source.astype(np.float32))
    return channels.filtered(voice, lambda hz: np.interp(hz, [0, 400, 1000, 3500, 8000], gains))


def _revoiced(samples, source):
    spectrum = signal.stft(samples, **_STFT)[2]
    cepstrum = np.fft.irfft(np.log(np.abs(spectrum) + 1e-7), axis=0)
    cepstrum[28:-27] = 0
    envelope = np.exp(np.fft.rfft(cepstrum, axis=0).real)
    return signal.istft(signal.stft(source, **_STFT)[2] * envelope, **_STFT)[1][: len(samples)]


def _pulse_train(f0):
    """Return equal harmonics up to the Nyquist frequency, at unit power."""
    phase, harmonics = 2 * np.pi * (np.cumsum(f0) / RATE % 1) + 1e-6, 7800 // f0
    return (np.sin((harmonics + 0.5) * phase) / np.sin(phase / 2) - 1) / np.sqrt(2 * harmonics)


def _log_uniform(random, low, high, size=None):
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def _wander(count, random, *, knots):
    """Return a smooth random curve between -1 and 1."""
    return np.interp(np.linspace(0, knots - 1, count), range(knots), random.uniform(-1, 1, knots))


def _tones(count, random):
    hertz = _log_uniform(random, 100, 4000, (random.integers(1, 4), 1))
    sweep = 2 ** (random.choice([0, 0, 1]) * _wander(count, random, knots=3))
    return np.sin(2 * np.pi * hertz * np.cumsum(sweep) / RATE).sum(axis=0)


def _buzz(count, random):
    pulses = _pulse_train(np.full(count, _log_uniform(random, 45, 500)))
    return channels.filtered(pulses, channels.microphone(random, spread_db=15))


def _call(count, random):
    """Return a gliding harmonic sound with fixed resonances, like a howl or a siren."""
    glide = _wander(count, random, knots=random.integers(2, 7)) * random.uniform(0.05, 0.7)
    pulses = _pulse_train(_log_uniform(random, 200, 1500) * 2**glide)
    shape, slope = channels.microphone(random, spread_db=15), random.uniform(0, 3)
    return channels.filtered(pulses, lambda hertz: shape(hertz) / (1 + hertz / 800) ** slope)


def synthetic_sound(count, random):
    """Return tones, buzzes, calls or noise: steady, or in bursts that repeat or vary."""
    make = random.choice([_tones, _buzz, _call, channels.coloured_noise])
    if random.random() < 0.25:
        return make(count, random).astype(np.float32)
    sound, start, repeats = np.zeros(count, np.float32), 0, random.random() < 0.5
    burst, gap_s = None, _log_uniform(random, 0.03, 2)
    while start < count:
        if burst is None or not repeats:
            length = round(_log_uniform(random, 0.04, 2) * RATE)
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
