"""The page in Chromium, whose microphone plays a file."""

import base64
import io
import re

import pytest
import soundfile

import voxfuse
from tests.server.browser import chromium, serving
from tests.server.service.calls import wav
from tests.store.parts import path

MARKUP = "<img src=x>/../Zoë"
WATCH_MICROPHONE = """
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const stream = await open(wanted);
  window.track = stream.getAudioTracks()[0];
  window.settings = track.getSettings();
  return stream;
};
const send = fetch;
window.fetch = (url, options) => send(url, window.sent = options);
"""
SENT_CLIP = """() => new Promise((done) => {
  const reader = new FileReader();
  reader.onload = () => done(reader.result.split(",")[1]);
  reader.readAsDataURL(sent.body.get("questioned"));
})"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "microphone.wav").write_bytes(wav("linda-2", 0, 8))
    with (
        chromium(
            "--use-fake-ui-for-media-stream",
            "--use-fake-device-for-media-stream",
            f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}",
        ) as browser,
        serving("serve", "--store", folder / "a.db") as (url, process),
    ):
        yield browser, url, process.started["key"]


@pytest.fixture
def page(site):
    """With the key entered. It must load nothing from elsewhere, and break no rule of its CSP."""
    browser, url, key = site
    page, urls, faults = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.set_default_timeout(120_000)
    page.add_init_script(WATCH_MICROPHONE)
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "status of 4" in line.text or faults.append(line.text))
    assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_text("allows everything").wait_for()
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie") == "0"
    page.close()
    assert all(one.removeprefix("blob:").startswith((url, "data:")) for one in urls)
    assert (key in "".join(urls), faults) == (False, [])


def drop(box, name, content):
    box.evaluate(
        """(box, [name, text]) => {
          const dataTransfer = new DataTransfer();
          const bytes = Uint8Array.from(atob(text), (one) => one.charCodeAt());
          dataTransfer.items.add(new File([bytes], name));
          box.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [name, base64.b64encode(content).decode()],
    )


def submit(form):
    form.locator(".primary").click()
    form.locator(".verdict, .error").wait_for()
    return form.locator(".result").inner_text()


def test_a_recorded_clip_is_compared_with_a_dropped_one(page):
    form, known = page.locator("#compare"), wav("linda-1", 0, 6)
    drop(form.get_by_role("group", name="Known"), "<b>a</b>.wav", known)
    box = form.get_by_role("group", name="Questioned")
    box.get_by_role("button", name="Record").click()
    box.get_by_text(re.compile(r"Recording: ([4-9]|\d\d) s")).wait_for()
    box.get_by_role("button", name="Stop").click()
    shown = submit(form)

    processing = ("echoCancellation", "noiseSuppression", "autoGainControl")
    assert [page.evaluate(f"settings.{one}") for one in processing] == [False] * 3
    assert page.evaluate("track.readyState") == "ended"
    clips = (known, base64.b64decode(page.evaluate(SENT_CLIP)))
    expected = voxfuse.compare(*(soundfile.read(io.BytesIO(one), dtype="float32") for one in clips))
    assert "support for the same speaker\n\nThe evidence is" in shown
    assert f"log10 LR {expected.log10_lr:+.2f}" in shown
    for name, cue in expected.cues.items():
        cell = form.get_by_role("row", name=name).get_by_role("cell").nth(1).inner_text()
        assert float(cell.replace("\N{MINUS SIGN}", "-")) == round(cue.contribution, 2)
    assert "<b>a</b>.wav (known): median" in shown
    assert [one.get_attribute("d").count("L") > 100 for one in form.locator("path").all()] == [
        True
    ] * 2

    drop(box, "notes.wav", b"my notes")
    form.locator(".verdict").wait_for(state="detached")
    assert submit(form).startswith("notes.wav: this is text")


def test_enrol_verify_and_identify(page):
    def run(tab, file, name=None):
        page.get_by_role("navigation").get_by_text(tab).click()
        form = page.locator("main form:visible")
        form.locator("[type=file]").set_input_files(path(file))
        if name:
            form.get_by_label("Name").fill(name)
        return submit(form)

    assert "Nobody is enrolled yet" in run("Identify", "linda-2")
    assert f"Enrolled {MARKUP}" in run("Enrol", "linda-1", MARKUP)
    assert f"Speaker: {MARKUP}" in run("Identify", "linda-2")
    assert run("Identify", "cori-2").startswith("Unknown")
    assert run("Verify", "linda-2", MARKUP).startswith("Accepted")
    assert "replay" in run("Verify", "linda-1", MARKUP)
    assert page.locator("img").count() == 0
    page.get_by_label("Key").fill("wrong")
    assert run("Identify", "linda-2") == "the key is unknown or revoked"
