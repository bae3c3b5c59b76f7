"""What `--structures segments` and `--resect` add to a cold command, on a small and on a very large scan.

python -m benchmarks.segments_speed DATA
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import nibabel
import numpy as np

from liverflow.readers import read_image

LARGE = (512, 512, 400)
CHOICES = ([], ["--structures", "segments"], ["--resect", "right-hepatectomy"])


def enlarged(scan, path):
    steps = np.divide(scan.shape, LARGE)
    array = scan.array[
        np.ix_(*((np.arange(n) * step).astype(int) for n, step in zip(LARGE, steps, strict=True)))
    ]
    nibabel.Nifti1Image(array.astype(np.int16), scan.affine * [*steps, 1]).to_filename(path)
    return path


def seconds(scan, choice):
    """Wall and processor time."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "liverflow",
            "segment",
            scan,
            "-o",
            folder,
            "--format",
            "nifti",
            *choice,
        ]
        start, used = perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    small = arguments.data / "chaos-t2/images/02.nii.gz"
    with tempfile.TemporaryDirectory() as folder:
        for scan in (small, enlarged(read_image(small), Path(folder, "large.nii"))):
            plain, *others = np.min([[seconds(scan, c) for c in CHOICES] for _ in range(arguments.runs)], 0)
            for choice, (wall, processor) in zip(CHOICES[1:], others - plain, strict=True):
                print(f"{scan.name}, {choice[0]}: {plain[0]:.2f} s {wall:+.3f} s ({processor:+.3f} s CPU)")


if __name__ == "__main__":
    main()
