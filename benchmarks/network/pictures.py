"""A network on single slices of the patients that it did not train on, as 8-bit pictures of no known size.

python -m benchmarks.network.pictures DATA [MODEL]
"""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import liverflow
from liverflow.evaluation import dice
from liverflow.imaging.grid import to_ras
from testbed.cases import abdomens
from testbed.folds import argument_parser
from testbed.scripts import timed


def as_picture(plane):
    """From axes towards right and anterior, windowed as a viewer would export it."""
    return np.rint(255 * np.clip(plane[::-1, ::-1].T / np.percentile(plane, 99.5), 0, 1)).astype(np.uint8)


def largest_slice(scan, mask):
    """The picture with the most liver, and its reference."""
    array, liver = to_ras(scan).array, to_ras(scan.with_array(mask)).array
    index = liver.sum(axis=(0, 1)).argmax()
    return as_picture(array[..., index]), liver[::-1, ::-1, index].T


def main():
    arguments = argument_parser(__doc__).parse_args()
    segmenter = liverflow.Segmenter(model=arguments.model)
    overlaps, statuses, without = [], Counter(), Counter()
    for _, abdomen in abdomens(arguments.data):
        picture, reference = largest_slice(abdomen.scan, abdomen.liver)
        result = segmenter.segment(picture)
        overlaps.append(dice(result.mask, reference))
        statuses[result.status] += 1
        heights_mm = abdomen.axes_mm[2].ravel()
        apart_mm = np.abs(heights_mm[:, None] - np.unique(abdomen.liver_mm[:, 2])).min(axis=1)
        for index in np.flatnonzero(apart_mm > 15)[::2]:
            without[segmenter.segment(as_picture(abdomen.array[..., index])).status] += 1
    print(
        f"With the most liver: Dice {np.mean(overlaps):.3f}, at worst {min(overlaps):.3f}; {dict(statuses)}"
    )
    print(f"Over 15 mm from the liver: {dict(without)}")
    with TemporaryDirectory() as folder:
        Image.fromarray(picture).save(path := Path(folder, "slice.png"))
        command = [sys.executable, "-m", "liverflow", "segment", path, "--model", arguments.model, "-o"]
        runs = [timed(subprocess.run, [*command, Path(folder, name)], capture_output=True) for name in "abc"]
    print(f"The cold command, with the report: {min(runs)[0]:.2f} s")


if __name__ == "__main__":
    main()
