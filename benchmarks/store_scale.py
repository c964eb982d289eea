"""Time, memory and accuracy of `verify` and `identify` in a store of 50,000 speakers.

    OMP_NUM_THREADS=1 python benchmarks/store_scale.py WORK.db [--speakers N] [--recall]

The store holds the 40 speakers of speech/eval among made-up ones. It takes 1.3 GB, and is built
only once. `verify` is also timed with 50 speakers. Times are CPU seconds. The exit status is 1 if a
target is missed.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from store_decisions import SPEECH, enrol, share, split

from voxfuse import Store
from voxfuse.io.corpus import read_corpus
from voxfuse.matchers.base import Pairs
from voxfuse.store import records
from voxfuse.store.identify import SHORTLIST_SIZE, add_vectors
from voxfuse.store.tables import begin_change, read_state

BATCH = 1000


class MadeUpVoices:
    """Embeddings and spectra from a Gaussian with the mean and covariance of speech/train's voices.

    The rest of each voiceprint is that of a random real speaker.
    """

    def __init__(self, system):
        files = {entry.speaker: entry.source for entry in read_corpus(SPEECH / "train")}
        self.real = [system.extractor.extract(file) for file in files.values()]
        self.spectrum = system.scorer.matchers["spectrum"]
        rows = np.array([self._row(one.voiceprint.arrays) for one in self.real], np.float32)
        self.mean = rows.mean(axis=0)
        self.spread = (rows - self.mean) / (len(rows) - 1) ** 0.5

    def draw(self, count, random):
        weights = random.standard_normal((count, len(self.real)), np.float32)
        for row in self.mean + weights @ self.spread:
            donor = self.real[random.integers(len(self.real))]
            arrays = dict(donor.voiceprint.arrays)
            embedding, shifts = np.split(row, [len(arrays["neural"]["embedding"])])
            centre, weight = self._scale(arrays)
            sums = (centre + weight * shifts.reshape(centre.shape)).astype(np.float32)
            arrays["neural"] = {"embedding": embedding}
            arrays["spectrum"] = arrays["spectrum"] | {"sums": sums}
            yield replace(donor, voiceprint=replace(donor.voiceprint, arrays=arrays))

    def _scale(self, arrays):
        counts = arrays["spectrum"]["counts"][:, None]
        return counts * self.spectrum.extractor_params[
            "means"
        ], counts + self.spectrum.settings.relevance

    def _row(self, arrays):
        centre, weight = self._scale(arrays)
        shifts = (arrays["spectrum"]["sums"] - centre) / weight
        return np.append(arrays["neural"]["embedding"], shifts)


def build_store(location, speakers):
    """Fill a store up to this many speakers: those of speech/eval, then `made-up N`."""
    with Store(location, system="default") as store:
        if not store.count():
            enrol(store, split("eval")[0])
        system, first = store.system, store.count()
        voices = MadeUpVoices(system) if first < speakers else None
        for start in range(first, speakers, BATCH):
            extracted = list(
                voices.draw(min(BATCH, speakers - start), np.random.default_rng(start))
            )
            with store.database.writing() as connection:
                state, people = begin_change(connection), []
                for number, one in enumerate(extracted, start):
                    people.append(records.add_person(connection, f"made-up {number}"))
                    records.add_reference(connection, system, state.current, people[-1], one, "")
                add_vectors(connection, state.revision, system, state.current, people)


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def measure_costs(location):
    """Return the highest ratio of identify's time to verify's, and the peak gigabytes."""
    probes, ratios = split("eval")[1][::10], []
    with Store(location) as store:
        verify_only = partial(store.verify, remember=False)
        verify_only(*probes[0])
        print(f"{store.count():,} speakers")
        print(
            f"the first identify loads the index: {cpu_seconds(store.identify, probes[0][1]):.2f} s"
        )
        for label, part in {"whole sentences": "", "their first 3 s": "@0-3"}.items():
            times = [
                (cpu_seconds(verify_only, name, file), cpu_seconds(store.identify, file))
                for name, file in ((name, f"{source.path}{part}") for name, source in probes)
            ]
            verify, identify = map(statistics.median, zip(*times, strict=True))
            ratios.append(identify / verify)
            print(f"{label}: verify {verify:.3f} s, identify {identify:.3f} s, {ratios[-1]:.2f}x")
        print(f"enroll: {cpu_seconds(store.enroll, 'visitor', probes[1][1]):.2f} s")
        print(f"remove: {cpu_seconds(store.remove, 'visitor'):.2f} s")
        print(f"the next identify: {cpu_seconds(store.identify, probes[0][1]):.2f} s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"peak memory: {gigabytes:.2f} GB", flush=True)
    return max(ratios), gigabytes


def verify_cost_ratio(location, small):
    """Return how many times longer `verify` takes than in the small store, at worst."""
    probes, ratios = split("eval")[1][::10], []

    def opened_anew(where, *trial):
        with Store(where, system="default") as store:
            store.verify(*trial, remember=False)

    with Store(location) as many, Store(small) as few:
        ways = {
            "an open store": [partial(store.verify, remember=False) for store in (many, few)],
            "opening it first": [partial(opened_anew, where) for where in (location, small)],
        }
        for label, calls in ways.items():
            times = [[cpu_seconds(call, *trial) for call in calls] for trial in probes]
            large, little = np.median(times, axis=0)
            ratios.append(large / little)
            print(f"verify, {label}: {large:.3f} s against {little:.3f} s, {ratios[-1]:.2f}x")
    return max(ratios)


def measure_named(store, probes, strangers):
    found = [(speaker, store.identify(file)) for speaker, file in probes]
    share("named rightly", (one.speaker == speaker for speaker, one in found))
    share("named wrongly", (one.speaker not in (speaker, None) for speaker, one in found))
    share("right in a closed set", (one.candidates[0].speaker == speaker for speaker, one in found))
    share("strangers named", (store.identify(one).speaker is not None for one in strangers))


def measure_recall(store, probes):
    """Score everybody in full, and see whom the shortlist would have lost."""
    system, names, full, short = store.system, [], [], []
    extracted = [system.extractor.extract(file).voiceprint for _, file in probes]
    ids = [one.id for one in store.speakers()]
    for start in range(0, len(ids), BATCH):
        with store.database.reading() as connection:
            people = records.people_by_id(connection, ids[start : start + BATCH])
            stored = records.load_references(connection, read_state(connection).current, people)
        models = [records.pooled(system, own) for own in stored]
        trial_results = system.score(models, extracted, Pairs.all(len(models), len(extracted)))
        full.append(trial_results.unbounded_log10_lr.reshape(-1, len(extracted)))
        short.append(system.search_vectors(models) @ system.search_vectors(extracted).T)
        names += [person.name for person in people]
    best, cosines = np.vstack(full).argmax(axis=0), np.vstack(short)
    listed = (cosines > cosines[best, np.arange(len(extracted))]).sum(axis=0) < SHORTLIST_SIZE
    right = np.array(names)[best] == [speaker for speaker, _ in probes]
    share("right in a closed set, scoring everybody", right)
    share("of those, in the shortlist", listed[right])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", help="a SQLite file or a PostgreSQL URL")
    parser.add_argument("--speakers", type=int, default=50_000)
    parser.add_argument("--recall", action="store_true", help="also measure errors and recall")
    options = parser.parse_args()
    # A fresh process for each, so that building does not count towards the peak memory.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        pool.submit(build_store, options.store, options.speakers).result()
        ratio, gigabytes = pool.submit(measure_costs, options.store).result()
    with tempfile.TemporaryDirectory() as folder:
        build_store(f"{folder}/small.db", 50)
        growth = verify_cost_ratio(options.store, f"{folder}/small.db")
    if options.recall:
        with Store(options.store) as store:
            probes, strangers = split("eval")[1], read_corpus(SPEECH / "accented")[::3]
            measure_named(store, probes, [entry.source for entry in strangers])
            measure_recall(store, probes)
    sys.exit(ratio > 2 or growth > 1.5 or gigabytes >= 2)
