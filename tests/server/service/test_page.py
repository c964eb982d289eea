"""The page in Chromium, at a phone's width, with a microphone that plays a file.

The tests share one browser and one server, and each begins with an empty store.
"""

import base64
import io
import re
import signal

import numpy as np
import pytest
import soundfile
from sqlalchemy import update

import voxfuse
from tests.server.browser import HOST
from tests.server.proxy import tls_proxy
from tests.server.service.calls import coded, conversation, wav
from tests.server.service.page import (
    HEIGHT,
    MARKUP,
    SENT_CLIP,
    by_keyboard,
    drop,
    outcomes,
    plain,
    press,
    record,
    shown,
    sign_in,
    tab,
)
from tests.signals import RATE
from tests.store.parts import add_crowd, clip, path
from tests.store.test_challenges import SLOT, said, voice
from voxfuse.store.db import tables
from voxfuse.system.comparison import in_words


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
        figures = form.locator("details:has(table)")
        assert f"log10 LR {expected.log10_lr:+.2f}" in figures.text_content()
        for at, cue in enumerate(expected.cues.values()):
            words = form.locator(".cues li").nth(at).inner_text()
            assert not re.search(r"neural|spectrum|prosody|_|\d\.\d", words)
            assert cue.explanation in words.lower()
            assert (in_words(cue.score)[0] == "neither") == ("inconclusive" in words)
            cell = figures.locator("tbody tr").nth(at).locator("td").last.text_content()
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
def test_without_a_microphone_the_earlier_clip_stays(site, host, cause):
    with site.visit(site.url.replace("127.0.0.1", host), microphone=False) as page:
        drop(form := tab(page, "Identify"), earlier=wav("linda-1"))
        form.get_by_role("button", name="Record").click()
        form.get_by_text(cause).wait_for()
        assert (held(form), page.evaluate("sent")) == (["earlier"], [])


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
    by_keyboard(page, form.locator(".primary"))
    text = plain(shown(form))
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
    by_keyboard(page, page.get_by_role("button", name="Identify", exact=True))
    drop(form := page.locator("#identify"), probe=wav("john-2"))
    by_keyboard(page, form.locator(".primary"))
    assert plain(shown(form)).startswith("Unknown")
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


def digits(form):
    return form.locator(".digits").inner_text().split()


def held(form):
    return form.locator(".held .name").all_inner_texts()


def test_digits_cost_no_clip_and_a_failure_gets_fitting_advice_and_new_ones(site, page):
    site.store.enroll("rms", (voice()[10 * SLOT :], RATE))
    drop(form := tab(page, "Verify"), earlier=wav("linda-2"), other=wav("linda-1"))
    form.get_by_label("Name").fill("rms")
    form.get_by_role("button", name="Get digits").click()
    assert len(digits(form)) == 8
    assert (press(form).split("\n")[0], held(form)) == (
        "Record the digits first",
        ["earlier", "other"],
    )

    def fixed_answer():
        """The ratio varies by 0.8 with the digits, so these take the place of the random ones."""
        with site.store.database.writing() as connection:
            connection.execute(update(tables.challenges).values(digits="12545145"))
        return said("12545145")[0]

    # The voice is synthetic, so the thresholds make the outcomes: only the words are tested.
    for threshold, answer, expected in (
        (-1, lambda: np.zeros(RATE), "too little speech.*say all of the digits"),
        (-1, lambda: conversation()[0], "several voices.*saying the digits"),
        (2, fixed_answer, "^Not sure enough.*1 try is left"),
    ):
        page.evaluate(f"window.threshold = {threshold}")
        before = digits(form)
        drop(form, answer=coded(answer()))
        text = plain(press(form))
        assert re.search(f"{expected}.*new digits above", text, re.S), text
        assert not re.search("sentence|longer", text)
        assert (digits(form) != before, held(form)) == (True, ["answer"])

    page.evaluate("window.threshold = -1")
    drop(form, answer=coded(*said(before := digits(form))))
    page.route("**/v1/verify", lambda route: route.abort(), times=1)
    assert "cannot be reached" in press(form)
    assert (digits(form), held(form)) == (before, ["answer"])
    assert re.match(r"Accepted\n.*The right digits were said", plain(press(form)), re.S)
    assert form.locator(".digits, audio").count() == 0


