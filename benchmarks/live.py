"""Live labels against `diarize`, a watch-list, and the speed and memory of streams.

    python benchmarks/live.py WORK [PART...] [--system SYSTEM]

WORK is as for `panel.py`. The parts are labels, chunks, watch_list, speed, websocket and memory;
by default all. The figures of `default` are written into docs/diarization.md. The exit status is 1
if a target is missed.
"""

import argparse
import asyncio
import io
import json
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import panel_effects as effects
import soundfile
import soxr
from diarization import NAMES, conversations
from panel_corpora import RATE, utterances_of
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from service import cpu_seconds, service
from speed import on_one_core
from tables import publish, published
from websockets.asyncio.client import connect

import voxfuse
from voxfuse.server.keys import create_key
from voxfuse.server.policy import Scope

LAG_S = 1.0
"""A moment gets the label that holds so much later."""
TIMED_TURN_S = 2.0
"""The delay is measured in the turns that last at least so long."""
CHUNK_S = 0.02
CALL_S = 20
ENROLLED_FILES = 3
MOST_DELAY_S, MOST_DER_POINTS, LEAST_STREAMS, MOST_GROWTH_MB = 2, 8, 30, 20
CALLS = LEAST_STREAMS


def record(options, *rows):
    is_standard = options.system_name == "default"
    header, old = published("live-figures")
    figures = dict(old if is_standard else ()) | dict(rows)
    publish("live-figures", header, figures.items(), standard=is_standard)


def events_of(stream, samples, size):
    chunks = (samples[at : at + size] for at in range(0, len(samples), size))
    return [event for chunk in chunks for event in stream.add(chunk)] + stream.finish()


def labelled(events, speech, lag_s):
    """Give the stretches of `speech` the labels that hold `lag_s` later."""
    times, found = [0, *(event.time - lag_s for event in events[1:]), 1e9], Annotation()
    for event, start, end in zip(events, times, times[1:], strict=False):
        found[Segment(start, end)] = event.voice
    return found.crop(speech)


def delays(events, truth, people):
    """Yield the time from a change of speaker to their label; infinite if the turn ends first."""
    turns = []
    for segment, _, who in truth.itertracks(yield_label=True):
        if turns and turns[-1][2] == who:
            turns[-1][1] = segment.end
        else:
            turns.append([segment.start, segment.end, who])
    for start, end, who in turns:
        held = [event for event in events if event.time <= start][-1:]
        held += [event for event in events if start < event.time <= end]
        if end - start >= TIMED_TURN_S:
            own = (max(event.time - start, 0) for event in held if people.get(event.voice) == who)
            yield min(own, default=np.inf)


def labels(options):
    """Both are scored on the speech that `diarize` finds, since events do not mark the pauses."""
    rows, is_met = [], True
    for corpus, title in NAMES.items():
        whole, late, at_once = (DiarizationErrorRate(collar=0.5) for _ in range(3))
        alone = [DiarizationErrorRate(collar=0.5, skip_overlap=True) for _ in range(2)]
        waits = []
        for path in conversations(options.work, corpus):
            (truth,) = load_rttm(path.with_suffix(".rttm")).values()
            found, turns = voxfuse.diarize(path, system=options.system, jobs=1), Annotation()
            for turn in found.turns:
                turns[Segment(turn.start, turn.end), turn.speaker] = turn.speaker
            samples, rate = soundfile.read(path, soundfile.info(path).frames)
            events = events_of(voxfuse.stream(rate, system=options.system), samples, rate)
            speech, scored = turns.get_timeline().support(), Timeline([Segment(0, found.seconds)])
            whole(truth, turns, uem=scored)
            late(truth, live := labelled(events, speech, LAG_S), uem=scored)
            at_once(truth, labelled(events, speech, 0), uem=scored)
            for metric, hypothesis in zip(alone, (turns, live), strict=True):
                metric(truth, hypothesis, uem=scored)
            waits += delays(events, truth, late.optimal_mapping(truth, live))
        rates = [100 * abs(metric) for metric in (whole, late, at_once)]
        print(f"{title}, without overlap:", *(f"{100 * abs(one):.1f}" for one in alone))
        in_time = f"{sum(wait <= MOST_DELAY_S for wait in waits)} of {len(waits)}"
        rows.append([title, *(f"{one:.1f}" for one in rates), f"{np.median(waits):.1f}", in_time])
        is_met &= rates[1] - rates[0] <= MOST_DER_POINTS and np.median(waits) <= MOST_DELAY_S
    header, _ = published("live-labels")
    publish("live-labels", header, rows, standard=options.system_name == "default")
    return is_met


