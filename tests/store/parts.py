"""Small systems and short clips, which keep the store's tests quick."""

import multiprocessing
import os
import signal
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import Engine, event, func, select

from tests.faces.photos import write_faces
from tests.signals import EXAMPLES, RATE, speech
from voxfuse import System
from voxfuse.fusion.coverage import Coverage
from voxfuse.store.db import records, vectors
from voxfuse.store.db.tables import begin_change
from voxfuse.system.scorer import Scorer
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.training.faces import add_faces

FORK = multiprocessing.get_context("fork")


@cache
def reduced(cue, highest=2.64):
    """One cue of the default system. Another `highest` bound makes it a recalibration."""
    full = System.load("default")
    cohorts = [cue] if cue in full.recipe.cohorts else []
    kept = cue, "style"
    recipe = full.recipe.model_copy(
        update={
            "name": cue,
            "search": None,
            "matchers": {name: full.recipe.matchers[name] for name in kept},
            "cues": {cue: full.recipe.cues[cue]},
            "cohorts": {name: full.recipe.cohorts[name] for name in cohorts},
        }
    )
    scorer = Scorer(
        {name: full.scorer.matchers[name] for name in kept},
        {name: full.scorer.cohorts[name] for name in cohorts},
    )
    fusion = replace(
        full.fusion,
        cues=recipe.cues,
        weighted=(cue,),
        fused=full.fusion.alone[cue],
        alone={cue: full.fusion.alone[cue]},
        bounds=(full.fusion.bounds[0], highest),
        coverage=Coverage(ranges={"noise": full.fusion.coverage.ranges["noise"]}),
    )
    return full.changed(recipe=recipe, scorer=scorer, fusion=fusion)


@cache
def with_faces(cue="spectrum"):
    with TemporaryDirectory() as folder:
        return add_faces(write_faces(Path(folder), range(12), shots=3), system=reduced(cue))


def path(name):
    return str(EXAMPLES / f"{name}.flac")


def clip(name, start=0, end=3):
    return speech(name)[round(start * RATE) : round(end * RATE)], RATE


def manifest(folder, *rows, header="path,speaker"):
    (file := folder / "list.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return file


def row_count(store, table):
    with store.database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def add_crowd(store, names):
    """Enrol made-up people: one real voiceprint, with its values shuffled for each."""
    system, random, voiceprints = store.system, np.random.default_rng(0), []
    real = system.extract(clip("cori-1"))
    with store.database.writing() as connection:
        state = begin_change(connection)
        for name in names:
            flat = real.voiceprint.to_arrays()
            flat |= {key: random.permutation(one) for key, one in flat.items() if "/" in key}
            own = replace(real, voiceprint=Voiceprint.from_arrays(flat))
            person = records.add_person(connection, name)
            records.add_consent(connection, person, [f"form of {name}"])
            records.add_reference(connection, system, state.current, person, own, "")
            vectors.add(connection, state.revision, system, state.current, [person.id])
            voiceprints.append(own.voiceprint)
    return voiceprints


def stored_bytes(store):
    """Every byte of the SQLite files, or of the database's own files in PostgreSQL."""
    if file := store.database.location.path:
        return b"".join(one.read_bytes() for one in Path(file).parent.iterdir())
    with store.database.writing() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        return b"".join(
            connection.exec_driver_sql(
                "SELECT coalesce(pg_read_binary_file(folder || name, 0, 100000000, true), '') FROM "
                "(SELECT 'base/' || oid || '/' AS folder FROM pg_database "
                "WHERE datname = current_database()) AS own, pg_ls_dir(folder) AS name"
            ).scalars()
        )


def killed_at_every_step(work, stride=1):
    """Run `work` in a child that dies before its first SQL statement or commit, then before its
    second, and so on. Yield after each death, and end when it gets through."""

    def child(steps):
        def step(*_):
            if next(steps) == 0:
                os.kill(os.getpid(), signal.SIGKILL)

        for moment in ("before_cursor_execute", "commit"):
            event.listen(Engine, moment, step)
        work()

    for allowed in count(0, stride):
        process = FORK.Process(target=child, args=[count(allowed, -1)])
        process.start()
        process.join()
        if process.exitcode == 0:
            assert allowed > 10
            return
        assert process.exitcode == -signal.SIGKILL
        yield