def test_a_person_says_digits_into_the_microphone(site, page, shared):
    """A child says 2 6 4 8 7 3 4 2. So few words are weak evidence of a voice: 0 is asked of it."""
    folder = shared / "data" / "speech" / "children" / "c0003"
    site.store.enroll("child", [folder / f"c0003-{number}.opus" for number in (2, 3, 4)])
    speech = soundfile.read(folder / "c0003-1.opus")[0]
    site.microphone.write_bytes(coded(np.r_[speech, np.zeros(60 * RATE)]))
    page.evaluate("window.threshold = '0'")
    (form := tab(page, "Verify")).get_by_label("Name").fill("child")
    by_keyboard(page, form.get_by_role("button", name="Get digits"))
    digits(form)
    record(form, 6)
    with site.store.database.writing() as connection:
        connection.execute(update(tables.challenges).values(digits="26487342"))
    assert re.match("Accepted.*right digits", text := plain(press(form)), re.S), text

    form.get_by_role("button", name="Get digits").click()
    digits(form)
    drop(form, other=coded(soundfile.read(folder / "c0003-0.opus")[0]))
    assert re.match("Rejected.*digits were not heard", plain(press(form)), re.S)


def test_refusals_give_the_cause_and_the_next_step(site, page):
    form = tab(page, "Identify")
    assert "Up to 1 minute and 3 MB" in form.inner_text()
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
    assert held(form) == ["clip"]
    drop(form := tab(page, "Verify"), probe=wav("john-1"))
    form.get_by_label("Name").fill("jane")
    assert plain(press(form)).startswith("Nobody of that name is enrolled")


def test_a_lock_is_announced_and_no_result_outlives_its_cause(site, page):
    site.store.enroll(MARKUP, clip("linda-1"), consent="form 7")
    site.store.enroll("twin", clip("linda-1"), force=True)
    drop(found := tab(page, "Identify"), probe=wav("linda-2"))
    press(found)
    (verify := tab(page, "Verify")).get_by_label("Name").fill(MARKUP)
    for expected in ("1 try is left", "the last try", "Try again in 15 minutes"):
        drop(verify, probe=wav("john-1"))
        assert expected in plain(press(verify))

    form = tab(page, "People")
    assert shown(form).startswith(f"2 people enrolled\n{MARKUP} locked")
    assert f"{MARKUP} and twin, who have the same clip" in press(form, "Check the store")
    press(form, "List everybody")
    text = press(form, MARKUP)
    refused = f"A claim to be {MARKUP} was refused, as the name was locked"
    assert all(one in text for one in ("Locked for 15 minutes", "form 7", refused))
    assert "Locked for" not in press(form, "Unlock")
    press(form, "Remove…")
    assert site.store.count() == 2
    assert re.match(
        f"Removed {MARKUP}.*1 person enrolled\ntwin", press(form, "Remove for good"), re.S
    )
    text = plain(press(form, "Recent activity"))
    assert ("Unlocked a removed person" in text, MARKUP in text) == (True, False)
    assert [shown(tab(page, name)) for name in ("Verify", "Identify")] == ["", ""]

    page.get_by_label("Key").fill("wrong")
    assert plain(press(found)).startswith("This key does not work")
    sign_in(site, page)
    assert "does not work" not in page.locator("body").inner_text()


