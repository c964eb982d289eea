import os
import uuid

import pytest
from sqlalchemy import make_url

from tests.store.parts import reduced
from voxfuse import Store


@pytest.fixture
def postgres():
    """The URL of a new, empty database."""
    server = os.environ.get("VOXFUSE_TEST_POSTGRES")
    if not server:
        pytest.skip("set VOXFUSE_TEST_POSTGRES to the URL of a PostgreSQL superuser")
    import psycopg

    name = f"voxfuse_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    yield make_url(server).set(database=name).render_as_string(hide_password=False)
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return str(tmp_path / "my store" / "é?%.db")


@pytest.fixture
def store(location):
    with Store(location, system=reduced("spectrum")) as opened:
        yield opened
