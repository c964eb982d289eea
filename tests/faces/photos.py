"""Drawn faces: each person is a smooth pattern on an oval, and each photo varies it a little."""

import io
from functools import cache

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

HEIGHT, WIDTH = 56, 46


@cache
def face(person, shot=0):
    def pattern(*seed):
        smooth = gaussian_filter(np.random.default_rng(seed).normal(size=(HEIGHT, WIDTH)), 2)
        return smooth / smooth.std()

    y, x = np.ogrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    own = pattern(0, person)
    grey = 150 - 40 * (x**2 + y**2) + 12 * (own + own[:, ::-1]) + 9 * pattern(1, person, shot)
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8))


def coded(image, form="PNG", **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def write_faces(folder, people, shots=6):
    for person in people:
        (folder / f"p{person}").mkdir(parents=True)
        for shot in range(shots):
            face(person, shot).save(folder / f"p{person}/{shot}.png")
    return folder
