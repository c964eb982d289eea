"""Opening the files of a release, and comparing today's results with the release's."""

import csv
import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

SECOND_SYSTEMS = ("trained", "with-faces", "calibrated", "two-networks", "installed")
TOLERANCE = 0.002
"""Processors round differently. On one machine the results agree far more closely."""


def restored_store(request, *systems):
    """Return where the store is, in the kind of database that `request.param` names.

    The files of its `systems` are put back, where the copy leaves them out.
    """
    files = []
    for system in map(Path, systems):
        label = json.loads((system / "system.json").read_bytes())["fingerprints"]["calibration"]
        files += [(label, file.name, file.read_bytes()) for file in system.iterdir()]
    if request.param == "sqlite":
        Path("store.db").write_bytes(gzip.decompress(Path("store.db.gz").read_bytes()))
        with closing(sqlite3.connect("store.db")) as database, database:
            database.executemany("INSERT OR IGNORE INTO voxfuse_system_files VALUES (?,?,?)", files)
        return "store.db"
    url = request.getfixturevalue("postgres")
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(gzip.decompress(Path("store.sql.gz").read_bytes()))
        for row in files:
            connection.execute("INSERT INTO public.voxfuse_system_files VALUES (%s,%s,%s)", row)
    return url


def expected(name):
    return json.loads(Path(f"expected/{name}.json").read_bytes())


def assert_same(found, wanted, where):
    """Results may have gained fields, but none may be lost or changed."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            assert key in found, f"{where}: {key} is missing"
            assert_same(found[key], value, f"{where}: {key}")
    elif isinstance(wanted, list):
        assert len(found) == len(wanted), where
        for index, pair in enumerate(zip(found, wanted, strict=True)):
            assert_same(*pair, f"{where}: {index}")
    elif isinstance(wanted, float):
        assert found == pytest.approx(wanted, abs=TOLERANCE), where
    else:
        assert found == wanted, where


def rows(path, *, without=()):
    def value(cell):
        try:
            return float(cell)
        except ValueError:
            return cell

    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return [
            {name: value(cell) for name, cell in row.items() if not name.endswith(without)}
            for row in csv.DictReader(file)
        ]
