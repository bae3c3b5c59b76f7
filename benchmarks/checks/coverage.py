"""Whether `partial` is given where the image ends across an organ, and only there, on real scans.

    python -m benchmarks.checks.coverage DATA [--patients 02 10 ...] [--organ spleen]

The masks are the references, so no model plays a part. Those of cut scans stop up to 6 mm short of a
sharp end, or where a fade leaves 15 to 60 % of the signal.
"""

import argparse
import time
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np

from liverflow.checks.coverage import judge_coverage
from liverflow.imaging.grid import bounding_box, crop
from testbed.cases import abdomens
from testbed.folds import HELD_BACK
from testbed.painter import degradations, diseases

LABELS = {"liver": 1, "spleen": 4}


def _noise(abdomen, random, shares=(0.03, 0.15)):
    sigma = random.uniform(*shares) * np.median(abdomen.array[abdomen.liver])
    return sigma * random.standard_normal((2, *abdomen.array.shape), np.float32)


def _outwards_mm(abdomen, shape, random):
    if shape == "round":
        centre_mm = np.float32([axis.mean() for axis in abdomen.axes_mm]) + random.uniform(-30, 30, 3)
        return abdomen.away_from(centre_mm, (1, 1, random.choice([1, np.inf])))
    direction = random.normal(size=3) if shape == "oblique" else np.eye(3)[random.integers(3)]
    return abdomen.along(direction * random.choice([-1, 1]))


def cut_scans(abdomen, organ, random):
    scan, array = abdomen.scan, abdomen.array
    real, imaginary = _noise(abdomen, random)
    for shape in ("straight", "oblique", "round"):
        for filling in ("zeros", "a constant", "noise", "a fade"):
            outwards_mm = _outwards_mm(abdomen, shape, random)
            past_mm = outwards_mm - np.quantile(outwards_mm[organ], random.uniform(0.6, 0.95))
            if filling == "a fade":
                kept = random.uniform(0.15, 0.6)
                gain = 1 / (1 + (1 / kept - 1) * np.exp(np.clip(past_mm / random.uniform(2, 10), -30, 30)))
                values, mask = np.hypot(array * gain + real, imaginary), organ & (past_mm < 0)
            else:
                outside = {"zeros": 0, "a constant": random.choice([-1024, 300, 4095])}.get(filling)
                values = np.where(
                    past_mm >= 0, np.hypot(real, imaginary) if outside is None else outside, array
                )
                mask = organ & (past_mm < -random.uniform(0, 6))
            yield f"{shape}, {filling}", scan.with_array(values.astype(np.int16)), mask


def whole_scans(abdomen, organ, random):
    scan, array = abdomen.scan, abdomen.array
    yield "as scanned", scan, organ
    yield "background set to zero", scan.with_array(array * (abdomen.depth_mm > 1.5)), organ
    yield "padded with blank slices", scan.with_array(np.pad(array, 3)), np.pad(organ, 3)
    for shape in ("round", "oblique"):
        outwards_mm = _outwards_mm(abdomen, shape, random)
        values = array * (outwards_mm < outwards_mm[organ].max() + random.uniform(5, 20))
        yield f"a field that is {shape} and clears it by 5 to 20 mm", scan.with_array(values), organ
    box = bounding_box(organ, 3)
    yield "cropped to three voxels around it", crop(scan, box), organ[box]
    for disease in (diseases.iron, diseases.water_fat_swap):
        yield disease.__name__.replace("_", " "), scan.with_array(disease(abdomen, random)[0]), organ
    for degradation, amount in (
        (degradations.shading, 0.8),
        (degradations.noise, 5),
        (degradations.body_size, 0.7),
    ):
        yield f"{degradation.__name__.replace('_', ' ')} {amount}", *degradation(scan, organ, amount, random)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--patients", nargs="+", default=HELD_BACK)
    parser.add_argument("--organ", choices=LABELS, default="liver")
    arguments = parser.parse_args()
    partial, seconds = defaultdict(list), []
    for patient, abdomen in abdomens(arguments.data, arguments.patients):
        random = np.random.default_rng(zlib.crc32(f"{patient} {abdomen.sequence}".encode()))
        for group, scans in (("Cut", cut_scans), ("Whole", whole_scans)):
            for name, scan, mask in scans(abdomen, abdomen.labels == LABELS[arguments.organ], random):
                start = time.process_time()
                partial[group, name].append(judge_coverage(scan, mask, arguments.organ).status == "partial")
                seconds.append(time.process_time() - start)
    print("| Organ | Scan | `partial` |\n|---|---|---|")
    for (group, name), calls in partial.items():
        print(f"| {group} | {name} | {sum(calls)} of {len(calls)} |")
    print(f"\nMedian CPU time: {1000 * np.median(seconds):.0f} ms")


if __name__ == "__main__":
    main()