def readers():
    """Return each reader's files to enrol, and a call from other sessions where there are any."""
    files = defaultdict(list)
    for utterance in utterances_of("eval"):
        files[utterance.speaker].append(utterance)
    found = {}
    for name, own in files.items():
        enrolled, rest = own[:ENROLLED_FILES], own[ENROLLED_FILES:]
        sessions = {one.session for one in enrolled}
        rest = [one for one in rest if one.session not in sessions] or rest
        call = np.concatenate([one.samples() for one in rest[:8]])[: CALL_S * RATE]
        found[name] = [(one.samples(), RATE) for one in enrolled], call
    return found


def filled(store, people, names):
    for name in names:
        store.enroll(name, people[name][0], force=True)
    return store


def watch_list(options):
    """Each half of the readers is the list once, and all of them call, clean and by telephone."""
    people, counts, waits = readers(), defaultdict(lambda: np.zeros(5, int)), defaultdict(list)
    for half in range(2):
        listed = sorted(people)[half::2]
        store = voxfuse.Store(options.folder / f"{half}.db", system=options.system)
        with filled(store, people, listed):
            for name, (_, call) in people.items():
                line = effects.telephone(call, line=name, call=name), effects.LINE_RATE
                for title, (samples, rate) in {"clean": (call, RATE), "by telephone": line}.items():
                    named = [e for e in events_of(store.stream(rate), samples, rate) if e.speaker]
                    times = [event.time for event in named if event.speaker == name]
                    is_wrong, is_listed = len(named) > len(times), name in listed
                    whole = store.identify(store.system.extractor.extract((samples, rate)))
                    counts[title] += [
                        *(is_listed, bool(times), whole.speaker == name),
                        *(is_wrong, whole.speaker not in (None, name)),
                    ]
                    waits[title] += times[:1]
    for title, (listed, right, whole_right, wrong, whole_wrong) in counts.items():
        print(f"identify, {title}: {whole_right} rightly named, {whole_wrong} wrongly")
        found = (
            f"{right} of {listed}, after {np.median(waits[title]):.1f} s; {wrong} of {2 * listed}"
        )
        record(options, (f"Watch-list, {title}: listed callers named; calls misnamed", found))
    return True


def streams_of(options):
    """Yield a title, a function that opens such a stream at a rate, and 16 kHz audio for it."""
    people = readers()
    store = voxfuse.Store(options.folder / "all.db", system=options.system)
    with store if store.count() else filled(store, people, people):
        talk = soundfile.read(conversations(options.work, "eval")[3], dtype="float32")[0]
        yield "labels", lambda rate: voxfuse.stream(rate, system=options.system), talk
        yield "names", store.stream, talk
        name = max(people)
        own = [one.samples() for one in utterances_of("eval") if one.speaker == name]
        call = np.concatenate(own[ENROLLED_FILES:])[: 60 * RATE]
        yield "a claim", lambda rate: store.stream(rate, name, remember=False), call


def chunks(options):
    is_same = True
    for title, opened, samples in streams_of(options):
        part = samples[: 40 * RATE]
        first, *others = (events_of(opened(RATE), part, size) for size in (37, 320, len(part)))
        print(f"{title}: {len(first)} events, the same in all: {others == [first] * 2}")
        is_same &= bool(first) and others == [first] * 2
    return is_same


def speed(options):
    """Seconds of speech in a second of processor time, in chunks of 20 ms, after a first run."""
    counts = {}
    for title, opened, samples in streams_of(options):
        events_of(opened(RATE), samples[: 10 * RATE], RATE)
        start = time.process_time()
        events_of(opened(RATE), samples, round(CHUNK_S * RATE))
        counts[title] = len(samples) / RATE / (time.process_time() - start)
    return record_streams(options, "in the library", counts)


