"""The loops over samples and harmonics. Frequencies are in radians per sample.

Each keeps the harmonics in its innermost loop, where they are independent and so vectorise.
"""

import math

import numpy as np

from voxfuse.kernels import kernel
from voxfuse.types import Floats, Ints


@kernel
def fit_harmonics(
    samples: Floats, centres: Ints, omegas: Floats, counts: Ints, periods: Ints, width: int
) -> tuple[Floats, Floats]:
    """Return the amplitudes and phases that fit each frame best by weighted least squares.

    The weight is a Hann window of a whole number of `periods`, from 2. Under it the harmonics are
    orthogonal, so each is one inner product, which Goertzel's recursion computes.
    """
    amplitudes, phases = np.zeros((len(centres), width)), np.zeros((len(centres), width))
    twice_cosine, last, earlier = np.empty(width), np.empty(width), np.empty(width)
    for frame in range(len(centres)):
        count, omega = counts[frame], omegas[frame]
        if count == 0:
            continue
        half = math.pi * periods[frame] / omega
        reach = int(half)
        for j in range(count):
            twice_cosine[j], last[j], earlier[j] = 2 * math.cos((j + 1) * omega), 0.0, 0.0
        for offset in range(-reach, reach + 1):
            at, value = centres[frame] + offset, 0.0
            if 0 <= at < len(samples):
                value = samples[at] * (1 + math.cos(math.pi * offset / half)) / half
            for j in range(count):
                last[j], earlier[j] = value + twice_cosine[j] * last[j] - earlier[j], last[j]
        for j in range(count):
            angle = (j + 1) * omega
            real, imaginary = last[j] - math.cos(angle) * earlier[j], math.sin(angle) * earlier[j]
            amplitudes[frame, j] = math.hypot(real, imaginary)
            phases[frame, j] = (math.atan2(imaginary, real) - angle * reach) % (2 * math.pi)
    return amplitudes, phases


@kernel
def tracked_harmonics(
    centres: Ints, omegas: Floats, counts: Ints, amplitudes: Floats, phases: Floats
) -> Floats:
    """Sum harmonics whose amplitudes move linearly, and phases cubically, from frame to frame.

    After McAulay and Quatieri, "Speech analysis/synthesis based on a sinusoidal representation".
    """
    samples = np.zeros(centres[-1])
    # The phasor and its first three differences, so that the cubic costs three rotations.
    real, imaginary = np.empty((4, phases.shape[1])), np.empty((4, phases.shape[1]))
    for frame in range(len(centres) - 1):
        span, count = centres[frame + 1] - centres[frame], max(counts[frame], counts[frame + 1])
        for j in range(count):
            start, end = phases[frame, j], phases[frame + 1, j]
            early, late = (j + 1) * omegas[frame], (j + 1) * omegas[frame + 1]
            if j >= counts[frame]:
                early, start = late, end - late * span
            elif j >= counts[frame + 1]:
                late, end = early, start + early * span
            miss = (end - start - (early + late) / 2 * span + math.pi) % (2 * math.pi) - math.pi
            square, cube = (late - early) / (2 * span) + 3 * miss / span**2, -2 * miss / span**3
            steps = (start, early + square + cube, 2 * square + 6 * cube, 6 * cube)
            for order in range(4):
                real[order, j], imaginary[order, j] = math.cos(steps[order]), math.sin(steps[order])
        for offset in range(span):
            share, total = offset / span, 0.0
            for j in range(count):
                amplitude = (1 - share) * amplitudes[frame, j] + share * amplitudes[frame + 1, j]
                total += amplitude * real[0, j]
            samples[centres[frame] + offset] = total
            for order in range(3):
                for j in range(count):
                    x, y = real[order, j], imaginary[order, j]
                    real[order, j] = x * real[order + 1, j] - y * imaginary[order + 1, j]
                    imaginary[order, j] = x * imaginary[order + 1, j] + y * real[order + 1, j]
    return samples


@kernel
def overlapped_harmonics(
    centres: Ints, omegas: Floats, counts: Ints, amplitudes: Floats, phases: Floats
) -> Floats:
    """Add up frames of steady harmonics under triangular windows (Eq. 5.2 and 5.3)."""
    samples, width = np.zeros(centres[-1]), phases.shape[1]
    twice_cosine, now, earlier = np.empty(width), np.empty(width), np.empty(width)
    for frame in range(len(centres)):
        count, centre = counts[frame], centres[frame]
        before = centre - centres[max(frame - 1, 0)]
        after = centres[min(frame + 1, len(centres) - 1)] - centre
        for j in range(count):
            angle = (j + 1) * omegas[frame]
            twice_cosine[j] = 2 * math.cos(angle)
            now[j] = amplitudes[frame, j] * math.cos(phases[frame, j] - angle * before)
            earlier[j] = amplitudes[frame, j] * math.cos(phases[frame, j] - angle * (before + 1))
        for offset in range(-before, after):
            total = 0.0
            for j in range(count):
                total += now[j]
                now[j], earlier[j] = twice_cosine[j] * now[j] - earlier[j], now[j]
            samples[centre + offset] += total * (
                1 - abs(offset) / (before if offset < 0 else after)
            )
    return samples


@kernel
def overlapped_noise(centres: Ints, filters: Floats, gains: Floats, white: Floats) -> Floats:
    """Add up frames of noise through `gain` / A(z); each has its own row of `white`.

    Independent noise adds in power, so the window is the triangle's square root. What a row holds
    before its frame begins lets the filter settle.
    """
    samples, order, length = np.zeros(centres[-1]), filters.shape[1] - 1, white.shape[1]
    shaped = np.zeros(order + length)
    for frame in range(len(centres)):
        centre = centres[frame]
        before = centre - centres[max(frame - 1, 0)]
        after = centres[min(frame + 1, len(centres) - 1)] - centre
        for at in range(length):
            value = gains[frame] * white[frame, at]
            for lag in range(order):
                value -= filters[frame, order - lag] * shaped[at + lag]
            shaped[order + at] = value
        for offset in range(-before, after):
            weight = math.sqrt(1 - abs(offset) / (before if offset < 0 else after))
            samples[centre + offset] += weight * shaped[order + length - after + offset]
    return samples
