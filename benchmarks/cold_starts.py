"""Check that no new process crashes or disagrees when its first four comparisons come at once.

    python benchmarks/cold_starts.py [--starts N] [--serves N] [--uncached N]

It starts Python with four threads that compare, and `voxfuse serve` on loopback with four first
requests. Of each kind, `--uncached` starts have an empty kernel cache. The exit status is 1 if any
start crashes, hangs or gives another ratio than a comparison alone.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

FILES = [Path(__file__).parents[1] / f"examples/john-{number}.flac" for number in (1, 2)]
THREADS = 4
TIMEOUT_S = 600
PYTHON = [sys.executable, "-X", "faulthandler"]


def together(job):
    barrier = threading.Barrier(THREADS)

    def after_barrier(_):
        barrier.wait()
        return job()

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(after_barrier, range(THREADS)))


def log10_lr():
    import voxfuse

    return voxfuse.compare(*FILES, system="default").log10_lr


def compare_in_threads(environment=None):
    """Return the ratio that each thread of a new process finds."""
    command = [*PYTHON, __file__, "--child"]
    return json.loads(subprocess.check_output(command, env=environment, timeout=TIMEOUT_S))


def compare_in_service(environment=None):
    """Return the ratios in a new service's first answers. It must then still be running."""
    import httpx

    files = dict(zip(["known", "questioned"], map(Path.read_bytes, FILES), strict=True))
    with TemporaryDirectory() as folder:
        command = [*PYTHON, "-m", "voxfuse", "serve", f"--store={folder}/speakers.db", "--json"]
        command += ["--system=default", "--port=0", f"--jobs={THREADS}", "--first-key"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as service:
            try:
                started = json.loads(service.stdout.readline())
                headers = {"authorization": f"Bearer {started['key']}"}
                with httpx.Client(
                    base_url=started["url"], headers=headers, timeout=TIMEOUT_S, trust_env=False
                ) as http:
                    answers = together(lambda: http.post("v1/compare", files=files))
                    http.get("health").raise_for_status()
            finally:
                service.terminate()
    return [answer.raise_for_status().json()["log10_lr"] for answer in answers]


def failures(start, count, uncached, expected):
    failed = 0
    for number in range(count):
        with TemporaryDirectory() as empty:
            cache = {"NUMBA_CACHE_DIR": empty} if number < uncached else {}
            try:
                found = start(os.environ | cache)
            except Exception as error:
                found = repr(error)
        if found != [expected] * THREADS:
            failed += 1
            print(f"{start.__name__}, start {number + 1}: {found}", flush=True)
    print(f"{start.__name__}: {failed} of {count} starts failed", flush=True)
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--starts", type=int, default=200)
    parser.add_argument("--serves", type=int, default=20)
    parser.add_argument("--uncached", type=int, default=3)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return print(json.dumps(together(log10_lr)))
    counts = {compare_in_threads: options.starts, compare_in_service: options.serves}
    expected = log10_lr()
    return sum(failures(*kind, options.uncached, expected) for kind in counts.items()) > 0


if __name__ == "__main__":
    sys.exit(main())
