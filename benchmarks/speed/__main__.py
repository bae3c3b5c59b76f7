"""Time and peak memory on the typical scan, beside the peer's network in the same run.

    python -m benchmarks.speed DATA [--repeats N] [--no-peer]

It takes about three minutes. Run it on an idle machine, with Python's bytecode cached, as pip leaves it.
The peer needs `pip install --no-deps dynamic-network-architectures`.
"""

import tempfile
from pathlib import Path

from benchmarks.speed import inputs
from benchmarks.speed.clocks import LIVERFLOW, command_cost, in_new_process, median_cost
from benchmarks.speed.commands import EVERY_STRUCTURE, segment_cost
from benchmarks.speed.loaded import loaded_cost, map_seconds
from benchmarks.speed.peer import peer_seconds
from testbed.scripts import data_parser, print_head

BATCH_SCANS = 320


def batch_scans_an_hour(data, folder, repeats):
    root, costs = inputs.cohort(data, folder / "cohort", BATCH_SCANS), []
    for run in range(repeats):
        output = folder / f"results-{run}"
        costs.append(command_cost(*LIVERFLOW, "batch", root, "-o", output, "--format", "nifti"))
        if len(list(output.glob("*/result.json"))) != BATCH_SCANS:
            raise SystemExit("some scans of the batch failed")
    return 3600 * BATCH_SCANS / median_cost(costs).seconds


def typical_rows(files, repeats):
    """Each with its seconds and its peak memory."""

    def cold(scan, formats, *options):
        cost = segment_cost(scan, repeats, formats, *options, status="ok")
        return cost.seconds, cost.peak_mb

    yield "Cold, NIfTI to mask", cold(files.nifti, "nifti")
    yield "Cold, DICOM to mask", cold(files.dicom, "nifti")
    yield "Cold, DICOM to `nifti,report,seg`", cold(files.dicom, "nifti,report,seg")
    name = "Cold, NIfTI to every structure with lesions, and the report"
    yield name, cold(files.nifti, "nifti,report", *EVERY_STRUCTURE)
    yield "Loaded, as in `app`, `batch` and `listen`", in_new_process(loaded_cost, files.nifti, repeats)


def other_rows(data, files, repeats):
    for status, scan in in_new_process(inputs.failing_scans, data, files).items():
        cost = segment_cost(scan, repeats, "nifti", status=status)
        yield f"Cold, a `{status}` scan to mask", f"{cost.seconds:.2f} s"
    study = in_new_process(inputs.study, files)
    one, every = (segment_cost(study, repeats, "nifti,report", "--series", each) for each in ("1", "all"))
    ratio = every.seconds / one.seconds
    measured = f"{every.seconds:.2f} s, which is {ratio:.1f} times one series, in {every.peak_mb:.0f} MB"
    yield f"Cold, `--series all` on {inputs.STUDY_SERIES} series", measured
    yield "Loaded, what a real map adds", f"{in_new_process(map_seconds, data, files.folder, repeats):.2f} s"
    scans_an_hour = batch_scans_an_hour(data, files.folder, repeats)
    yield f"`batch` of {BATCH_SCANS} CHAOS T2 scans", f"{round(scans_an_hour, -2):,.0f} scans an hour"


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=4, help="the runs of which each figure is the median")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    data, repeats = arguments.data, arguments.repeats

    peer_s = None if arguments.no_peer else in_new_process(peer_seconds, repeats)
    with tempfile.TemporaryDirectory() as scratch:
        files = in_new_process(inputs.scan_files, data, "typical", Path(scratch))
        print_head("Run", "Time", "Times faster", "Peak memory")
        if peer_s:
            print(f"| The peer's network alone | {peer_s:.1f} s | | |")
        for name, (seconds, peak_mb) in typical_rows(files, repeats):
            factor = f"{peer_s / seconds:.1f}" if peer_s else ""
            print(f"| {name} | {seconds:.3f} s | {factor} | {peak_mb:.0f} MB |", flush=True)
        print_head("Run", "Measured")
        for name, cell in other_rows(data, files, repeats):
            print(f"| {name} | {cell} |", flush=True)


if __name__ == "__main__":
    main()
