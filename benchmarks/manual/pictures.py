"""Remake the manual's pictures: `python -m benchmarks.manual.pictures DATA`.

It uses the pages as the guides say to. The scan is case TCGA-DD-A4NJ of TCGA-LIHC (CC BY 3.0), and each
picture carries that credit.
"""

import io
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import sync_playwright

import liverflow
from benchmarks.manual.transcripts import ROOT
from testbed.scripts import data_parser, served

CREDIT = "Scan: TCGA-LIHC, case TCGA-DD-A4NJ, CC BY 3.0"
WINDOW = {"width": 1280, "height": 720}
CREDIT_PIXELS = 20
MISSING_RADIUS_MM = 110
SETTLING_MS = 1000
EMPTY_SURFACE_COLOURS = 500  # at most, from its letters


def seen(part):
    return Image.open(io.BytesIO(part.screenshot()))


def photograph(page, selector=None):
    """Once the surface is there, which is drawn last."""
    while seen(page.locator("#surface canvas")).getcolors(EMPTY_SURFACE_COLOURS):
        page.wait_for_timeout(SETTLING_MS)
    page.wait_for_timeout(SETTLING_MS)
    return seen(page.locator(selector) if selector else page)


def save(path, *pictures):
    """Side by side, above the credit."""
    height = pictures[0].height
    sheet = Image.new("RGB", (sum(each.width for each in pictures), height + CREDIT_PIXELS), "white")
    left = 0
    for picture in pictures:
        sheet.paste(picture, (left, 0))
        left += picture.width
    ImageDraw.Draw(sheet).text((6, height + 3), CREDIT, fill="#444", font=ImageFont.load_default(12))
    sheet.save(path, quality=80, optimize=True)


def picture_the_app(page, scan, folder, output):
    with served("app", folder) as address:
        page.goto(address)
        page.set_input_files("#folder", scan)
        page.get_by_text("mL").first.wait_for()
        save(output / "app.jpg", photograph(page))
        page.get_by_role("button", name="Options").click()
        page.get_by_label("Lesions, as candidates").check()
        page.get_by_role("button", name="Apply").click()
        page.locator("#lesion-list li").wait_for()
        page.click("#next-lesion")
        save(output / "lesion.jpg", photograph(page))


def picture_a_pour(page, scan, folder, output):
    """The mask is the network's, less a ball around its leftmost point."""
    found = liverflow.segment(scan)
    voxels = np.argwhere(found.mask)
    points_mm = voxels @ found.scan.affine[:3, :3].T
    tip_mm = points_mm[points_mm[:, 0].argmin()]
    faulty = found.mask.copy()
    faulty[tuple(voxels[np.linalg.norm(points_mm - tip_mm, axis=1) < MISSING_RADIUS_MM].T)] = False
    liverflow.measure(scan, faulty).save(folder)
    with served("review", folder) as address:
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        page.keyboard.press("f")
        before = photograph(page, "#axial")
        for key in ("p", "1", "Enter", "Enter"):
            page.keyboard.press(key)
        page.locator("#volume", has_text="unsaved").wait_for()
        save(output / "pour.jpg", before, photograph(page, "#axial"))


def picture_a_resection(page, scan, folder, output):
    liverflow.segment(scan, resect=[5, 6, 7, 8], height_cm=175, weight_kg=80).save(folder)
    page.goto((folder / "report.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    save(output / "resection.jpg", photograph(page))


def main():
    parser = data_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "docs/pictures")
    arguments = parser.parse_args()
    chromium = shutil.which("chromium")
    if not chromium:
        parser.error("chromium is not on PATH")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport=WINDOW)
        page.set_default_timeout(120_000)
        for picture in (picture_the_app, picture_a_pour, picture_a_resection):
            picture(
                page, arguments.data / "dicom/siemens-vibe", Path(folder, picture.__name__), arguments.output
            )


if __name__ == "__main__":
    main()
