from urllib.parse import urlsplit

import pytest

from tests.server.browser import chromium, serving
from tests.studies.listening.stimuli import write_stimuli
from voxfuse.studies.listening.experiment import Experiment

MARKUP = "<img src=x>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def heading(page, text):
    page.get_by_role("heading", name=text).wait_for()


def begin(page, url):
    page.goto(url)
    heading(page, "Listening test")
    if page.locator("#resume").is_visible():
        page.keyboard.press("Tab")
    for text in ("41", "F", MARKUP, "N"):
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    for key in ("Tab", "ArrowDown", "Tab", "Enter"):
        page.keyboard.press(key)
    heading(page, "Test 1 of 3: item 1 of 2")


def answer(page, *keys):
    """Play the item, faster than life, and answer it by the keyboard."""
    assert page.locator("[name=answer]").first.is_disabled()
    page.locator("audio").evaluate("audio => audio.defaultPlaybackRate = 16")
    if page.locator("h1:focus").count():
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.get_by_text("You can answer now").wait_for()
    for key in ("Tab", *keys, "Tab", "Enter"):
        page.keyboard.press(key)


def test_two_listeners_by_keyboard_through_a_reload_and_a_killed_server(browser, tmp_path):
    command = ["listen", "serve", write_stimuli(tmp_path), "--out", tmp_path / "out"]
    command += ["--items=2", "--choice", MARKUP]
    context, requested, faults = browser.new_context(), [], []
    context.on("request", lambda request: requested.append(request.url))
    context.on("weberror", faults.append)
    page, other = context.new_page(), context.new_page()
    with serving(*command) as (url, _):
        begin(other, url)
        begin(page, url)
        answer(page, "Space")
        answer(other, "ArrowDown")
        heading(other, "Test 1 of 3: item 2 of 2")
        other.close()
        heading(page, "Test 1 of 3: item 2 of 2")
        page.reload()
        heading(page, "Test 1 of 3: item 2 of 2")
        page.get_by_role("button", name="Play").click()
        page.get_by_role("radio", name="No").check()

    page.get_by_role("button", name="Save").click()
    page.get_by_text("cannot be reached").wait_for()
    with serving(*command, port=urlsplit(url).port):
        page.get_by_role("button", name="Save").dblclick()
        heading(page, "Test 2 of 3: item 1 of 2")
        page.goto(url)
        page.get_by_role("link", name="go on with it").click()
        for title, key in [
            ("Test 2 of 3: item 1 of 2", "ArrowDown"),
            ("Test 2 of 3: item 2 of 2", "Space"),
            ("Test 3 of 3: item 1 of 2", "I"),
            ("Test 3 of 3: item 2 of 2", "ArrowDown"),
        ]:
            heading(page, title)
            assert "secret" not in page.content().lower()
            assert page.locator("img").count() == 0
            answer(page, key)
        heading(page, "Thank you")
        page.goto(f"{url}#mistyped")
        page.get_by_text("belongs to no listener").wait_for()

    stopped, finished = Experiment.open(tmp_path / "out").listeners()
    assert stopped.answers == ["No"]
    assert finished.answers == ["Yes", "No", "No", "Yes", "Irish", MARKUP]
    assert list(finished.profile.model_dump().values()) == [41, "female", False, MARKUP, "native"]
    assert [one for one in requested if not one.removeprefix("blob:").startswith(url)] == []
    assert faults == []
