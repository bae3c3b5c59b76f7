"""Dropping scans on `liverflow app` in headless Chromium: `python -m benchmarks.speed.app DATA`.

The typical scan is `siemens-vibe`, and the large drop is a folder of copies of it. The memory is the sum of
what the server and its worker hold, without the browser. The browser shares their cores.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from threading import Event, Thread

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.speed.review import SCROLL, TIMED
from testbed.scripts import data_parser, print_head

SAMPLE_INTERVAL_S = 0.02
PAUSE_MS = 5000  # of the reviewer
IS_HALF_DONE = "page.queue.entries.filter(({ id }) => id).length > page.queue.entries.length / 2"
SETTLED = "() => page.status && !page.isBusy && !page.dropping.progress"
NOTE_THE_DROP = "addEventListener('drop', () => (window.droppedAt = performance.now()), true)"
SECONDS_TO_OUTLINE = """async (name) => {
  while (!(document.body.dataset.ready && page.opened.entry.name.startsWith(name))) {
    await new Promise((resume) => setTimeout(resume, 10));
  }
  await new Promise(requestAnimationFrame);
  return (performance.now() - droppedAt) / 1000;
}"""
BRUSH = f"""() => ({TIMED})(() => page.change("edit", {{
  tool: "brush", target: "liver", adds: false, axis: 2, radiusMm: 6, points: [page.viewer.scene.focus],
}}))"""


@contextmanager
def opened_app(browser, work):
    """The page of an app on a new workspace, once that is idle; and the app's process."""
    folder = Path(tempfile.mkdtemp(dir=work))
    command = [sys.executable, "-m", "liverflow", "app", folder / "workspace", "--no-browser"]
    environment = os.environ | {"XDG_STATE_HOME": str(folder / "state")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as app:
        try:
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.set_default_timeout(1_800_000)
            page.goto(app.stdout.readline().decode().strip())
            page.wait_for_function(SETTLED, polling=100)
            page.evaluate(NOTE_THE_DROP)
            process = psutil.Process(app.pid)
            wait_until_idle(process)
            yield page, process
            page.close()
        finally:
            app.terminate()


def cpu_s(process):
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))


def wait_until_idle(process):
    before = -1
    while cpu_s(process) - before > 0.015:
        before = cpu_s(process)
        time.sleep(0.5)


@contextmanager
def peak_memory(process):
    """Gives a list whose one item is the most bytes so far."""
    peak, ending = [0], Event()

    def sample():
        processes = [process, *process.children()]
        while not ending.wait(SAMPLE_INTERVAL_S):
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in processes))

    sampler = Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        ending.set()
        sampler.join()


def drop(page, folder):
    """As from the file manager. Returns the seconds until its first outline is on screen."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})
    return page.evaluate(SECONDS_TO_OUTLINE, folder.name)


def time_typical_drops(page, process, copies):
    times_s, cpu_times_s = [], []
    for copy in copies:
        before_s = cpu_s(process)
        times_s.append(drop(page, copy))
        cpu_times_s.append(cpu_s(process) - before_s)
        wait_until_idle(process)
    print(f"| From the drop to the outline | {median(times_s):.2f} s, at most {max(times_s):.2f} s |")
    print(f"| The app's CPU time for that | {median(cpu_times_s):.2f} s |", flush=True)


def measure_large_drop(page, process, cohort):
    """A reviewer looks at the first result until half the scans are done, and then corrects and accepts."""
    frame_rates, brush_ms, next_ms = [], [], []
    with peak_memory(process) as looking_peak:
        first_s = drop(page, cohort)
        while not page.evaluate(IS_HALF_DONE):
            frame_rates.append(page.evaluate(SCROLL))
            page.wait_for_timeout(PAUSE_MS)
    with peak_memory(process) as reviewing_peak:
        while page.evaluate("page.status.isBusy"):
            brush_ms.append(page.evaluate(BRUSH))
            next_ms.append(page.evaluate(f"({TIMED})(() => page.verdicts.judge('accepted'))"))
            page.wait_for_timeout(PAUSE_MS)
    print(f"| From the large drop to its first outline | {first_s:.1f} s |")
    print(f"| Scrolling while the other scans are segmented | {median(frame_rates):.0f} frames a second |")
    print(f"| The most memory, from the drop on | {looking_peak[0] / 1e6:.0f} MB |")
    if next_ms:
        print(f"| A stroke of the brush meanwhile | {median(brush_ms) / 1000:.2f} s |")
        print(f"| From Accept to the next scan meanwhile | {median(next_ms) / 1000:.2f} s |")
        print(f"| The most memory while correcting and accepting | {reviewing_peak[0] / 1e6:.0f} MB |")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--drops", type=int, default=4, help="of the typical scan (default: 4)")
    parser.add_argument("--gigabytes", type=float, default=2, help="of the large drop (default: 2)")
    arguments = parser.parse_args()
    typical = arguments.data / "dicom/siemens-vibe"
    count = round(arguments.gigabytes * 1e9 / sum(file.stat().st_size for file in typical.iterdir()))
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        first = shutil.copytree(typical, Path(work, "first"))

        def copy_as(name):
            return shutil.copytree(first, Path(work, name), copy_function=os.link)

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        print_head("Measure", "Result")
        if arguments.drops:
            with opened_app(browser, work) as (page, process):
                time_typical_drops(page, process, [copy_as(f"scan-{n}") for n in range(arguments.drops)])
        if count:
            for number in range(count):
                copy_as(f"cohort/{number:02}")
            with opened_app(browser, work) as (page, process):
                measure_large_drop(page, process, Path(work, "cohort"))


if __name__ == "__main__":
    main()
