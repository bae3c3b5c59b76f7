"""What a tumour board does with the report: choose an operation, look at a map, and print it."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import liverflow
from liverflow.pipeline.lesions import measured, with_total
from liverflow.segmentation.findings import Finding
from tests.report.canvases import labels_on, pixels, slice_of
from tests.report.layout import SCRIPT, layout_faults


def headline(page):
    return " ".join(page.locator("h1:visible").inner_text().split())


def hatched_ml(page):
    """Of the voxels that the planes draw as removed."""
    return page.evaluate("""() => {
      const cut = viewer.regions.find(({ style }) => style === "removed");
      const count = cut ? viewer.layers[cut.layer].filter((label) => cut.values.includes(label)).length : 0;
      return viewer.scene.spacingMm.reduce((product, mm) => product * mm, count / 1000);
    }""")


def test_the_headline_and_the_pictures_follow_the_chosen_operation(show, planned):
    page, figures = show(planned), planned.resection
    functional_ml = figures.remnant_ml.value - figures.remnant_lesion_ml
    expected = (
        f"Right hepatectomy: functional remnant {functional_ml:.0f} mL, {figures.remnant_percent.value:.1f} %"
    )
    assert headline(page).startswith(expected)
    assert hatched_ml(page) == pytest.approx(figures.graft_ml.value)
    first = pixels(page, "surface")

    page.click("#operations >> text=Left lateral sectionectomy")
    assert headline(page).startswith("Left lateral sectionectomy") and page.evaluate("scrollY") == 0
    assert "not the operation that the result was saved with" in page.inner_text("header")
    assert "in the remnant" not in page.inner_text(".findings")
    assert hatched_ml(page) == pytest.approx(planned.regions["left_lateral"].volume_ml)
    assert {"II", "III"} & set(labels_on(page, "axial"))
    assert not np.array_equal(pixels(page, "surface"), first)

    page.get_by_role("button", name="No operation").press("Enter")
    assert headline(page).startswith(f"2 lesions, in all {planned.burden.volume_ml:.1f} mL")
    assert hatched_ml(page) == 0 and "%" not in headline(page)


def test_a_lesion_is_one_click_away_and_a_candidate_counts_in_nothing(show, planned):
    large, small = planned.lesions
    proposed = planned.with_regions(replace(small, standing="candidate"))
    page = show(measured(with_total(proposed)))
    assert f"1 lesion, {large.volume_ml:.1f} mL 1 lesion candidate" in " ".join(
        page.inner_text("header").split()
    )
    page.click("#lesions >> text=Candidate 2")
    assert slice_of(page, "axial") == small.lesion.diameter_slice + 1 and "2?" in labels_on(page, "axial")
    assert {"1", "2?"} <= set(labels_on(page, "surface"))


def test_the_cut_stays_when_the_segments_are_switched_off(show, planned):
    page = show(planned)
    page.uncheck("#surface input")
    assert {"II", "IV", "VIII"} <= set(labels_on(page, "surface"))
    page.click("aside >> text=Left hepatectomy")
    page.uncheck("[data-layer=segments]")
    assert labels_on(page, "surface") == []
    red, green, _, _ = np.moveaxis(pixels(page, "surface"), 2, 0)
    assert np.argwhere(green > red + 30)[:, 1].mean() < np.argwhere(red > green + 20)[:, 1].mean()
    hatched = pixels(page, "axial")
    page.uncheck("[data-layer=graft]")
    assert (pixels(page, "axial") != hatched).any(axis=2).mean() > 0.01


def test_lesions_show_only_through_a_translucent_surface(show, planned):
    page = show(planned)
    page.uncheck("[data-layer=segments]")
    page.click("text=No operation")

    def lesions():
        red, green, _, _ = np.moveaxis(pixels(page, "surface"), 2, 0)
        return ndimage.label(ndimage.binary_opening(red > 2.2 * green + 10, iterations=4))[
            1
        ]  # not their labels

    assert lesions() == 2
    page.uncheck("#surface input")
    assert lesions() == 0


def test_territories_are_told_apart_and_hide_no_lesion(show, segmented):
    plain = segmented()
    labels = plain.mask * np.digitize(np.arange(100), (0, 68, 78))[:, None, None]
    labels[71:75, 75:85, 24:28] = 4
    roles = {1: "liver", 2: "territory", 3: "territory", 4: "lesion"}
    page = show(liverflow.measure(plain.scan, labels, roles=roles, reviewed_by="x"))
    for pane in ("axial", "surface"):
        assert sorted(labels_on(page, pane)) == ["1", "T2", "T3"]


def test_a_map_is_a_layer_with_its_unit_and_its_rim(show, planned):
    page = show(planned)
    page.locator("[data-choose-map]").first.click()
    assert " ".join(page.inner_text("[data-map='0']").split()).endswith(
        "ms The rim, not measured At the cursor: about 600"
    )
    counts = page.evaluate("[1, 2].map((zone) => viewer.map.zones.filter((each) => each === zone).length)")
    assert sum(counts) == planned.liver.voxel_count and 0.2 < counts[0] / sum(counts) < 0.5
    red, green, blue, _ = np.moveaxis(pixels(page, "axial"), 2, 0)
    assert ((green > red + 60) & (green > blue + 60)).mean() > 0.04
    page.select_option("#map", "")
    assert page.locator("[data-map]:visible").count() == 0


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_board_has_one_sheet_and_every_sheet_says_whose_it_is(show, planned, program, paper):
    remarks = [
        Finding(str(n), f"A sentence of the usual length, as check {n} has for the reader. " * 2)
        for n in range(3)
    ]
    page = show(planned.with_findings(*remarks), identify=True)
    page.click("aside >> text=Left hepatectomy")
    page.click("text=Print…")
    page.keyboard.type("Ann Other")
    page.keyboard.press("Escape")
    text = subprocess.check_output([program("pdftotext"), "-layout", "-", "-"], input=page.pdf(format=paper))
    board, *details = (" ".join(sheet.split()) for sheet in text.decode().split("\f")[:-1])
    for sheet in (board, *details):
        for expected in (
            "Ann Other ID-4711",
            "series 7",
            "Whole liver",
            "Accepted by Dr Who",
            "research use",
        ):
            assert expected in sheet
    assert "Left hepatectomy: functional remnant" in board and "blood supply or margins" in board
    assert "Every operation" not in board and "Every operation" in details[0]


@pytest.mark.parametrize("scripts", [True, False])
def test_no_word_is_broken_clipped_or_overlapped(show, planned, scripts):
    remark = Finding("part_missing", "Something that the reader should know.", (0.0, 0.0, 0.0))
    assert layout_faults(show(planned.with_findings(remark), java_script_enabled=scripts)) == []


def test_a_doubted_liver_names_its_operation_but_gives_no_remnant(show, planned):
    doubted = [
        replace(region, status="doubtful", findings=(), measurements=None)
        for region in planned.regions.values()
    ]
    page = show(
        replace(
            planned.with_regions(*doubted),
            operations=(),
            resection=None,
            burden=replace(planned.burden, volume_ml=None),
            maps={},
            fat_fraction_map=None,
        )
    )
    assert "Right hepatectomy: no remnant is given" in page.inner_text("header")
    assert " mL" not in page.inner_text("body").replace("\xa0", " ") and layout_faults(page) == []


def test_the_layout_check_sees_each_kind_of_fault(browser):
    page = browser.new_page()
    page.set_content("""
        <p style="width: 1.5em; overflow-wrap: anywhere">VIII</p>
        <p style="width: 2em; overflow: hidden">Coverage</p>
        <svg><text x="9" y="20">20</text><text x="20" y="20">30</text></svg>""")
    assert page.evaluate(SCRIPT) == ["broken: VIII", "clipped: Coverage", "overlapping: 20, 30"]
    page.close()
