"""A headless Chromium, and the program run as a server for it to visit."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

HOST = "voice.test"
"""A name that the browser takes for a public one, but which leads to loopback."""
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium(*flags):
    """Give a Playwright browser, or skip the test if there is none."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*_OFFLINE, *flags])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def serving(*arguments, port=0):
    """Run a command that serves, and give its address and process. It ends by being killed.

    `process.started` is the document that it printed.
    """
    command = [sys.executable, "-m", "voxfuse", *map(str, arguments), f"--port={port}", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line, "the server ended before it gave its address"
            process.started = json.loads(line)
            yield process.started["url"], process
        finally:
            process.kill()
