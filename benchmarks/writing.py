"""The time that each output takes on a real DICOM series.

    python -m benchmarks.writing DATA [--repeats N]

Each figure comes from a new process that has read the scan and then saves one format, so it includes that
writer's imports, `result.json` and flushing to disk. The `sr` row includes the SEG that it brings along.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

LIMIT_S = 1.0  # for each of SEG, RTSTRUCT and SR


def time_saving(scan_path, mask_path, name):
    from liverflow import measure

    result = measure(scan_path, np.load(mask_path), reviewed_by="benchmark")
    with tempfile.TemporaryDirectory(dir=mask_path.parent) as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        written = result.save(folder, formats=[name])
        return (
            time.perf_counter() - wall,
            time.process_time() - cpu,
            sum(path.stat().st_size for path in written[:-1]),
        )


def main():
    from liverflow import segment
    from liverflow.writers.formats import FORMATS

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--method", choices=["network", "waterflow"], help="what makes the mask")
    arguments = parser.parse_args()

    scan_path = arguments.data / "dicom" / "siemens-vibe"
    result = segment(scan_path, method=arguments.method)
    print(f"siemens-vibe, {result.mask.shape} voxels, a mask of {result.imaged_volume_ml:.0f} mL")
    print(f"Medians of {arguments.repeats}\n\n| Format | Wall s | CPU s | MB |\n|---|---|---|---|")
    slow = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        mask_path = Path(scratch, "mask.npy")
        np.save(mask_path, result.mask)
        for name in (name for name in FORMATS if name not in ("probability", "stages")):
            runs = [pool.submit(time_saving, scan_path, mask_path, name) for _ in range(arguments.repeats)]
            wall, cpu, size = map(statistics.median, zip(*(run.result() for run in runs), strict=True))
            print(f"| {name} | {wall:.3f} | {cpu:.3f} | {size / 1e6:.2f} |")
            if name in ("seg", "rtstruct", "sr") and wall > LIMIT_S:
                slow.append(name)
    if slow:
        raise SystemExit(f"over {LIMIT_S} s: {', '.join(slow)}")


if __name__ == "__main__":
    main()
