"""How quickly `liverflow review` answers in headless Chromium: `python -m benchmarks.speed.review DATA`.

The typical scan is `siemens-vibe`. The browser shares the server's cores, and draws without a graphics card.
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from liverflow.store.collection import Collection
from testbed.scripts import data_parser, print_head, served

QUEUE_LENGTH = 5000
COPIES = 4
LOOKING_MS = 2500  # between two scans, as a quick reviewer would take
COMMAND = [sys.executable, "-m", "liverflow"]
# Each gives the milliseconds until the next frame after its work is done.
TIMED = """async (work) => {
  const started = performance.now();
  await work();
  await page.work.get(page.opened.entry);
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""
CLICK = f"""(tool) => ({TIMED})(() => {{
  page.chooseTool(tool);
  page.viewer.tool.press(page.viewer.main, page.viewer.scene.focus);
  page.viewer.tool.release();
}})"""
CUT_LOBE = """() => {
  const [x, y, z] = page.viewer.scene.focus;
  const points = [[x - 30, 0, z], [x + 200, 0, z], [x + 200, y + 200, z], [x - 30, y + 200, z]];
  return page.change("edit", { tool: "lasso", target: "liver", adds: false, axis: 2, slices: 20, points });
}"""
SCROLL = """async () => {
  const started = performance.now();
  for (let frame = 0; frame < 120; frame++) {
    page.viewer.main.go(page.viewer.scene.focus[2] + (frame % 20) - 10);
    await new Promise(requestAnimationFrame);
  }
  return 120000 / (performance.now() - started);
}"""


def time_editing(page):
    page.wait_for_selector("body[data-ready]")
    page.wait_for_timeout(2 * LOOKING_MS)
    print(f"| Scrolling | {page.evaluate(SCROLL):.0f} frames a second |")
    for title, tool in (
        ("A drain in the middle of the liver", "drain"),
        ("A pour that fills a missing lobe", "pour"),
    ):
        if tool == "pour":
            page.evaluate(CUT_LOBE)
        times_ms = []
        for _ in range(3):
            page.wait_for_timeout(1000)
            page.evaluate("page.viewer.scene.focus[1] += 1")  # another point, so that nothing is remembered
            times_ms.append(page.evaluate(CLICK, tool))
            page.evaluate("page.change('step', { step: 'undo' })")
        print(f"| {title} | {median(times_ms) / 1000:.2f} s |")
    times_ms = []
    for _ in range(COPIES - 1):
        page.wait_for_timeout(LOOKING_MS)
        times_ms.append(page.evaluate(f"({TIMED})(() => page.verdicts.judge('skipped'))"))
    print(f"| From a verdict to the next scan | {median(times_ms) / 1000:.2f} s |")


def lengthen(output):
    collection = Collection(output)
    row = collection.rows()[0]
    copies = [replace(row, input=f"scan-{n}", folder=f"{n}-{n:012x}") for n in range(QUEUE_LENGTH - COPIES)]
    for copy in copies:
        shutil.copytree(
            output / row.folder, output / copy.folder, copy_function=lambda a, b: Path(b).hardlink_to(a)
        )
    collection.publish([*collection.rows(), *copies])


def main():
    parser = data_parser(__doc__)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        root, output = Path(work, "scans"), Path(work, "results")
        for copy in range(COPIES):
            shutil.copytree(arguments.data / "dicom/siemens-vibe", root / str(copy))
        subprocess.run([*COMMAND, "batch", root, "-o", output], check=True, capture_output=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(120_000)
        print_head("Action", "Median")
        with served("review", output) as address:
            page.goto(address)
            time_editing(page)
        lengthen(output)
        with served("review", output) as address:
            page.request.get(address)  # the server has started
            page.goto(address)
            page.wait_for_selector("#queue button")
            print(f"| A queue of {QUEUE_LENGTH:,} | {page.evaluate('performance.now()') / 1000:.2f} s |")


if __name__ == "__main__":
    main()
