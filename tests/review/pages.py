"""Fixtures and measures for tests of the page in a browser."""

import json

import pytest

from tests.review import browsers

HOSTILE = "b<img src=x onerror=alert(1)>#%.nii.gz"
IDLE = "document.body.dataset.ready && document.body.ariaBusy === 'false' && page.hasBeenSeen"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, program, tmp_path_factory):
    with getattr(browsers, request.param)(program, tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def cohort(add_scan, batch, out, serve, browser):
    """Two scans, of which the first is open. Gives their folders, in the queue's order."""
    add_scan("a.nii.gz"), add_scan(HOSTILE, seed=1)
    batch()
    client = serve(out)
    browser.go(client.server.address())
    browser.wait(IDLE)
    browser.value("void addEventListener('error', (event) => (window.fault = event.message))")
    yield [out / entry["id"] for entry in client.queue()]
    assert browser.value("window.fault ?? ''") == ""
    browser.go("about:blank")


def shown_ml(browser):
    """The figure on the page, which is also that of the voxels that it draws."""
    browser.wait(IDLE)
    figure = float(browser.text("#volume b").split()[0])
    assert browser.value("page.viewer.layers.liver.reduce((a, b) => a + b)") * 0.144 == pytest.approx(
        figure, abs=0.51
    )
    return figure


def at(browser, right=0, down=0):
    """On the screen, this many pixels from the cursor in the axial plane."""
    box = browser.value("page.viewer.main.canvas.getBoundingClientRect().toJSON()")
    cursor = browser.value("page.viewer.main.onScreen(page.viewer.point).toJSON()")
    return box["x"] + cursor["x"] + right, box["y"] + cursor["y"] + down


def record(folder):
    return json.loads((folder / "result.json").read_text())


def hold_replies(browser):
    browser.value(
        "void (window.quick ??= fetch, window.held = new Promise((go) => (window.letGo = go)),"
        " window.fetch = (...sent) => held.then(() => quick(...sent)))"
    )


def let_go(browser):
    browser.value("void letGo()")
    browser.wait(IDLE)
