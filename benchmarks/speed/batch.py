"""Throughput, peak memory and rerun time of `liverflow batch`, on links to the `chaos-t2` scans.

python -m benchmarks.speed.batch DATA
"""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.speed import inputs
from testbed.scripts import data_parser, print_head
from testbed.unattended import liverflow, read_rows


def timed_batch(root, output, options):
    """Wall seconds, CPU seconds, and the peak of the summed resident memory of all processes in MB."""
    peak_bytes, before, started = 0, psutil.Process().cpu_times(), time.perf_counter()
    with liverflow("batch", root, "-o", output, *options, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = (process, *process.children(recursive=True))
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
    wall_s, after = time.perf_counter() - started, psutil.Process().cpu_times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return wall_s, cpu_s, peak_bytes / 1e6


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--method", default="network")
    arguments = parser.parse_args()
    options = ("--format", "nifti", "--method", arguments.method)
    print_head("Scans", "Scans an hour", "Seconds a scan", "CPU seconds a scan", "Peak MB", "Rerun, s")
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as work:
            root, output = inputs.cohort(arguments.data, Path(work, "scans"), size), Path(work, "results")
            wall_s, cpu_s, peak_mb = timed_batch(root, output, options)
            assert sum(bool(row["folder"]) for row in read_rows(output)) == size, "some scans failed"
            rerun_s = timed_batch(root, output, options)[0]
        cells = f"{3600 * size / wall_s:,.0f} | {wall_s / size:.2f} | {cpu_s / size:.2f} | {peak_mb:.0f}"
        print(f"| {size:,} | {cells} | {rerun_s:.1f} |")


if __name__ == "__main__":
    main()
