"""What the measurements and the report add to a run: `python -m benchmarks.report DATA`.

Each scan is timed in a fresh process, so the report's time includes its imports.
"""

import argparse
import multiprocessing
import time
from pathlib import Path
from statistics import median

import liverflow
from liverflow.measurements.figures import take_measurements


def time_one(scan_path: Path) -> tuple[float, float, int]:
    result = liverflow.segment(scan_path)
    started = time.perf_counter()
    take_measurements(result.scan, result.mask, whole=True)
    measured = time.perf_counter()
    from liverflow.writers.report.document import render_report

    page = render_report(result)
    return measured - started, time.perf_counter() - measured, len(page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--limit", type=int, help="take only this many scans of each set")
    arguments = parser.parse_args()
    sets = {
        "chaos-t2": sorted((arguments.data / "chaos-t2/images").iterdir()),
        "siemens-vibe": [arguments.data / "dicom/siemens-vibe"] * 3,
    }
    print("| Scans | Measurements, median | Report, median | Report, slowest | Largest page |")
    print("|---" * 5 + "|")
    for name, scans in sets.items():
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            runs = pool.map(time_one, scans[: arguments.limit], chunksize=1)
        measuring_s, reporting_s, sizes = zip(*runs, strict=True)
        print(
            f"| {name} | {1000 * median(measuring_s):.0f} ms "
            f"| {median(reporting_s):.2f} s | {max(reporting_s):.2f} s | {max(sizes) / 1e6:.1f} MB |"
        )


if __name__ == "__main__":
    main()
