"""Time and memory of `verify` and `identify` with 50 and with 50,000 speakers, in SQLite.

    python benchmarks/store_scale.py WORK [--speakers N]

WORK keeps the panel's audio and the stores, which take 1.3 GB and are built only once. They hold
the panel's 40 readers and copies of ten others. The exit status is 1 if a target is missed.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import Text, insert, select
from store_decisions import panel_talkers
from tables import publish

from voxfuse import Store, System
from voxfuse.store.db import tables

FEW = 50
MANY = 50_000
COPIED = 10


def copy_latest(connection, count):
    """Copy the `count` speakers who were enrolled last, each of whom has one recording."""
    for table, *ids in (
        (tables.speakers, "id"),
        (tables.references, "id", "speaker"),
        (tables.matcher_references, "reference"),
        (tables.vectors, "speaker"),
    ):
        key = table.c[ids[0]]
        last = connection.scalar(select(key).order_by(key.desc()))
        changed = {name: table.c[name] + count for name in ids}
        changed["name"] = "copy " + (key + count).cast(Text)
        rows = select(*(changed.get(column.name, column) for column in table.c))
        connection.execute(
            insert(table).from_select(table.c.keys(), rows.where(key > last - count))
        )


def built_store(work, speakers):
    """Return the path of a store with this many speakers, and some (name, file) probes."""
    system = System.load("default")
    path = work / f"store-{system.fingerprints.calibration}-{speakers}.db"
    readers = panel_talkers(system, "eval", work, streams=0)
    with Store(path, system=system) as store:
        if store.count() < FEW:
            for number, reader in enumerate(readers):
                store.enroll(str(number), reader.known, force=True)
            for number, other in enumerate(panel_talkers(system, "accented", work, 0)[:COPIED]):
                store.enroll(f"copied {number}", other.known[0], force=True)
        while (count := store.count()) < speakers:
            with store.database.writing() as connection:
                copy_latest(connection, min(count - FEW + COPIED, speakers - count, 2000))
    probes = [(str(at), each.name) for at, reader in enumerate(readers) for each in reader.phrases]
    return path, probes[::20]


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def measure(path, probes):
    """Return the median processor seconds of each operation, and the peak megabytes."""
    with Store(path) as store:
        verify = partial(store.verify, remember=False)
        verify(*probes[0])
        seconds = {"the first `identify`": cpu_seconds(store.identify, probes[0][1])}
        times = [
            (cpu_seconds(verify, name, file), cpu_seconds(store.identify, file))
            for name, file in probes
        ]
        seconds["`verify`"], seconds["`identify`"] = np.median(times, axis=0)
        enrol = partial(store.enroll, force=True)
        seconds["`enroll`"] = cpu_seconds(enrol, "visitor", probes[1][1])
        seconds["`remove`"] = cpu_seconds(store.remove, "visitor")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--speakers", type=int, default=MANY)
    options = parser.parse_args()
    sizes, spawn = (FEW, options.speakers), multiprocessing.get_context("spawn")
    # Each task has a fresh process, so that building does not count towards the peak memory.
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        paths, probes = zip(*pool.map(built_store, [options.work] * 2, sizes), strict=True)
        seconds, peaks = zip(*pool.map(measure, paths, probes), strict=True)
    few, many = seconds
    rows = [[f"{name}, ms", *(f"{1000 * own[name]:,.0f}" for own in seconds)] for name in few]
    rows.append(["peak memory, MB", *(f"{peak:,.0f}" for peak in peaks)])
    rows.append(["file, MB", *(f"{path.stat().st_size / 1e6:,.0f}" for path in paths)])
    header = ["Speakers", *(f"{size:,}" for size in sizes)]
    publish("store-scale", header, rows, standard=options.speakers == MANY)
    verifies = many["`verify`"] <= 1.5 * few["`verify`"]
    return not (verifies and many["`identify`"] <= 2 * many["`verify`"] and peaks[1] < 2000)


if __name__ == "__main__":
    sys.exit(main())
