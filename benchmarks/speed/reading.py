"""How fast scans are read, beside SimpleITK and nibabel, and how listing grows with an export.

    python -m benchmarks.speed.reading DATA [--repeats N] [--files N]

"Loaded" repeats the read in one process. "Cold" is a whole new process, from start to exit, and the first
row shows what Python and numpy alone take of that. Files are in the page cache. The exit code is 1 if
SimpleITK's series reader is faster, or if a file of the largest export costs over 1.5 times one of the least.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from liverflow.readers import list_stacks
from testbed.dicom_builder import write_series

SLICES_IN_A_STACK = 50
MAX_GROWTH = 1.5
# Each reads `path` into memory, with its geometry.
READERS = {
    "nothing": "import numpy",
    "liverflow": "import liverflow; liverflow.read(path)",
    "SimpleITK": "import SimpleITK; reader = SimpleITK.ImageSeriesReader();"
    "reader.SetFileNames(reader.GetGDCMSeriesFileNames(path)); reader.Execute()",
    "nibabel": "import nibabel, numpy; numpy.asarray(nibabel.load(path).dataobj)",
}


def cpu_seconds():
    import resource

    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work, repeats):
    """The median wall and CPU seconds, after one run that is not counted."""
    work()
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_seconds()
        work()
        runs.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    return tuple(map(statistics.median, zip(*runs, strict=True)))


def compare_readers(data, repeats):
    """Print the table; give whether the DICOM series is read no slower than by SimpleITK."""
    series, nifti = data / "dicom/siemens-vibe", data / "chaos-t2/images/01.nii.gz"
    rows = [
        ("nothing", ""),
        ("liverflow", series),
        ("SimpleITK", series),
        ("liverflow", nifti),
        ("nibabel", nifti),
    ]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    print(
        "| Reader | Scan | Loaded, wall s | Loaded, CPU s | Cold, wall s | Cold, CPU s |\n" + "|---" * 6 + "|"
    )
    loaded_s = {}
    for reader, path in rows:
        code = f"path = {str(path)!r}; {READERS[reader]}"
        loaded = timed(partial(exec, code, {}), repeats)
        cold = timed(
            partial(subprocess.run, [sys.executable, "-c", code], env=environment, check=True), repeats
        )
        print(f"| {reader} | {Path(path).name} |", *(f"{seconds:.3f} |" for seconds in loaded + cold))
        loaded_s[reader, path] = loaded[0]
    return loaded_s["liverflow", series] <= loaded_s["SimpleITK", series]


def grow_export(folder, templates, stacks):
    """Add stacks: every other one is a series of its own, and the rest are time points of one series."""
    for number in stacks:
        series = f"1.2.3.{1_000_000 + (number if number % 2 else 0)}".encode()
        for index, template in enumerate(templates):
            content = template.replace(b"1.2.3.9999999", series).replace(b"987654", b"%06d" % number)
            (folder / f"{number}-{index}.dcm").write_bytes(content)


def measure_listing(most_files, repeats):
    """Print the table; give whether the cost of a file stays level."""
    print("\n| Files | Stacks | Wall s | CPU s | CPU ms a file |\n" + "|---" * 5 + "|")
    costs_ms, made = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        marks = {"SeriesInstanceUID": "1.2.3.9999999", "TemporalPositionIdentifier": 987654}
        template = write_series(
            Path(scratch, "template"), np.ones((32, 32, SLICES_IN_A_STACK)), np.eye(4), **marks
        )
        templates = [path.read_bytes() for path in sorted(template.iterdir())]
        (export := Path(scratch, "export")).mkdir()
        for share in (8, 4, 2, 1):
            stack_count = max(most_files // share // SLICES_IN_A_STACK, 1)
            grow_export(export, templates, range(made, stack_count))
            made, files = stack_count, stack_count * SLICES_IN_A_STACK
            found = sum(not stack.refusal for stack in list_stacks(export))
            assert found == stack_count
            wall, cpu = timed(partial(list_stacks, export), repeats)
            costs_ms.append(1000 * cpu / files)
            print(f"| {files} | {found} | {wall:.2f} | {cpu:.2f} | {costs_ms[-1]:.2f} |")
    return costs_ms[-1] <= MAX_GROWTH * costs_ms[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--files", type=int, default=10_000, help="the size of the largest export")
    arguments = parser.parse_args()
    targets = {
        "no slower than SimpleITK": compare_readers(arguments.data, arguments.repeats),
        "listing is linear": measure_listing(arguments.files, max(arguments.repeats // 3, 1)),
    }
    print("\n" + "\n".join(f"{target}: {'met' if met else 'MISSED'}" for target, met in targets.items()))
    return not all(targets.values())


if __name__ == "__main__":
    sys.exit(main())
