"""Uploads, and a client of the service in this process."""

import io

import numpy as np
import soundfile
from starlette.testclient import TestClient

from tests.signals import RATE
from tests.store.parts import clip
from voxfuse.server.keys import create_key, list_keys
from voxfuse.server.policy import Policy, Scope
from voxfuse.server.service import service_app


def coded(samples, rate=RATE, form="WAV", **options):
    soundfile.write(file := io.BytesIO(), samples, rate, format=form, **options)
    return file.getvalue()


def wav(name, start=0, end=3):
    return coded(clip(name, start, end)[0])


def conversation():
    """Return john's turn and then linda's, and the time of the change."""
    turns = clip("john-1", 0, 8)[0], clip("linda-1", 0, 8)[0]
    return np.concatenate(turns), len(turns[0]) / RATE


def bearer(store, *scopes):
    name = f"{' '.join(scopes)} {len(list_keys(store.database))}"
    secret = create_key(store.database, name, [*map(Scope, scopes)], actor="test")
    return {"authorization": f"Bearer {secret}"}


def client(store, *scopes, **policy):
    return TestClient(service_app(store, Policy(**policy)), headers=bearer(store, *scopes))


def post(http, operation, **fields):
    """Bytes are uploaded as files called `blob`, and a list repeats its field."""
    parts = [
        (key, ("blob", one) if isinstance(one, bytes) else (None, str(one)))
        for key, value in fields.items()
        for one in (value if isinstance(value, list) else [value])
    ]
    return http.post(f"/v1/{operation}", files=parts)


def refusal(response):
    return response.status_code, response.json()["error"]
