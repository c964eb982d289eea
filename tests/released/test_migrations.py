"""What holds for the store of every release."""

from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.exc import DBAPIError

from voxfuse import Store
from voxfuse.store.db import tables
from voxfuse.store.db.database import VERSION_TABLE, Database, Location


@pytest.fixture(params=["first_release", "second_release"])
def release(request):
    return request.getfixturevalue(request.param)


def test_a_speaker_who_is_removed_is_not_enrolled_again_from_a_corpus(released_store):
    Path("list.csv").write_text("path,speaker\nexamples/linda-1.flac@one-voice,Lindá\n", "utf-8")
    with Store(released_store[1]) as store:
        store.remove("Lindá")
        assert store.enroll_corpus("list.csv", jobs=1).skipped == ("Lindá",)


def test_the_migrations_make_the_schema_of_a_new_store(released_store):
    with Store(released_store[1]) as store, store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_a_migration_is_announced_and_stops_the_releases_writers(released_store, caplog):
    """Both releases begin every change to a speaker with the statement that is tried here."""
    location, change = released_store[1], "UPDATE voxfuse_state SET revision = revision + 1"
    with closing(Database(Location.parse(location))) as old, old._engine.connect() as connection:
        connection.exec_driver_sql(change)
        for _ in range(2):
            Store(location).close()
        with pytest.raises(DBAPIError, match="voxfuse_state"):
            connection.exec_driver_sql(change)
    assert caplog.text.count("migrating the store") == 1
