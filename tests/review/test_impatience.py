"""The page under slow replies and quick hands."""

import json

import pytest

from tests.review.pages import IDLE, at, hold_replies, let_go, record, shown_ml

pytestmark = pytest.mark.usefixtures("cohort")


def test_keys_take_their_turn_after_an_edit_that_is_on_its_way(browser, cohort):
    first = shown_ml(browser)
    hold_replies(browser)
    browser.press("b", "e", "Enter", "Enter", "Control+z")
    let_go(browser)
    assert shown_ml(browser) == first and browser.value("page.opened.state.canRedo")
    hold_replies(browser)
    browser.press("Enter", "ArrowLeft", "Enter", "Control+s")
    let_go(browser)
    assert record(cohort[0])["volume_ml"] < first - 0.5


def test_a_scan_that_still_loads_can_be_skipped_but_not_judged(browser, cohort):
    hold_replies(browser)
    browser.press("j", "a")
    assert "not on screen" in browser.text("#message")
    browser.press("r", "s")
    let_go(browser)
    assert (record(cohort[0])["review"], record(cohort[1])["review"]["verdict"]) == (None, "skipped")


def test_a_list_or_a_number_does_not_take_the_next_shortcut(browser):
    browser.press("b")
    browser.value(
        "void Object.assign(document.querySelector('#target'), {value: 'lesion'}).focus()",
    )
    browser.press("l")
    assert browser.value("[target.value, page.viewer.tool.kind]") == ["lesion", "lasso"]
    browser.click("#slices")
    browser.press("ArrowUp", "e", "b")
    assert browser.value("[slices.value, erase.checked, page.viewer.tool.kind]") == ["1", True, "brush"]


def test_discarding_asks_first(browser):
    first = shown_ml(browser)
    browser.press("b", "e", "Enter", "ArrowLeft", "Enter")
    edited = shown_ml(browser)
    browser.click("#discard")
    browser.press("a", "Enter")
    assert shown_ml(browser) == edited < first and browser.text("#progress") == "0 of 2 reviewed"
    browser.click("#discard")
    browser.click("#question [value=yes]")
    browser.wait("!page.opened.state.canUndo")
    assert shown_ml(browser) == first


def test_the_last_match_is_not_called_the_last_scan(browser):
    browser.press("/", *"a.nii", "Enter", "Escape")
    browser.wait(IDLE)
    browser.press("a")
    browser.wait(IDLE)
    assert "last match" in browser.text("#message") and "still to review" in browser.text("#message")


def test_the_ruler_measures_millimetres_by_mouse_and_by_keys(browser):
    browser.press("h")
    browser.drag(at(browser), at(browser, 60, 80))
    measured_mm = float(browser.text("#message").split()[3])
    assert measured_mm == pytest.approx(100 / browser.value("page.viewer.main.pixelsPerMm"), rel=0.02)
    start = browser.value("page.viewer.point[2]")
    browser.press("2", "Enter", "ArrowUp", "ArrowUp", "Enter")
    slices = browser.value("page.viewer.point[2]") - start
    assert slices > 0 and browser.text("#message") == f"The line is {9 * slices:.1f} mm long."
    assert not browser.value("page.opened.state.canUndo")


def test_a_failed_scan_names_its_cause_and_keeps_a_note(browser, root, batch, out, serve):
    (root / "cut.nii.gz").write_bytes((root / "a.nii.gz").read_bytes()[:3000])
    batch()
    browser.reload()
    browser.wait(IDLE)
    browser.press("/", *"cut.nii", "Enter", "Escape")
    assert "cut.nii.gz: is cut short" in browser.text("#trouble")
    assert "run the batch again" in browser.text("#trouble")
    browser.click("#note")
    browser.press(*"resend")
    browser.click("#skip")
    browser.wait("document.querySelector('#notes').textContent === 'Dr Who: resend'")
    assert "resend" in json.dumps(serve(out).queue())
