import io
import struct

import numpy as np
import pytest
import soundfile
from fastapi.testclient import TestClient

from tests.signals import RATE
from tests.studies.listening.stimuli import PROFILE, design_of, write_stimuli
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.server.listening import listening_app
from voxfuse.studies.listening.design import read_sounds
from voxfuse.studies.listening.experiment import Experiment


@pytest.fixture
def served(tmp_path):
    manifest = write_stimuli(tmp_path)
    sounds = read_sounds([entry.source for entry in read_corpus(manifest)])
    experiment = Experiment.start(tmp_path / "out", design_of(manifest, items=4))
    return TestClient(listening_app(experiment, sounds)), experiment, sounds


def join(client):
    return "/listeners/" + client.post("/listeners", json=PROFILE.model_dump()).json()["token"]


def visit(client):
    """Take all three tests, and return each state and each sound as it was received."""
    own, states, sounds = join(client), [], []
    states.append(client.get(own))
    while not (state := states[-1].json())["finished"]:
        sounds.append(client.get(f"{own}/sounds/{state['position']}"))
        answer = {"answer": state["choices"][len(sounds) % 2]}
        states.append(client.put(f"{own}/answers/{state['position']}", json=answer))
    return states, sounds


def test_listeners_with_other_items_receive_the_same_but_for_the_samples(served):
    client, experiment, _ = served

    def received():
        states, sounds = visit(client)
        for one in states + sounds:
            assert b"secret" not in (one.content + str(one.headers).encode()).lower()
        assert {struct.unpack("36x4s", one.content[:40]) for one in sounds} == {(b"data",)}
        return [(one.headers, one.text) for one in states], [
            (one.headers, one.content[:44]) for one in sounds
        ]

    assert received() == received()
    first, second = experiment.listeners()
    assert first.items != second.items


def test_the_sound_is_that_of_the_item_that_is_scored(served):
    client, experiment, sounds = served
    _, received = visit(client)
    (listener,) = experiment.listeners()
    for item, response in zip(listener.items, received, strict=True):
        samples, rate = soundfile.read(io.BytesIO(response.content), dtype="int16")
        first, *second = (sounds[at] for at in item.stimuli)
        assert rate == RATE
        assert np.array_equal(samples, np.r_[first, np.zeros(RATE), *second] if second else first)


@pytest.mark.parametrize(
    "path",
    ["/answers.sqlite", "/manifest.csv", "/app.py", "/docs", "/openapi.json", "/listeners/x"],
)
def test_nothing_else_is_served(served, path):
    assert served[0].get(path).status_code == 404


def test_bad_requests_change_nothing(served):
    client, experiment, _ = served
    own, profile = join(client), PROFILE.model_dump()
    odd = b'{"first_language": "\\ud800", "age": NaN}'
    responses = [
        client.get(f"{own}/sounds/1"),
        client.put(f"{own}/answers/1", json={"answer": "Yes"}),
        client.put(f"{own}/answers/0", json={"answer": "Irish"}),
        client.post("/listeners", json=profile | {"age": -1}),
        client.post("/listeners", content=odd, headers={"content-type": "application/json"}),
        client.post("/listeners", json=profile | {"first_language": "x" * 5000}),
        client.post("/listeners", content=PROFILE.model_dump_json()),
        client.post("/listeners?token=short", json=profile),
    ]
    assert [one.status_code for one in responses] == [404, 422, 422, 422, 422, 413, 415, 422]
    assert [one.answers for one in experiment.listeners()] == [[]]
