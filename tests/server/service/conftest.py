import pytest

from tests.server.service.calls import client
from tests.store.conftest import location, postgres  # noqa: F401
from tests.store.parts import clip, reduced
from voxfuse import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store" / "a.db", system=reduced("spectrum")) as opened:
        opened.enroll("john", clip("john-1", 0, 6))
        yield opened


@pytest.fixture
def admin(store):
    return client(store, "admin", threshold=0)
