"""The app's page, in Chromium and in Firefox."""

import json
from base64 import b64encode

import pytest

from tests.review.pages import IDLE, hold_replies, let_go

SETTLED = "window.page?.status && !page.isBusy && !page.dropping.progress"


@pytest.fixture
def opened(browser, app):
    browser.go(app.server.address())
    browser.wait(SETTLED)
    browser.value("void addEventListener('error', (event) => (window.fault = event.message))")
    browser.value(
        "void addEventListener('unhandledrejection', (event) => (window.fault = `${event.reason}`))"
    )
    yield browser
    assert browser.value("window.fault ?? ''") == ""
    browser.go("about:blank")


def drop(browser, name, content):
    browser.value(
        f"""(() => {{
            const bytes = Uint8Array.from(atob('{b64encode(content).decode()}'), (c) => c.charCodeAt(0));
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([bytes], {json.dumps(name)}));
            document.body.dispatchEvent(new DragEvent('drop', {{dataTransfer, bubbles: true}}));
        }})()"""
    )


def test_from_a_drop_to_an_accepted_result_by_mouse(opened, workspace, scans):
    assert "Drop a scan here" in opened.value("document.body.innerText")
    drop(opened, "<b>a#%.nii.gz", scans[0])
    opened.wait(f"{IDLE} && {SETTLED}")
    assert opened.text("#name") == "<b>a#%.nii.gz" and "mL" in opened.text("#volume b")

    opened.click("#show-options")
    opened.wait("document.querySelector('#options').open")
    opened.click("[name=height]")
    opened.press(*"1,8", "Enter")
    opened.wait("document.querySelector('#options [role=alert]').textContent.includes('not plausible')")
    opened.press("Backspace", "Backspace", *"80")
    opened.click("[value=segments]")
    opened.click("#options button:not([type])")
    opened.wait(f"{IDLE} && {SETTLED} && page.opened.state.operations.length")

    opened.click("#show-options")
    opened.wait("document.querySelector('#options').open")
    opened.value("void (document.querySelector('[name=operation]').selectedIndex = 2)")
    opened.click("#options button:not([type])")
    opened.wait(f"{IDLE} && {SETTLED} && page.opened.state.resect.length")
    assert "Remnant" in opened.text("#remnant") and opened.text("#accept").startswith("Accept")

    opened.value("void (document.querySelector('#operation').selectedIndex = 1)")
    opened.click("#accept")
    opened.wait(f"{IDLE} && {SETTLED} && page.opened.entry.verdict && page.opened.entry.status === 'ok'")
    record = json.loads(next(workspace.glob("*/result.json")).read_text())
    assert (record["review"]["verdict"], record["options"]["height_cm"]) == ("accepted", 180)
    assert "remnant" in record["structures"]

    drop(opened, "b.nii.gz", scans[1][:3000])
    opened.wait("document.querySelector('#trouble').textContent.includes('b.nii.gz: is cut short')")
    opened.click("#remove")
    opened.click("#question [value=yes]")
    opened.wait(f"{IDLE} && page.queue.entries.length === 1")


def test_the_demo_removal_and_quitting_by_keys(opened, app, workspace):
    def use(selector):
        opened.value(f"void document.querySelector({selector!r}).focus()")
        opened.press("Enter")

    use("#demo")
    opened.wait(f"{IDLE} && {SETTLED}")
    use("#remove")
    opened.press("Enter")
    assert opened.text("#name") == "synthetic-demo.nii.gz" and not opened.value("question.open")
    use("#remove")
    opened.press("Tab", "Enter")
    opened.wait("!document.querySelector('#welcome').hidden")
    opened.press("a", "j", "w", "Control+s")
    assert not list((workspace / "scans").iterdir())
    use("#quit")
    opened.wait("document.body.innerText.includes('has stopped')")
    app.thread.join(60)
    assert not app.thread.is_alive()


def test_by_keys_alone_with_slow_replies_and_every_key_pressed_twice(opened, workspace):
    def tab_to(selector):
        for _ in range(80):
            if opened.value(f"document.activeElement.matches({selector!r})"):
                return
            opened.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#demo")
    hold_replies(opened)
    opened.press("Enter", "Enter", "a")
    let_go(opened)
    opened.wait(SETTLED)
    assert [path.name for path in (workspace / "scans").iterdir()] == ["synthetic-demo.nii.gz"]

    tab_to("#show-options")
    hold_replies(opened)
    opened.press("Enter", "Enter")
    let_go(opened)
    opened.wait("document.querySelector('#options').open")
    tab_to("[name=weight]")
    hold_replies(opened)
    opened.press(*"70", "Enter", "Enter", "a")
    let_go(opened)
    opened.wait(f"!document.querySelector('#options').open && {IDLE} && {SETTLED}")
    record = json.loads(next(workspace.glob("*/result.json")).read_text())
    assert (record["options"]["weight_kg"], record["review"]) == (70, None)
