"""The page in Chromium, at a phone's width, with a microphone that plays a file.

The tests share one browser and one server, and each begins with an empty store.
"""

import base64
import io
import re
import signal
from contextlib import contextmanager
from dataclasses import dataclass
from subprocess import Popen

import numpy as np
import pytest
import soundfile

import voxfuse
from tests.server.browser import HOST, chromium, serving
from tests.server.proxy import tls_proxy
from tests.server.service.calls import coded, conversation, wav
from tests.signals import RATE
from tests.store.parts import clip, path
from tests.store.test_challenges import SLOT, said, voice
from voxfuse import Store

WIDTH, HEIGHT = 390, 700
MARKUP = "<img src=x>/../Zoë"
HARMLESS = re.compile("Failed to load resource|Could not find component: JsonSchema")
"""What the console shows for a refused request, and when Swagger UI looks for a field's editor."""
JARGON = re.compile(r"log10|LR|threshold|bytes|force=|--|\d s\b|status|@|`")
WATCH = """
window.sent = [];
window.played = [];
const send = fetch;
window.fetch = (url, options) => {
  if (options.body instanceof FormData) {
    sent.push(options.body);
    if (window.threshold) options.body.append("threshold", threshold);
  }
  return send(url, options);
};
const post = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) {
  const fields = data[0] === "{" && { ...JSON.parse(data), threshold: window.threshold };
  post.call(this, fields ? JSON.stringify(fields) : data);
};
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, offset, seconds) {
  played.push([offset, offset + seconds]);
  start.call(this, when, offset, seconds);
};
const open = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
if (open) navigator.mediaDevices.getUserMedia = async (wanted) => {
  await window.question;
  const stream = await open(wanted);
  window.track = stream.getAudioTracks()[0];
  window.settings = track.getSettings();
  return stream;
};
"""
SENT_CLIP = """() => new Promise((done) => {
  const reader = new FileReader();
  reader.onload = () => done(reader.result.split(",")[1]);
  reader.readAsDataURL(sent.at(-1).get("questioned"));
})"""


@dataclass
class Site:
    browser: object
    server: Popen
    url: str
    store: Store

    @contextmanager
    def visit(self, url=None, *, microphone=True, key=True):
        """Open a page, which must load nothing from elsewhere and break no rule of its CSP."""
        url, secret, urls, faults = url or self.url, self.server.started["key"], [], []
        context = self.browser.new_context(
            viewport={"width": WIDTH, "height": HEIGHT},
            permissions=["microphone"] if microphone else [],
            ignore_https_errors=True,
        )
        with context:
            page = context.new_page()
            page.set_default_timeout(120_000)
            page.add_init_script(WATCH)
            page.on("request", lambda request: urls.append(request.url))
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", lambda line: HARMLESS.match(line.text) or faults.append(line.text))
            assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
            if key:
                page.get_by_label("Key").fill(secret)
                page.keyboard.press("Enter")
                page.get_by_text("allows everything").wait_for()
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
            stored = page.evaluate(
                "JSON.stringify([localStorage, sessionStorage, document.cookie])"
            )
        own = (url.partition("#")[0], "data:")
        assert all(one.removeprefix("blob:").startswith(own) for one in urls)
        assert (secret in "".join(urls) + stored, faults) == (False, [])


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "microphone.wav").write_bytes(wav("linda-2", 0, 8))
    limits = ["--sign-in", "--max-failures=2", "--max-megabytes=3", "--max-seconds=60"]
    with (
        chromium(
            "--use-fake-device-for-media-stream",
            f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}",
        ) as browser,
        serving("serve", "--store", folder / "a.db", "--first-key", *limits) as (url, server),
        Store(folder / "a.db") as store,
    ):
        yield Site(browser, server, url, store)


@pytest.fixture
def site(running):
    for speaker in running.store.speakers():
        running.store.remove(speaker.name)
    return running


@pytest.fixture
def page(site):
    with site.visit() as opened:
        yield opened


def tab(page, name):
    page.get_by_role("navigation").get_by_text(name).click()
    return page.locator("main form:visible")


