"""The page in headless Chromium."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import liverflow
from liverflow.findings import Finding
from liverflow.prediction import Stages
from liverflow.volume import Source
from liverflow.writers.report import render_report

# The box around a canvas's pixels of one kind, as fractions of the canvas: left, top, right, bottom.
FIND = """(canvas, kind) => {
  const { width, height } = canvas;
  const copy = new OffscreenCanvas(width, height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, width, height);
  const box = [1, 1, 0, 0];
  for (let i = 0; i < data.length; i += 4) {
    const [red, blue] = [data[i], data[i + 2]];
    if (!(kind === "outline" ? red - blue > 100 : red === blue && red > 110)) continue;
    const [x, y] = [((i / 4) % width + 0.5) / width, (Math.floor(i / 4 / width) + 0.5) / height];
    if (y > 0.85) break; // the scale bar
    box.splice(0, 4, Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y));
  }
  return box[2] ? box : null;
}"""


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a result's report. Every test also fails on a request, a logged message or an error."""
    page, path, events = browser.new_page(viewport={"width": 1366, "height": 720}), tmp_path / "r.html", []
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(str(what)))

    def open_report(result):
        path.write_bytes(render_report(result))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert [event for event in events if not event.startswith("data:")] == []


def find(page, pane, kind):
    return page.locator(f"#{pane} canvas").evaluate(FIND, kind)


def slice_of(page, pane):
    return int(page.locator(f"#{pane} output").inner_text().split()[0])


@pytest.mark.parametrize("reorder", [None, ((2, 0, 1), (0, 2))])
def test_planes_are_radiological_and_in_true_proportions(show, segmented, reorder):
    page = show(segmented(reorder=reorder))
    # The ball's left and top edges in millimetres from the picture's, the picture's size, and its labels.
    for pane, corner_mm, size_mm, sides in [
        ("axial", (30, 30), (300, 240), "RLAP"),
        ("coronal", (30, 20), (300, 200), "RLSI"),
        ("sagittal", (30, 20), (240, 200), "APSI"),
    ]:
        for kind in ("outline", "bright"):
            found_mm = np.reshape(find(page, pane, kind), (2, 2)) * size_mm
            assert found_mm == pytest.approx(np.add(corner_mm, [[0], [100]]), abs=3), (pane, kind)
        canvas = page.locator(f"#{pane} canvas")
        assert canvas.evaluate("c => c.width / c.height") == pytest.approx(np.divide(*size_mm), rel=0.01)
        assert canvas.evaluate("c => getComputedStyle(c).objectFit") == "contain"
        assert "".join(page.locator(f"#{pane} .side").all_inner_texts()) == sides


def test_wheel_keys_slider_and_click_move_through_the_slices(show, segmented):
    page = show(segmented())
    first = slice_of(page, "axial")
    page.hover("#axial canvas")
    page.mouse.wheel(0, 100)
    page.wait_for_function(f"() => document.querySelector('#axial output').value === '{first - 1} / 40'")
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    assert slice_of(page, "axial") == first + 2
    page.locator("#axial input").fill("3")
    assert (slice_of(page, "axial"), find(page, "axial", "outline")) == (4, None)
    box = page.locator("#axial canvas").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2 - 2, box["y"] + box["height"] / 2 - 1)
    assert (slice_of(page, "sagittal"), slice_of(page, "coronal")) == (51, 61)
    page.click("#reset")
    assert slice_of(page, "axial") == first


def test_the_outline_switches_off_and_the_window_changes(show, segmented):
    page = show(segmented())
    page.uncheck("#outline")
    assert [find(page, pane, "outline") for pane in ("axial", "coronal", "sagittal")] == [None] * 3
    page.keyboard.press("o")
    assert find(page, "axial", "outline")
    page.locator("#level").fill("0.1")
    assert find(page, "axial", "bright")[2] > 0.9


def test_the_least_sure_slices_are_one_click_away(show, segmented):
    unsure_mm2 = np.zeros(40)
    unsure_mm2[[17, 18, 33]] = 500, 400, 300
    page = show(segmented(reorder=((0, 1, 2), (2,)), unsure_mm2=unsure_mm2))
    assert page.locator("[data-slice]").all_inner_texts() == ["slice 23", "slice 7"]
    page.get_by_text("slice 7").click()
    assert (slice_of(page, "axial"), page.input_value("#axial input")) == (7, "33")


def test_the_surface_is_round_and_turns(show, segmented):
    page = show(segmented())
    left, top, right, _ = page.locator("#surface canvas").evaluate(FIND.replace("> 100", "> 20"), "outline")
    assert 640 * (right - left) == pytest.approx(520 * (1 - 2 * top), rel=0.04)
    assert page.locator("#surface .side").all_inner_texts() == ["R", "L", "S"]
    box = page.locator("#surface").bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 175, box["y"] + 100)
    assert page.locator("#surface .side").all_inner_texts() == ["P", "A", "S"]


def test_users_text_stays_text(show, segmented):
    text = "</script><img src=x onerror=alert(1)>{{ 7*7 }}<!--"
    page = show(segmented(source=Source(Path(text), "1", description=text), findings=(Finding("a", text),)))
    assert page.inner_text("body").count(text) == 4
    assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize("status", ["ok", "partial", "doubtful", "no_liver"])
def test_the_first_screen_holds_all_planes_on_a_laptop_and_a_phone(show, segmented, status):
    page = show(segmented(status, findings=(Finding("a", "Something that the reader should know."),)))
    for width, height in ((1366, 720), (375, 740)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for pane in page.locator(".pane").all():
            box = pane.bounding_box()
            assert box["height"] > 150 and box["y"] + box["height"] <= height


def test_without_scripts_one_slice_and_the_figures_show(browser, segmented):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(render_report(segmented()).decode())
    assert page.locator("noscript img").bounding_box()["width"] == 480
    assert page.is_visible(".measurements") and not page.is_visible("#axial")
    page.close()


@pytest.fixture(scope="module")
def fullest(segmented):
    """Stages, findings, nine labels, the standard volume and a fat map: more than any one run gives."""
    plain = segmented()
    scan, labels = plain.scan, plain.mask * (1 + np.arange(100) // 4 % 9)[:, None, None]
    pair = {"water": scan.with_array(scan.array + 0.0), "fat": scan.with_array(scan.array / 9)}
    pair = {role: liverflow.Volume(image.array, image.affine) for role, image in pair.items()}
    result = liverflow.measure(scan, labels, height_cm=180, weight_kg=80, fat_fraction=pair)
    titles = ["Vessel removal", "Terrain", *(f"Stage with a name {number}" for number in range(8))]
    stages = Stages(dict.fromkeys(titles, scan.array[:, :, 25]), {"Distribution": np.hanning(256)})
    findings = (*result.findings, *[Finding("a", "A long sentence for the reader. " * 4)] * 3)
    liver = replace(result.liver, findings=findings, origin=replace(result.liver.origin, model=plain.model))
    return replace(result.with_regions(liver), stages=lambda: stages)


def test_the_fullest_report_prints_on_one_page(show, fullest):
    page = show(fullest)
    assert page.locator(".labels tr").count() == 9 and page.locator(".fat img").count() == 1
    captions = page.locator(".stages figcaption").all_inner_texts()
    assert captions[:3] == ["1. Vessel removal", "2. Distribution", "3. Terrain"]
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1, paper
