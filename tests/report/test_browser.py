"""The page in headless Chromium."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import liverflow
from liverflow.anatomy.structures import STRUCTURES
from liverflow.imaging.volume import Source
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import LabelMap, Region
from liverflow.writers.report.document import render_report
from tests.report.canvases import PURPLE, RED, YELLOW, find, pixels, slice_of
from tests.results import result_of


@pytest.mark.parametrize("reorder", [None, ((2, 0, 1), (0, 2))])
def test_planes_are_radiological_and_in_true_proportions(show, segmented, reorder):
    page = show(segmented(reorder=reorder))
    # The ball's left and top edges in millimetres from the body's, the body's size, and its labels.
    for pane, corner_mm, size_mm, sides in [
        ("axial", (21, 24), (282, 228), "RLAP"),
        ("coronal", (21, 20), (282, 200), "RLSI"),
        ("sagittal", (24, 20), (228, 200), "APSI"),
    ]:
        body = find(page, pane, 25)
        pixel_mm = size_mm / (body[1] - body[0])
        assert pixel_mm[0] == pytest.approx(pixel_mm[1], rel=0.02)
        for kind in (YELLOW, 110):
            found_mm = (find(page, pane, kind) - body[0]) * pixel_mm
            assert found_mm == pytest.approx(np.add(corner_mm, [[0], [100]]), abs=3.5), (pane, kind)
        assert "".join(page.locator(f"#{pane} .side").all_inner_texts()) == sides


def test_wheel_keys_slider_and_click_move_through_the_slices(show, segmented):
    page = show(segmented())
    first = slice_of(page, "axial")
    page.hover("#axial canvas")
    page.mouse.wheel(0, 100)
    page.get_by_text(f"slice {first - 1} of 40").wait_for()
    page.focus("#axial canvas")
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    assert slice_of(page, "axial") == first + 2
    page.locator("#axial input").fill("4")
    assert (slice_of(page, "axial"), find(page, "axial", YELLOW)) == (4, None)
    assert page.inner_text("#axial output") == "slice 4 of 40 · I 83 mm"
    box = page.locator("#axial canvas").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2 - 2, box["y"] + box["height"] / 2 - 2)
    assert (slice_of(page, "sagittal"), slice_of(page, "coronal")) == (51, 61)


def test_arrow_keys_stay_with_the_page_until_a_plane_has_the_focus(show, planned):
    page = show(planned)
    first = slice_of(page, "axial")
    page.hover("#axial canvas")
    page.keyboard.press("ArrowDown")
    page.wait_for_function("() => scrollY > 0")
    assert slice_of(page, "axial") == first


def test_reset_restores_the_whole_first_view(show, planned):
    page = show(planned)
    panes = ("axial", "coronal", "sagittal", "surface")
    first = [pixels(page, pane) for pane in panes]
    for target, keys in {
        "#axial canvas": ("+", "Shift+ArrowLeft", "ArrowUp"),
        "#surface canvas": ("ArrowUp",),
    }.items():
        for key in keys:
            page.press(target, key)
    page.locator("#level").fill("0.1")
    page.uncheck("[data-layer=segments]")
    page.click("aside >> text=Left lateral")
    page.select_option("#map", "0")
    page.click("#sagittal button")
    page.keyboard.press("o")
    assert not any(np.array_equal(pixels(page, pane), old) for pane, old in zip(panes, first, strict=True))
    page.click("#reset")
    assert all(np.array_equal(pixels(page, pane), old) for pane, old in zip(panes, first, strict=True))


def test_the_outline_switches_off_and_the_window_changes(show, segmented):
    page = show(segmented())
    page.uncheck("#outline")
    assert [find(page, pane, YELLOW) for pane in ("axial", "coronal", "sagittal")] == [None] * 3
    page.keyboard.press("o")
    assert find(page, "axial", YELLOW) is not None
    ball = find(page, "axial", 110)
    page.locator("#level").fill("0.1")
    assert find(page, "axial", 110)[1, 0] > 2 * ball[1, 0]


def test_zoom_keeps_the_point_under_the_pointer_and_a_drag_pans(show, segmented):
    page = show(segmented())
    before, box = find(page, "axial", YELLOW), page.locator("#axial canvas").bounding_box()
    x, y = before.mean(axis=0) + np.array([box["x"], box["y"]])
    page.mouse.move(x, y)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.wait_for_function("() => viewer.main.zoom > 1")
    page.keyboard.up("Control")
    zoomed = find(page, "axial", YELLOW)
    assert zoomed.mean(axis=0) == pytest.approx(before.mean(axis=0), abs=2)
    assert np.ptp(zoomed, axis=0) / np.ptp(before, axis=0) == pytest.approx(1.28, abs=0.03)
    page.mouse.down(button="middle")
    page.mouse.move(x + 40, y + 20)
    assert find(page, "axial", YELLOW) - zoomed == pytest.approx(np.array([[40, 20]] * 2), abs=1)


def test_the_least_sure_slices_are_one_click_away(show, segmented):
    unsure_mm2 = np.zeros(40)
    unsure_mm2[[17, 18, 33]] = 500, 400, 300
    page = show(segmented(reorder=((0, 1, 2), (2,)), unsure_mm2=unsure_mm2))
    assert page.locator(".unsure button").all_inner_texts() == ["slice 23", "slice 7"]
    page.get_by_text("slice 7").click()
    assert (slice_of(page, "axial"), page.input_value("#axial input")) == (7, "7")


def test_a_finding_leads_to_its_place(show, segmented):
    page = show(segmented("doubtful", findings=(Finding("a", "Here.", (-46.5, 21.0, -62.5)),)))
    page.locator("#axial input").fill("30")
    page.get_by_text("See slice 8").press("Enter")
    places = [text.split(" · ")[1] for text in page.locator(".pane output").all_inner_texts()]
    assert places == ["I 63 mm", "A 21 mm", "L 47 mm"]


def test_a_coronal_scan_has_its_own_slices_in_the_large_plane(show, segmented):
    plain = segmented()
    affine = plain.scan.affine @ np.diag([1, 3, 1, 1])
    page = show(result_of(liverflow.Volume(plain.scan.array[:, ::3], affine), plain.mask[:, ::3]))
    assert (
        page.locator("#coronal").bounding_box()["height"]
        > 1.9 * page.locator("#axial").bounding_box()["height"]
    )
    assert page.inner_text("#coronal output").startswith("slice")


def test_each_region_has_its_colour_and_the_removed_part_is_set_off(show, segmented):
    plain = segmented()
    right, front, top = np.ogrid[-148.5:150:3, -119:120:2, -97.5:100:5]

    def region(name, mask):
        return Region(STRUCTURES[name], LabelMap(mask, plain.scan.affine), "ok", plain.liver.origin)

    def ball(x, radius):
        return (right - x) ** 2 + (front - 40) ** 2 + (top - 30) ** 2 <= radius**2

    result = plain.with_regions(region("lesion", ball(70, 20)), region("spleen", ball(-70, 30)))
    page = show(result)
    for pane in ("axial", "coronal"):
        liver, lesion, spleen = (find(page, pane, colour) for colour in (YELLOW, RED, PURPLE))
        assert liver[0, 0] < lesion[0, 0] < lesion[1, 0] < liver[1, 0] < spleen[0, 0]
    red, _, blue, _ = np.moveaxis(pixels(page, "surface"), 2, 0)
    assert (blue > red + 40).any() and (red > 2.5 * blue + 20).any()

    def pieces():
        return ndimage.label(pixels(page, "surface")[..., 3])[1]

    assert pieces() == 2
    page = show(result.with_regions(region("graft", plain.mask & (right > 100))))
    page.uncheck("#surface input")
    assert pieces() == 3
    page.uncheck("[data-layer=graft]")
    assert pieces() == 2


def test_the_surface_is_round_and_turns_by_mouse_and_keyboard(show, segmented):
    page = show(segmented())
    height, width = np.ptp(np.argwhere(pixels(page, "surface")[..., 3]), axis=0)
    assert width == pytest.approx(height, rel=0.04)
    assert page.locator("#surface .side").all_inner_texts() == ["R", "L", "S"]
    box = page.locator("#surface").bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 175, box["y"] + 100)
    assert page.locator("#surface .side").all_inner_texts() == ["P", "A", "S"]
    for _ in range(6):
        page.keyboard.press("ArrowRight")
    assert page.locator("#surface .side").all_inner_texts() == ["L", "R", "S"]


def test_users_text_stays_text(show, segmented):
    text = "</script><img src=x onerror=alert(1)>{{ 7*7 }}<!--"
    page = show(
        segmented(
            source=Source(Path(text), stack_id="1", description=text, name=text),
            findings=(Finding("a", text),),
        )
    )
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
            name, number = (pane.locator(part).bounding_box() for part in ("button", "output"))
            assert name["x"] + name["width"] <= number["x"] <= box["x"] + box["width"] - number["width"]


def test_without_scripts_three_planes_and_the_figures_show(browser, segmented):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(render_report(segmented()).decode())
    assert page.locator("noscript figcaption").all_inner_texts()[0].split() == ["Axial", "slice", "27"]
    assert page.locator("noscript img").first.bounding_box()["width"] > 400
    assert page.is_visible(".pairs") and not page.is_visible("#axial")
    page.close()


def touch(page, kind, *points):
    touches = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
    page.touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})


@pytest.mark.parametrize(
    ("pane", "zoom"), [("axial", "viewer.main.zoom"), ("surface", "viewer.surface.zoom")]
)
def test_a_pinch_zooms_and_leaves_the_slices_alone(show, segmented, pane, zoom):
    page = show(segmented(), has_touch=True)
    page.touches = page.context.new_cdp_session(page)
    box, before = page.locator(f"#{pane} canvas").bounding_box(), page.evaluate("viewer.point")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    touch(page, "touchStart", (x, y - 20))
    touch(page, "touchStart", (x, y - 20), (x, y + 20))
    for reach in (40, 60):
        touch(page, "touchMove", (x, y - reach), (x, y + reach))
    touch(page, "touchEnd")
    assert page.evaluate(zoom) == pytest.approx(3, rel=0.02)
    assert page.evaluate("[viewer.point, scrollY, viewer.surface.tilt]") == [before, 0, 0]


def test_the_surface_zooms_and_can_fill_the_window(show, segmented):
    page = show(segmented())

    def width():
        return np.ptp(np.argwhere(pixels(page, "surface")[..., 3])[:, 1])

    before = width()
    page.press("#surface canvas", "+")
    assert width() / before == pytest.approx(1.4, rel=0.03)
    page.click("#surface button")
    assert page.locator("#surface").bounding_box()["width"] > 1200
    page.keyboard.press("Escape")
    assert page.locator("#surface").bounding_box()["width"] < 500