def drop(box, **files):
    """Drop files together on a box, or on the only box of a form."""
    box.evaluate(
        """(place, files) => {
          const dataTransfer = new DataTransfer();
          for (const [name, text] of Object.entries(files)) {
            const bytes = Uint8Array.from(atob(text), (one) => one.charCodeAt());
            dataTransfer.items.add(new File([bytes], name));
          }
          const box = place.querySelector("[data-field]") ?? place;
          box.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        {name: base64.b64encode(content).decode() for name, content in files.items()},
    )


def shown(form):
    form.locator(".controls:not([disabled])").wait_for()
    return form.locator(".result").inner_text()


def press(form, name=None):
    """Press a button, by default the form's own, and return the result's text."""
    (form.get_by_role("button", name=name) if name else form.locator(".primary")).click()
    return shown(form)


def record(box, seconds):
    box.get_by_role("button", name="Record", exact=True).click()
    box.get_by_text(re.compile(rf"Recording: ([{seconds}-9]|\d\d) s")).wait_for()
    box.get_by_role("button", name="Stop").click()
    box.locator("audio").wait_for()


def plain(text):
    assert not JARGON.search(text), text
    return text


def outcomes(store, name):
    return [event.outcome for event in store.audit(name) if event.action == "verify"]


def test_the_printed_link_signs_in_once_and_the_api_can_be_tried(site):
    link = site.server.started["sign_in_url"]
    with site.visit(link, key=False) as page:
        page.get_by_text("Signed in as administrator").wait_for()
        assert page.url == site.url
        page.reload()
        assert "Nobody is enrolled yet" in shown(tab(page, "People"))

        page.get_by_role("link", name="documentation").click()
        operation = page.locator("#operations-default-enroll")
        operation.locator(".opblock-summary-control").click()
        operation.locator("[data-property-name=name] input").fill("José")
        operation.locator("[data-property-name=audio]").get_by_text("Add string item").click()
        operation.locator("[type=file]").set_input_files(path("linda-1"))
        operation.get_by_role("button", name="Execute").click()
        assert '"added": 1' in operation.locator(".live-responses-table").inner_text()
        assert site.store.speaker("José").consent == ()
        page.goto(site.url)
        secret = page.evaluate("sessionStorage.getItem('key')")
        with page.expect_navigation():
            page.get_by_role("button", name="Sign out").click()
        headers = {"authorization": f"Bearer {secret}"}
        assert page.request.get(f"{site.url}v1/access", headers=headers).status == 401
    with site.visit(link, key=False) as page:
        page.get_by_text("This link has been used").wait_for()
        assert "You are not signed in" in plain(shown(tab(page, "People")))


def test_a_clip_that_is_recorded_through_tls_is_compared_with_a_dropped_one(site, tmp_path):
    with tls_proxy(site.url, tmp_path) as port, site.visit(f"https://{HOST}:{port}/") as page:
        form, known = page.locator("#compare"), wav("linda-1", 0, 6)
        drop(form.get_by_role("group", name="Known"), **{"<b>a</b>.wav": known})
        record(box := form.get_by_role("group", name="Questioned"), 5)
        text = press(form)

        processing = ("echoCancellation", "noiseSuppression", "autoGainControl")
        assert [page.evaluate(f"settings.{one}") for one in processing] == [False] * 3
        assert page.evaluate("track.readyState") == "ended"
        clips = (known, base64.b64decode(page.evaluate(SENT_CLIP)))
        decoded = (soundfile.read(io.BytesIO(one), dtype="float32") for one in clips)
        expected = voxfuse.compare(*decoded)
        assert "support for the same speaker" in plain(form.locator(".verdict").inner_text())
        assert f"log10 LR {expected.log10_lr:+.2f}" in text
        for name, cue in expected.cues.items():
            cell = (
                form.get_by_role("row", name=re.compile(f"^{name}"))
                .get_by_role("cell")
                .nth(1)
                .inner_text()
            )
            assert float(cell.replace("\N{MINUS SIGN}", "-")) == round(cue.contribution, 2)
        assert "<b>a</b>.wav (known): median" in text
        lines = [one.get_attribute("d").count("L") for one in form.locator("path").all()]
        assert (len(lines), min(lines) > 100) == (2, True)

        drop(box, notes=b"my notes")
        form.locator(".verdict").wait_for(state="detached")
        assert plain(press(form)).startswith("“notes” cannot be used")
        assert "this is text" in form.locator(".error details").text_content()


@pytest.mark.parametrize(
    ("host", "cause"), [("127.0.0.1", "The microphone is blocked"), (HOST, "begins with https")]
)
def test_without_a_microphone_no_earlier_clip_is_sent(site, host, cause):
    with site.visit(site.url.replace("127.0.0.1", host), microphone=False) as page:
        drop(form := tab(page, "Identify"), earlier=wav("linda-1"))
        form.get_by_role("button", name="Record").click()
        form.get_by_text(cause).wait_for()
        assert press(form).startswith("A clip is missing")
        assert ("earlier" in form.inner_text(), page.evaluate("sent")) == (False, [])


def test_an_unanswered_prompt_jams_nothing(page):
    page.evaluate("void (window.question = new Promise((done) => window.allow = done))")
    form = tab(page, "Identify")
    form.get_by_role("button", name="Record").click()
    form.get_by_text("Waiting for the microphone").wait_for()
    drop(form, file=wav("linda-1"))
    assert "Nobody is enrolled yet" in press(form)
    page.evaluate("allow()")
    while page.evaluate("window.track?.readyState") != "ended":
        page.wait_for_timeout(100)
    assert form.locator(".held .name").all_inner_texts() == ["file"]


def test_enrolment_starts_afresh_and_asks_before_it_merges_or_overrides(site, page):
    form = tab(page, "Enrol")
    name, consent = form.get_by_label("Name"), form.get_by_label("consent")
    drop(form, first=wav("linda-1", 0, 6), second=wav("linda-2", 0, 6))
    name.fill(MARKUP)
    consent.fill("form 7")
    text = plain(press(form))
    assert text.startswith(f"Enrolled {MARKUP}")
    assert ("2 clips" in text, "Consent on file: form 7" in text) == (True, True)
    assert (name.input_value(), consent.input_value(), form.locator("audio").count()) == ("", "", 0)

    drop(form, other=wav("john-1", 0, 6))
    name.fill(MARKUP)
    assert "is already enrolled" in plain(press(form))
    assert "“other” does not sound like" in plain(press(form, "Same person"))
    assert site.store.speaker(MARKUP).recordings == 2
    assert plain(press(form, "enrol anyway")).startswith(f"Added 1 clip to {MARKUP}")

    drop(form, again=wav("john-1", 0, 6))
    name.fill("Bob")
    assert "under another name" in plain(press(form))
    press(form, "Check the clips")
    form.get_by_role("button", name="Remove again").click()
    drop(form, own=wav("cori-1", 0, 6))
    assert "No consent reference" in press(form)
    stored = [(one.name, one.recordings, one.consent) for one in site.store.speakers()]
    assert stored == [(MARKUP, 3, ("form 7",)), ("Bob", 1, ())]
    assert page.locator("img").count() == 0


def test_pressing_twice_and_typing_make_one_request_with_its_result_in_view(site, page):
    site.store.enroll("linda", clip("linda-1", 0, 6))
    drop(form := tab(page, "Verify"), probe=wav("john-1"))
    form.get_by_label("Name").fill("linda")
    site.server.send_signal(signal.SIGSTOP)
    try:
        page.keyboard.type("\n\nxyz")
        form.evaluate("form => form.requestSubmit()")
        drop(form, late=wav("cori-1"))
    finally:
        site.server.send_signal(signal.SIGCONT)
    assert plain(shown(form)).startswith("Rejected")
    box = form.locator(".result:focus").bounding_box()
    assert 0 <= box["y"] < box["y"] + box["height"] <= HEIGHT
    assert form.locator(".primary").is_disabled()
    assert form.get_by_label("Name").input_value() == "linda"
    assert form.locator(".held .name").all_inner_texts() == ["probe"]
    assert len(outcomes(site.store, "linda")) == 1


def test_verifying_and_identifying_in_plain_words(site, page):
    site.store.enroll(MARKUP, path("linda-1"))
    drop(form := tab(page, "Identify"), probe=wav("john-2"))
    assert plain(press(form)).startswith("Unknown")
    form.locator("[type=file]").set_input_files(path("linda-2"))
    assert plain(press(form)).startswith(f"Speaker: {MARKUP}")

    form = tab(page, "Verify")
    form.get_by_label("Name").fill(MARKUP)
    score = site.store.verify(MARKUP, clip("linda-2", 0, 2), remember=False).log10_lr
    for margin, title in ((0.01, "Not sure enough"), (-0.01, "Accepted"), (-0.01, "Rejected")):
        page.evaluate(f"window.threshold = {score + margin}")
        drop(form, probe=wav("linda-2", 0, 2))
        assert plain(press(form)).startswith(title)
    assert outcomes(site.store, MARKUP)[-1] == "replay"


def test_digits_are_asked_for_once(site, page):
    site.store.enroll("linda", path("linda-1"))
    drop(form := tab(page, "Verify"), earlier=wav("linda-2"))
    form.get_by_label("Name").fill("linda")
    form.get_by_role("button", name="Get digits").click()
    assert re.fullmatch(r"\d( \d){5,}", form.locator(".digits").inner_text())
    assert form.locator("audio").count() == 0
    record(form, 4)
    assert re.match(r"Rejected\n.*digits", plain(press(form)), re.S)
    assert form.locator(".digits, audio").count() == 0

    site.store.enroll("rms", (voice()[10 * SLOT :], RATE))
    page.evaluate("window.threshold = -1")  # The voice is synthetic: only the words are tested.
    form.get_by_label("Name").fill("rms")
    form.get_by_role("button", name="Get digits").click()
    drop(form, answer=coded(*said(form.locator(".digits").inner_text().split())))
    assert re.match(r"Accepted\n.*The right digits were said", plain(press(form)), re.S)


def test_refusals_give_the_cause_and_the_next_step(site, page):
    form = tab(page, "Identify")
    cases = {
        "“clip” holds too little speech": coded(np.zeros(RATE)),
        "The limit is 1 minute": coded(np.zeros(61 * RATE), form="FLAC"),
        "The limit is 3 MB": bytes(3_000_000),
    }
    for cause, content in cases.items():
        form.locator("[type=file]").set_input_files(
            {"name": "clip", "mimeType": "audio/wav", "buffer": content}
        )
        assert cause in plain(press(form))
    drop(form, first=wav("john-1"), second=wav("john-2"))
    assert "This box takes one clip, and you gave 2" in form.inner_text()
    drop(form := tab(page, "Verify"), probe=wav("john-1"))
    form.get_by_label("Name").fill("jane")
    assert plain(press(form)).startswith("Nobody of that name is enrolled")
    page.get_by_label("Key").fill("wrong")
    assert plain(press(form)).startswith("This key does not work")


def test_people_are_listed_checked_unlocked_and_removed(site, page):
    site.store.enroll(MARKUP, clip("linda-1"), consent="form 7")
    site.store.enroll("twin", clip("linda-1"), force=True)
    form = tab(page, "Verify")
    form.get_by_label("Name").fill(MARKUP)
    for _ in range(3):
        drop(form, probe=wav("john-1"))
        text = press(form)
    assert "Try again in 15 minutes" in plain(text)

    form = tab(page, "People")
    assert shown(form).startswith(f"2 people enrolled\n{MARKUP} locked")
    assert f"{MARKUP} and twin, who have the same clip" in press(form, "Check the store")
    form.get_by_label("Find").fill(MARKUP)
    text = press(form, "Find")
    assert all(one in text for one in ("Locked for 15 minutes", "form 7", "Verify: locked"))
    assert "Locked for" not in press(form, "Unlock")
    press(form, "Remove…")
    assert site.store.count() == 2
    assert press(form, "Remove for good").startswith(f"Removed {MARKUP}")
    assert press(form, "Back to the list").startswith("1 person enrolled\ntwin")
    text = press(form, "Recent activity")
    assert ("Remove (a removed person)" in text, MARKUP in text) == (True, False)


def test_a_channel_and_a_voice_are_picked_from_a_conversation(site, page):
    talk, _ = conversation()
    stereo = coded(np.c_[np.resize(clip("cori-1", 0, 8)[0], len(talk)), talk])
    drop(form := tab(page, "Enrol"), call=stereo)
    form.get_by_label("Name").fill("linda")
    assert plain(press(form)).startswith("“call” has 2 channels")
    assert plain(press(form, "Use channel 2")).startswith("“call” holds 2 voices")
    assert site.store.count() == 0
    assert press(form, "Use voice 2").startswith("Enrolled linda")
    scores = [
        site.store.verify("linda", path(name), remember=False) for name in ("linda-2", "john-2")
    ]
    assert scores[0].log10_lr > 0 > scores[1].log10_lr

    drop(form := tab(page, "Who spoke"), call=coded(talk))
    assert plain(press(form)).startswith("2 voices")
    form.get_by_role("button", name="Play Voice 2").click()
    while not (played := page.evaluate("played")):
        page.wait_for_timeout(100)
    expected = voxfuse.diarize((talk, RATE)).voices[1].spans
    assert played == pytest.approx(np.array([(one.start, one.end) for one in expected]), abs=0.1)
    assert form.locator(".voice").nth(1).locator(".sure").count() == len(played)
    form.get_by_role("button", name="Stop Voice 2").click()


def test_the_page_verifies_while_the_user_speaks(site, page):
    pytest.importorskip("websockets")
    page.evaluate("window.threshold = 0.5")
    site.store.enroll("linda", path("linda-1"))
    site.store.enroll("john", path("john-1"))
    form = tab(page, "Verify")
    form.get_by_label("Name").fill("linda")
    form.get_by_role("button", name="Verify as I speak").click()
    form.get_by_role("heading", name="Accepted", exact=True).wait_for()
    assert page.evaluate("track.readyState") == "live"
    form.get_by_label("Name").fill("john")
    form.get_by_role("button", name="Verify as I speak").wait_for()
    assert (page.evaluate("track.readyState"), shown(form)) == ("ended", "")
    form.get_by_role("button", name="Verify as I speak").click()
    form.get_by_role("heading", name="Rejected").wait_for()
    form.get_by_role("button", name="Verify as I speak").wait_for()
    assert [outcomes(site.store, name) for name in ("linda", "john")] == [
        ["accepted"],
        ["rejected"],
    ]
    form.get_by_label("Name").fill("nobody")
    form.get_by_role("button", name="Verify as I speak").click()
    form.get_by_text("Nobody of that name is enrolled").wait_for()


def test_the_page_shows_who_speaks_now(site, tmp_path):
    pytest.importorskip("websockets")
    site.store.enroll(MARKUP, path("linda-2"))
    with tls_proxy(site.url, tmp_path) as port, site.visit(f"https://{HOST}:{port}/") as page:
        form = tab(page, "Live")
        form.get_by_role("button", name="Start listening").click()
        form.get_by_role("heading", name="Voice 1").wait_for()
        form.get_by_role("heading", name=MARKUP).wait_for()
        form.get_by_role("button", name="Stop listening").click()
        form.get_by_text("Listening has stopped").wait_for()
        assert MARKUP in plain(form.get_by_role("listitem").last.inner_text())
        assert page.evaluate("track.readyState") == "ended"
    with site.visit(microphone=False) as page:
        tab(page, "Live").get_by_role("button", name="Start listening").click()
        page.get_by_role("heading", name="The microphone cannot be used").wait_for()


def test_a_frozen_server_and_then_a_dead_one(site, page):
    """It ends the shared server, so it comes last."""

    def freeze(route):
        site.server.send_signal(signal.SIGSTOP)
        route.continue_()

    page.clock.install()
    drop(form := tab(page, "Enrol"), clip=wav("linda-1"))
    form.get_by_label("Name").fill("linda")
    with page.expect_request("**/v1/enroll"):
        page.route("**/v1/enroll", freeze)
        form.locator(".primary").click()
    page.clock.run_for(30_000)
    text = plain(shown(form))
    assert re.match(
        "The service has stopped answering.*may or may not have been stored", text, re.S
    )
    site.server.kill()
    site.server.wait()
    assert plain(press(form)).startswith("The service cannot be reached")
    assert (form.get_by_label("Name").input_value(), form.locator("audio").count()) == ("linda", 1)