def test_people_are_ordered_paged_and_found_and_back_and_reload_keep_the_place(site, page):
    def names():
        shown(form)
        return form.locator(".rows .link").all_inner_texts()

    def title():
        return shown(form).split("\n")[0]

    add_crowd(site.store, ["Zoë Adams", *(f"person {n:02}" for n in range(27, 0, -1)), "adam"])
    by_keyboard(page, page.get_by_role("button", name="People"))
    form = page.locator("#people")
    assert (names()[:2], len(names())) == (["adam", "person 01"], 25)
    form.get_by_role("button", name="Next").press("Enter")
    assert names() == ["person 25", "person 26", "person 27", "Zoë Adams"]
    by_keyboard(page, form.get_by_role("button", name="Zoë Adams"))
    assert (title(), page.url) == ("Zoë Adams", f"{site.url}#people")
    page.reload()
    sign_in(site, page)
    assert title() == "Zoë Adams"
    page.go_back()
    form.get_by_text("26 to 29 of 29").wait_for()

    form.get_by_label("Find").fill("ADAM")
    page.keyboard.press("Enter")
    assert names() == ["adam", "Zoë Adams"]
    press(form, "Zoë Adams")
    press(form, "Rename…")
    page.keyboard.type(" Ada  Ma\u200edam\n")
    assert re.match(r"Renamed\s+Ada Madam\n", shown(form))
    press(form, "Back to the list")
    assert names() == ["Ada Madam", "adam"]
    form.get_by_label("Order").select_option("Newest first")
    assert names() == ["adam", "Ada Madam"]

    for _ in range(25):
        site.store.record("command line", "compare")
    assert "Changed the name" not in press(form, "Recent activity")
    assert "Changed the name of Ada Madam\tThe key “first”" in press(form, "Older")
    tab(page, "Enrol")
    page.go_back()
    form.get_by_role("button", name="Newer").wait_for()


def test_an_enrolment_whose_reply_was_lost_says_what_is_stored(site, page):
    def send_and_lose(**files):
        drop(form, **files)
        form.get_by_label("Name").fill("Ann  Lee\u200f")
        page.route("**/v1/enroll", lose_reply, times=1)
        assert "may or may not have been stored" in press(form)

    def lose_reply(route):
        # The browser does not show an upload to the test, so the test stores it.
        site.store.enroll("Ann Lee", clip("linda-1"))
        route.abort()

    form = tab(page, "Enrol")
    send_and_lose(first=wav("linda-1"))
    text = plain(press(form))
    assert re.match("Ann Lee is enrolled, with these clips.*holds 1 clip", text, re.S), text
    send_and_lose(first=wav("linda-1"))
    drop(form, second=wav("linda-2"))
    assert "Stored under this name already: “first”. The rest has not" in plain(press(form))
    assert press(form, "Same person").startswith("Added 1 clip to Ann Lee")


def test_one_person_under_two_names_is_asked_about_and_can_be_merged(site, page):
    site.store.enroll("john", path("john-1"))
    drop(form := tab(page, "Enrol"), clip=wav("john-2", 0, 4))
    form.get_by_label("Name").fill("johnny")
    assert plain(press(form)).startswith("Is this john?")
    assert (site.store.count(), form.get_by_text("add the clips to john").count()) == (1, 1)
    assert press(form, "enrol a new person").startswith("Enrolled johnny")
    drop(found := tab(page, "Identify"), probe=wav("john-2", 4, 9))
    assert re.match("Not sure who.*merge them", plain(press(found)), re.S)
    press(form := tab(page, "People"), "johnny")
    press(form, "Merge…")
    page.keyboard.type("john\n")
    assert shown(form).startswith("Merged")
    assert press(tab(page, "Identify")).startswith("Speaker: john")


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


def test_a_wrong_live_answer_gets_new_digits(site, page):
    site.store.enroll("linda", path("linda-1"))
    site.microphone.write_bytes(coded(np.r_[clip("linda-2")[0], np.zeros(60 * RATE)]))
    (form := tab(page, "Verify")).get_by_label("Name").fill("linda")
    form.get_by_role("button", name="Get digits").click()
    before = digits(form)
    by_keyboard(page, form.get_by_role("button", name="Verify as I speak"))
    form.get_by_text("new digits above").wait_for()
    assert re.match("Rejected.*digits were not heard.*1 try is left", shown(form), re.S)
    assert digits(form) != before


def test_the_page_shows_who_speaks_now(site, tmp_path):
    pytest.importorskip("websockets")
    site.store.enroll(MARKUP, path("linda-2"))
    with tls_proxy(site.url, tmp_path) as port, site.visit(f"https://{HOST}:{port}/") as page:
        form = tab(page, "Live")
        by_keyboard(page, form.get_by_role("button", name="Start listening"))
        form.get_by_role("heading", name="Voice 1").wait_for()
        form.get_by_role("heading", name=MARKUP).wait_for()
        by_keyboard(page, form.get_by_role("button", name="Stop listening"))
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