def record_streams(options, where, counts):
    shown = ", ".join(f"{count:.0f}" for count in counts.values())
    record(options, (f"Streams on one core, {where}: {', '.join(counts)}", shown))
    return min(counts.values()) >= LEAST_STREAMS


async def _calls(address, headers, fields, samples):
    """Send the audio as telephone lines would, each from another moment on."""
    line = io.BytesIO()
    soundfile.write(line, soxr.resample(samples, RATE, 8000), 8000, "ULAW", format="RAW")
    data, size = line.getvalue(), round(CHUNK_S * 8000)

    async def call(start):
        async with connect(address, additional_headers=headers, proxy=None) as socket:
            await socket.send(json.dumps(fields | {"encoding": "mulaw"}))
            for number, at in enumerate(range(0, len(data), size)):
                await asyncio.sleep(start + number * CHUNK_S - time.monotonic())
                await socket.send(data[at : at + size])
            await socket.send("end")
            assert all(["kind" in json.loads(message) async for message in socket])

    await asyncio.gather(*(call(time.monotonic() + number / CALLS) for number in range(CALLS)))


def websocket(options):
    """As `speed`, but the time is all that a server on one core spends on calls at once."""
    counts, audio = {}, {title: samples for title, _, samples in streams_of(options)}
    with voxfuse.Store(options.folder / "all.db") as store:
        labelling = create_key(store.database, "labels", [Scope.DIARIZE], actor="benchmark")
    with ExitStack() as running:
        with on_one_core():
            http, _, pid = running.enter_context(service(options.folder / "all.db"))
        address, admin = f"ws{str(http.base_url)[4:]}v1/stream", http.headers["authorization"]
        for title, key, fields in (
            ("labels", f"Bearer {labelling}", {}),
            ("names", admin, {}),
            ("a claim", admin, {"claim": max(one.speaker for one in utterances_of("eval"))}),
        ):
            said, headers = audio[title][: CALL_S * 2 * RATE], {"authorization": key}
            asyncio.run(_calls(address, headers, fields, audio["names"][-4 * RATE :]))
            start, due = cpu_seconds(pid), time.monotonic() + 1 + len(said) / RATE
            asyncio.run(_calls(address, headers, fields, said))
            print(f"{title}: the last call ended {time.monotonic() - due:.1f} s after its audio")
            counts[title] = CALLS * len(said) / RATE / (cpu_seconds(pid) - start)
    return record_streams(options, "through the WebSocket", counts)


def _resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def _growth(location, paths, claim):
    """Return the most resident memory in an hour less that in its first minute, and the speed."""
    with voxfuse.Store(location) as store:
        stream, peaks = store.stream(RATE, claim), [0, 0]
        seconds = (chunk for path in cycle(paths) for chunk in soundfile.blocks(path, RATE))
        while stream.time < 3600:
            stream.add(next(seconds))
            peaks[stream.time > 60] = max(peaks[stream.time > 60], _resident_mb())
    return peaks[1] - peaks[0], stream.time / time.process_time()


def memory(options):
    """The wideband conversations over and over, in a new process for each kind of stream."""
    paths = [p for p in conversations(options.work, "eval") if soundfile.info(p).samplerate == RATE]
    list(streams_of(options))
    growths = []
    for claim in (None, max(one.speaker for one in utterances_of("eval"))):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            growth, pace = process.submit(_growth, options.folder / "all.db", paths, claim).result()
        print(f"claim {claim}: {growth:.1f} MB more, at {pace:.0f} times real time")
        growths.append(growth)
    shown = ", ".join(f"{one:.0f}" for one in growths)
    record(options, ("An hour's memory over a minute's, MB: names, a claim", shown))
    return max(growths) <= MOST_GROWTH_MB


PARTS = {part.__name__: part for part in (labels, chunks, watch_list, speed, websocket, memory)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part")
    parser.add_argument("--system", dest="system_name", default="default")
    options = parser.parse_args()
    options.system = voxfuse.System.load(options.system_name)
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        missed = [part for part in options.parts or PARTS if not PARTS[part](options)]
    return f"Targets were missed in: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
