"""What two maps a row cost in `liverflow batch LIST.csv`, and how quickly a large batch is listed.

python -m benchmarks.speed.lists DATA [--rows 1000]

The scans are the CHAOS T1 ones. One map is the signal fat fraction of each pair. The other is the patient's
T2 scan, which stands for a map of another breath-hold on another grid.
"""

import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.reliability.kills import finished_results, kill
from benchmarks.speed.batch import timed_batch
from liverflow.store.collection import Collection
from testbed.scripts import data_parser, print_head, timed
from testbed.unattended import liverflow, read_rows, wait_until

LISTED_ROWS = 5000


def write_lists(data, work, count):
    scans = sorted((data / "chaos-t1/images").iterdir())[:count]
    for scan in scans:
        image = nibabel.load(scan)
        both, opposed = (
            image.get_fdata(),
            nibabel.load(data / "chaos-t1-opposed/images" / scan.name).get_fdata(),
        )
        fat = np.clip(50 * (both - opposed) / (both + 1), 0, 100).astype(np.float32)
        nibabel.Nifti1Image(fat, image.affine).to_filename(work / scan.name)
    rows = [(n // 2, n % 2, scan := scans[n % len(scans)], work / scan.name) for n in range(count)]
    rows = [(*row, data / "chaos-t2/images" / row[2].name) for row in rows]
    for name, width in (("plain", 3), ("maps", 5)):
        lines = [("subject", "visit", "scan", "map_pdff", "map_other"), *rows]
        (work / f"{name}.csv").write_text("".join(",".join(map(str, line[:width])) + "\n" for line in lines))


def check_resuming(work, count):
    output = work / "resumed"
    with liverflow("batch", work / "maps.csv", "-o", output, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: len(list(output.glob("*/result.json"))) >= min(count // 2, 20))
        kill(process)
    done = finished_results(output, "*/result.json", including={})
    timed_batch(work / "maps.csv", output, ())
    finished_results(output, "*/result.json", including=done)
    assert read_rows(output) == read_rows(work / "maps")
    print(f"Killed after {len(done)} rows and run again: none was redone, and the table is the same.")


def time_listing(output):
    collection = Collection(output)
    rows = [row for row in collection.rows() if row.folder]
    copies = [
        replace(rows[n % len(rows)], folder=f"{n}-{n:012x}", subject=str(n // 2)) for n in range(LISTED_ROWS)
    ]
    for number, copy in enumerate(copies):
        source = output / rows[number % len(rows)].folder
        shutil.copytree(source, output / copy.folder, ignore=shutil.ignore_patterns("*.html"))
    collection.publish(copies)
    for title, action in (
        ("Listing", collection.rows),
        ("Writing the tables and the index of", collection.publish),
    ):
        print(f"{title} {LISTED_ROWS:,} results: {timed(action)[1]:.2f} CPU seconds")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--rows", type=int, default=16)
    parser.add_argument("--only-time", action="store_true", help="skip the resuming and the listing")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        write_lists(arguments.data.resolve(), work, arguments.rows)
        print_head("List", "Seconds a row", "CPU seconds a row", "Peak memory, MB", "Rerun, s")
        for kind in ("plain", "maps"):
            wall_s, cpu_s, peak_mb = timed_batch(work / f"{kind}.csv", work / kind, ())
            assert all(row["folder"] for row in read_rows(work / kind)), "some rows failed"
            rerun_s = timed_batch(work / f"{kind}.csv", work / kind, ())[0]
            each = f"{wall_s / arguments.rows:.2f} | {cpu_s / arguments.rows:.2f}"
            print(f"| {kind} | {each} | {peak_mb:.0f} | {rerun_s:.1f} |", flush=True)
        if not arguments.only_time:
            check_resuming(work, arguments.rows)
            time_listing(work / "plain")


if __name__ == "__main__":
    main()
