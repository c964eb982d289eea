"""Cost, memory and errors of `voxfuse serve` on loopback, with 50,000 speakers. Linux only.

    OMP_NUM_THREADS=1 python benchmarks/service.py WORK.db [--speakers N] [--seconds S]

The store is that of `store_scale.py`, and is built only once. The exit status is 1 if `identify`
costs over twice a `verify`, memory reaches 2 GB or grows by 5% under load, or any answer is a 5xx.
"""

import argparse
import io
import itertools
import json
import re
import statistics
import subprocess
import sys
import time
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import soundfile
from store_decisions import split
from store_scale import build_store

from voxfuse import Store
from voxfuse.io.source import load_recording
from voxfuse.server.keys import create_key, revoke_key
from voxfuse.server.policy import Scope

CLIENTS, WARM_UP_S, RATE = 16, 15, 16_000


@contextmanager
def service(location):
    """Give a client with an administrator's key, a verify-only key's header, and the process id."""
    with Store(location) as store:
        names = {scope: f"benchmark {uuid.uuid4()}" for scope in (Scope.ADMIN, Scope.VERIFY)}
        admin, verify_only = (
            {"authorization": f"Bearer {create_key(store.database, name, [scope], actor=name)}"}
            for scope, name in names.items()
        )
        command = [sys.executable, "-m", "voxfuse", "serve", "--store", location, "--json"]
        command += ["--port=0", "--jobs=2", "--max-failures=1000000"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                url = json.loads(process.stdout.readline())["url"]
                with httpx.Client(
                    base_url=url, headers=admin, timeout=120, trust_env=False
                ) as http:
                    yield http, verify_only, process.pid
            finally:
                process.terminate()
                for name in names.values():
                    revoke_key(store.database, name, actor=name)


def wav(source):
    soundfile.write(
        file := io.BytesIO(), load_recording(source).parts[0].samples, RATE, format="WAV"
    )
    return file.getvalue()


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def megabytes(pid, field):
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024e-6
    )


def measure_costs(http, verify_only, pid, probes, label):
    """Print the median CPU and wall times of requests sent one at a time; return the ratio."""
    cpu, wall = defaultdict(list), defaultdict(list)
    for name, audio in probes * 2:
        for kind, (path, fields, headers) in {
            "verify": ("verify", {"name": name}, None),
            "identify": ("identify", {}, None),
            "verify-only key, known name": ("verify", {"name": "made-up 50"}, verify_only),
            "verify-only key, unknown name": ("verify", {"name": "nobody"}, verify_only),
        }.items():
            before = cpu_seconds(pid), time.perf_counter()
            answer = http.post(f"v1/{path}", data=fields, files={"audio": audio}, headers=headers)
            wall[kind].append(time.perf_counter() - before[1])
            cpu[kind].append(cpu_seconds(pid) - before[0])
            answer.raise_for_status()
    cpu, wall = ({kind: statistics.median(one) for kind, one in own.items()} for own in (cpu, wall))
    for kind in cpu:
        print(f"{label}, {kind}: {1000 * cpu[kind]:.0f} ms CPU, {1000 * wall[kind]:.0f} ms wall")
    ratio = cpu["identify"] / cpu["verify"]
    print(f"{label}: identify costs {ratio:.2f} times a verify")
    return ratio


def visit(http, probes, number, until):
    """Mostly verify and identify, and now and then compare, enrol and remove."""
    statuses, guest = Counter(), {"name": f"guest {number}"}
    for turn in itertools.count(number):
        if time.monotonic() > until:
            break
        (name, audio), (_, other) = probes[turn % len(probes)], probes[-turn % len(probes)]
        calls = [("verify", {"name": name}, {"audio": audio}), ("identify", {}, {"audio": other})]
        if turn % 4 == 0:
            calls += [("compare", {}, {"known": audio, "questioned": other})]
        if turn % 16 == 1:
            forced = guest | {"force": "true"}  # The guests share their audio.
            calls += [("enroll", forced, {"audio": audio}), ("speakers/remove", guest, None)]
        for path, fields, files in calls:
            statuses[http.post(f"v1/{path}", data=fields, files=files).status_code] += 1
    return statuses


def measure_load(http, pid, probes, seconds):
    """Return the statuses, and the memory in the last third over that in the first."""
    start, memory = time.monotonic(), []
    until = start + WARM_UP_S + seconds
    with ThreadPoolExecutor(CLIENTS) as pool:
        visits = [pool.submit(visit, http, probes, number, until) for number in range(CLIENTS)]
        time.sleep(WARM_UP_S)
        while time.monotonic() < until:
            memory.append(megabytes(pid, "VmRSS"))
            time.sleep(0.25)
    statuses, third = sum((one.result() for one in visits), Counter()), len(memory) // 3
    first, last = statistics.median(memory[:third]), statistics.median(memory[-third:])
    rate = statuses.total() / (time.monotonic() - start)
    print(f"{CLIENTS} clients: {rate:.1f} requests a second, statuses {dict(statuses)}")
    print(f"memory: {first:.0f} MB in the first third of {seconds} s, {last:.0f} MB in the last")
    return statuses, last / first


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", help="a SQLite file or a PostgreSQL URL")
    parser.add_argument("--speakers", type=int, default=50_000)
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    build_store(options.store, options.speakers)
    files = split("eval")[1][::10]
    whole, short = (
        [(name, wav(f"{source.path}{part}")) for name, source in files] for part in ("", "@0-3")
    )
    with service(options.store) as (http, verify_only, pid):
        first = http.post("v1/identify", files={"audio": whole[0][1]}).json()
        print(f"{first['enrolled']:,} speakers")
        ratio = max(
            measure_costs(http, verify_only, pid, probes, label)
            for label, probes in {"a sentence": whole, "3 s of it": short}.items()
        )
        statuses, growth = measure_load(http, pid, whole, options.seconds)
        peak = megabytes(pid, "VmHWM")
    print(f"peak memory: {peak:.0f} MB")
    return ratio > 2 or peak >= 2000 or growth > 1.05 or max(statuses) >= 500


if __name__ == "__main__":
    sys.exit(main())
