"""How often `identify` names strangers and finds enrolled speakers, with the default system.

    OMP_NUM_THREADS=1 python benchmarks/store_decisions.py

The exit status is 1 if over 2% of speech/accented is named with speech/eval enrolled.
"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from voxfuse import Store
from voxfuse.io.corpus import read_corpus
from voxfuse.store.errors import OddRecordingError

SPEECH = Path(os.environ.get("VOXFUSE_SHARED", "../shared")) / "data/speech"
ENROLLED_FILES, PROBES_PER_SESSION = 3, 4


def split(corpus):
    """Enrol three files of a speaker's first session, and probe with the other sessions.

    Without sessions, probe with the other files. Returns files by speaker, and (speaker, file).
    """
    sessions = defaultdict(lambda: defaultdict(list))
    for entry in read_corpus(SPEECH / corpus):
        sessions[entry.speaker][entry.session].append(entry.source)
    known, probes = {}, []
    for speaker, own in sessions.items():
        first, *others = own.values()
        known[speaker] = first[:ENROLLED_FILES]
        later = [file for session in others for file in session[:PROBES_PER_SESSION]]
        probes += [(speaker, file) for file in (first[ENROLLED_FILES:] if "" in own else later)]
    return known, probes


def enrol(store, known):
    refused = 0
    for speaker, files in known.items():
        try:
            store.enroll(speaker, files)
        except OddRecordingError:
            refused += 1
            store.enroll(speaker, files, force=True)
    print(f"{len(known)} speakers enrolled; {refused} needed force")


def share(label, flags):
    flags = list(flags)
    print(f"  {label}: {sum(flags)} of {len(flags)}, {sum(flags) / len(flags):.1%}", flush=True)
    return sum(flags) / len(flags)


def measure(store, probes, strangers):
    """Return the share of strangers who are named."""
    found = [(speaker, store.identify(file)) for speaker, file in probes]
    share("named rightly", (one.speaker == speaker for speaker, one in found))
    share("named wrongly", (one.speaker not in (speaker, None) for speaker, one in found))
    share("right in a closed set", (one.candidates[0].speaker == speaker for speaker, one in found))
    share("taken for a replay", (one.same_audio for _, one in found))
    return share("strangers named", (store.identify(one).speaker is not None for one in strangers))


if __name__ == "__main__":
    accented = read_corpus(SPEECH / "accented")
    with tempfile.TemporaryDirectory() as folder:
        with Store(Path(folder) / "eval.db", system="default") as store:
            known, probes = split("eval")
            enrol(store, known)
            named = measure(store, probes, [entry.source for entry in accented])
        with Store(Path(folder) / "accented.db", system="default") as store:
            known, probes = split("accented")
            known = dict(list(known.items())[::2])
            enrol(store, known)
            strangers = [entry.source for entry in accented if entry.speaker not in known]
            measure(store, [probe for probe in probes if probe[0] in known], strangers)
    sys.exit(named > 0.02)
