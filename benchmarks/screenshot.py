"""Remake the manual's pictures of the report and the review page: `python -m benchmarks.screenshot DATA`.

The scan is case TCGA-DD-A4NJ of TCGA-LIHC (CC BY 3.0); the credit is drawn into each picture.
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import liverflow
from benchmarks.speed.review import served
from testbed.scripts import data_parser

CREDIT = "Scan: TCGA-LIHC, case TCGA-DD-A4NJ, CC BY 3.0"
WIDTH, HEIGHT = 1366, 720


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "docs/pictures")
    arguments = parser.parse_args()
    chromium = shutil.which("chromium")
    if not chromium:
        parser.error("chromium is not on PATH")
    result = liverflow.segment(arguments.data / "dicom/siemens-vibe")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        result.save(folder, formats=["nifti", "report"])
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(Path(folder, "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        page.locator(".subject p").last.evaluate("(line, credit) => (line.textContent = credit)", CREDIT)
        viewer = page.locator("main").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": viewer["y"] + viewer["height"] + 12}
        page.screenshot(path=arguments.output / "report.png", clip=clip, full_page=True)
        with served(folder) as address:
            page.goto(address)
            page.wait_for_selector("body[data-ready]")
            page.keyboard.press("g")
            page.click("#estimate")
            page.select_option("#operation", label="Right hepatectomy")
            page.click("[data-tool=pour]")
            page.wait_for_function("() => page.viewer.surface.meshes.some((mesh) => mesh.label)")
            page.locator("nav > p").last.evaluate("(line, credit) => (line.textContent = credit)", CREDIT)
            page.screenshot(path=arguments.output / "review.png")
    print(f"{result.status}: saved in {arguments.output}")


if __name__ == "__main__":
    main()
