"""The page, served by the real server, in Chromium and in Firefox."""

import shutil

import nibabel
import numpy as np
import pytest

import liverflow
from tests.batches import volume_of
from tests.review.pages import HOSTILE, IDLE, at, record, shown_ml


def test_a_lesion_is_marked_dismissed_and_confirmed_by_keys(browser, cohort):
    browser.press("m", "Enter")
    browser.wait(f"{IDLE} && page.opened.previewBack.length")
    assert "lesion 1" in browser.text("#volume")
    browser.press("Enter")
    browser.wait(f"{IDLE} && page.lesions.selected")
    browser.press("x")
    browser.wait(IDLE)
    assert "dismissed" in browser.text("#lesion-list")
    assert not browser.value("page.viewer.layers.lesion.includes(1)")
    browser.press("c", "i", "a")
    browser.wait(IDLE)
    burden = record(cohort[0])["lesion_burden"]
    assert (burden["count"], burden["checked"]) == (1, True)


def test_by_mouse(browser, cohort):
    first = shown_ml(browser)
    browser.click("[data-tool=lasso]")
    browser.click("#erase")
    browser.drag(*(at(browser, *corner) for corner in ((-25, -25), (25, -25), (25, 25), (-25, 25))))
    holed = shown_ml(browser)
    assert holed < first - 5

    browser.click("[data-tool=pour]")
    browser.drag(at(browser))
    assert shown_ml(browser) > holed + 5
    browser.click("#undo")
    assert shown_ml(browser) == holed

    browser.click("[data-tool=drain]")
    start = at(browser, 0, -35)
    browser.drag(start, release=False)
    previewed = shown_ml(browser)
    browser.move(start[0] + 58, start[1])
    browser.wait("document.querySelector('#message').textContent.includes('+6')")
    more = shown_ml(browser)
    assert more < previewed < holed and "if you let go" in browser.text("#volume")
    browser.button(down=False)
    assert shown_ml(browser) == more

    browser.reload()
    assert shown_ml(browser) == more and "back" in browser.text("#message")
    browser.click("#undo")
    assert shown_ml(browser) == holed
    browser.click("#accept")
    browser.wait(IDLE)
    assert record(cohort[0])["volume_ml"] == pytest.approx(holed, abs=0.51)
    assert record(cohort[0])["volume_ml"] == volume_of(cohort[0] / "liver.nii.gz")
    assert (browser.text("#progress"), browser.text("#name")) == (
        "1 of 2 reviewed",
        record(cohort[1])["input"],
    )
    assert HOSTILE in browser.text("#queue") and browser.value("document.images.length") == 0
    names = browser.value("performance.getEntriesByType('resource').map(({name}) => new URL(name).origin)")
    assert set(names) == {browser.value("location.origin")}


def test_by_keyboard_alone(browser, cohort):
    first = shown_ml(browser)
    browser.press("b", "e", "Enter", *["ArrowRight"] * 4, "Enter")
    brushed = shown_ml(browser)
    assert brushed < first
    browser.press("Control+z")
    assert shown_ml(browser) == first
    browser.press("Control+y", *["Shift+ArrowUp"] * 4)
    assert shown_ml(browser) == brushed

    browser.press("d", "Enter")
    previewed = shown_ml(browser)
    browser.press(*["ArrowUp"] * 6)
    assert shown_ml(browser) < previewed < brushed
    browser.press("Escape")
    assert shown_ml(browser) == brushed

    browser.press("l", "e", "t", "Enter", *["ArrowLeft"] * 3, *["ArrowUp"] * 3, *["ArrowRight"] * 3, "Enter")
    browser.wait(IDLE)
    assert "1 confirmed" in browser.text("#lesion-count")
    browser.press("n", *"a scar", "Enter", "a")
    browser.wait(IDLE)
    assert (record(cohort[0])["review"]["verdict"], record(cohort[0])["review"]["note"]) == (
        "accepted",
        "a scar",
    )
    assert np.any(nibabel.load(cohort[0] / "lesions.nii.gz").dataobj)

    browser.wait("performance.now() - page.verdicts.judgedAt > 300")
    browser.press("r")
    browser.wait(IDLE)
    assert (record(cohort[1])["review"]["verdict"], record(cohort[1])["volume_ml"]) == ("rejected", None)
    assert (browser.text("#volume b"), browser.text("#progress")) == ("No volume", "2 of 2 reviewed")
    browser.press("/", *"scar", "Enter")
    browser.wait(IDLE)
    assert browser.value("document.querySelectorAll('#queue button').length") == 1
    assert browser.text("#given").startswith("accepted by Dr Who")


@pytest.mark.usefixtures("no_other_copies")
def test_a_stale_tab_catches_up_and_a_moved_scan_is_named(browser, cohort, out, root, serve):
    other = serve(out)
    other.open(record(cohort[0])["input"])
    other.erase()
    browser.press("a")
    browser.wait("document.querySelector('#failure').textContent.includes('Not accepted')")
    assert record(cohort[0])["review"] is None and browser.text("#progress") == "0 of 2 reviewed"
    browser.wait(IDLE)
    browser.press("k")
    assert shown_ml(browser) == round(other.ml())

    shutil.move(root, root.with_name("other") / "disk/elsewhere")
    browser.go(serve(out).server.address())
    browser.wait("document.querySelector('#trouble').textContent.includes('--scans')")


def test_no_verdict_goes_to_a_scan_that_was_not_seen(browser, cohort):
    browser.value("void (document.querySelector('#search').focus(), page.open(page.queue.entries[1]))")
    browser.wait(IDLE)
    browser.press("a", "r")
    assert browser.value("document.querySelector('#search').value") == "ar"
    browser.press("Backspace", "Backspace", "Escape", "k")
    browser.wait(IDLE)

    browser.value(
        "void document.querySelector('#accept').dispatchEvent(new MouseEvent('click', {detail: 1}))"
    )
    browser.wait(f"{IDLE} && performance.now() - page.verdicts.judgedAt > 300")
    browser.value(
        "void document.querySelector('#accept').dispatchEvent(new MouseEvent('click', {detail: 2}))"
    )
    browser.wait(IDLE)
    assert [bool(record(folder)["review"]) for folder in cohort] == [True, False]
    assert browser.text("#last").startswith(f"You accepted {record(cohort[0])['input']}.")
    browser.click("#take-back")
    browser.wait(IDLE)
    assert (record(cohort[0])["review"], browser.text("#name")) == (None, record(cohort[0])["input"])


def test_a_note_is_kept_without_a_verdict_and_after_a_refused_one(browser, cohort):
    browser.press("n", *"odd", "Enter", "j")
    browser.wait(IDLE)
    liverflow.reject(cohort[1], by="Bo", note="It leaks.")
    browser.press("n", *"fine", "Enter", "a")
    browser.wait(f"{IDLE} && document.querySelector('#failure').textContent.includes('Not accepted')")
    assert browser.text("#notes") == "Dr Who: odd"
    browser.press("j")
    browser.wait(IDLE)
    assert browser.text("#given").startswith("rejected by Bo") and browser.text("#notes") == "Bo: It leaks."
    assert browser.value("document.querySelector('#note').value") == "fine"
