"""The CPU time and peak memory of every command, each in a new process, on scans of several sizes.

python -m benchmarks.speed.commands DATA [--sizes small large] [--repeats N]
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import inputs
from benchmarks.speed.clocks import LIVERFLOW, command_cost, in_new_process, median_cost
from testbed.scripts import data_parser, print_head

EVERY_STRUCTURE = ("--structures", "spleen,segments,lesions")


def segment_cost(scan, repeats, formats, *options, status=None):
    """Each run writes a new folder. With a `status`, the result must have it."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as output:
            costs.append(
                command_cost(*LIVERFLOW, "segment", scan, "-o", output, "--format", formats, *options)
            )
            found = json.loads(Path(output, "result.json").read_bytes())["status"]
        if status and found != status:
            raise SystemExit(f"{scan} is {found}, not {status}")
    return median_cost(costs)


def command_rows(files, repeats):
    def cost(*words):
        return median_cost(command_cost(*words) for _ in range(repeats))

    for formats in ("nifti", "nifti,report", "scan,labels", "stl"):
        yield f"`segment`, NIfTI to `{formats}`", segment_cost(files.nifti, repeats, formats)
    for formats in ("nifti", "seg,sr", "rtstruct", "overlay"):
        yield f"`segment`, DICOM to `{formats}`", segment_cost(files.dicom, repeats, formats)
    for options in (EVERY_STRUCTURE, ("--resect", "right-hepatectomy"), ("--method", "waterflow")):
        yield f"`segment {' '.join(options)}`", segment_cost(files.nifti, repeats, "nifti,report", *options)
    result = files.folder / "measured"
    yield "`measure`", cost(*LIVERFLOW, "measure", files.nifti, files.mask, "-o", result)
    yield "`history`", cost(*LIVERFLOW, "history", result)
    yield "`inspect`, DICOM", cost(*LIVERFLOW, "inspect", files.dicom)
    yield "`evaluate`", cost(*LIVERFLOW, "evaluate", files.mask, files.mask)
    yield (
        "`train --steps 5`",
        command_cost(*LIVERFLOW, "train", files.folder, "-o", result / "model", "--steps", 5),
    )
    script = "import sys, liverflow; liverflow.segment(sys.argv[1])"
    yield "`liverflow.segment` in Python", cost(sys.executable, "-c", script, files.nifti)


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--sizes", nargs="+", choices=inputs.SIZES, default=["small", "large"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scans = [
            in_new_process(inputs.scan_files, arguments.data, size, Path(scratch, size))
            for size in arguments.sizes
        ]
        print_head("Command", *(" x ".join(map(str, files.shape)) for files in scans))
        for cells in zip(*(command_rows(files, arguments.repeats) for files in scans), strict=True):
            name = cells[0][0]
            costs = (f"{cost.cpu_seconds:.2f} s, {cost.peak_mb:.0f} MB" for _, cost in cells)
            print(f"| {name} |", " | ".join(costs), "|", flush=True)


if __name__ == "__main__":
    main()
