"""The model of missing parts: is it quiet on whole livers, and does it find what was taken away?

    python -m benchmarks.checks.missing DATA [MODEL]

Every liver here is one that the model has not seen. The cuts are made on the masks' own grids.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from liverflow.anatomy.operations import OPERATIONS
from liverflow.methods.shapes.missing import find_missing
from liverflow.methods.shapes.model import ShapeModel, shipped
from liverflow.modelfile import ModelFile
from liverflow.readers import read_image
from testbed.couinaud import read_maps, scanned_patients

THRESHOLDS_PERCENT = (2, 4, 6, 8, 12)


def places_mm(mask):
    return np.argwhere(mask.array) @ mask.affine[:3, :3].T + mask.affine[:3, 3]


def ball_and_tips(mask, random):
    """Which of the mask's voxels go."""
    places = places_mm(mask)
    outermost = places[np.argmax(places @ random.normal(size=3))]
    distance_mm = np.linalg.norm(places - (0.8 * outermost + 0.2 * places.mean(axis=0)), axis=1)
    yield "a ball, 10 % of the liver", distance_mm < np.quantile(distance_mm, 0.1)
    yield "the left 10 %", places[:, 0] < np.quantile(places[:, 0], 0.1)
    yield "the lowest 10 %", places[:, 2] < np.quantile(places[:, 2], 0.1)


def cases(data):
    """The kind, the whole mask, and which of its voxels go (None for none)."""
    random = np.random.default_rng(0)
    for folder, label in (("chaos-t2", 1), ("chaos-t1", 1), ("btcv-ct", 6)):
        for path in sorted((data / folder / "labels").iterdir()):
            labels = read_image(path)
            mask = labels.with_array(labels.array == label)
            yield f"whole, {folder}", mask, None
            if folder == "chaos-t2":
                yield from ((f"{kind}, {folder}", mask, gone) for kind, gone in ball_and_tips(mask, random))
    maps = read_maps(data)
    scanned = scanned_patients(data, maps)
    for item in {m.patient: m for m in maps if m.fold == 0 or m.patient in scanned}.values():
        mask, segments = item.mask, item.labels.array[item.labels.array > 0]
        yield "whole, couinaud", mask, None
        yield from ((name, mask, np.isin(segments, gone)) for name, gone in OPERATIONS.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path, nargs="?")
    arguments = parser.parse_args()
    model = ShapeModel(ModelFile.load(arguments.model)) if arguments.model else shipped("missing")

    found, distances_mm = defaultdict(list), defaultdict(list)
    for kind, mask, gone in cases(arguments.data):
        left = mask.array.copy()
        if gone is not None:
            left[mask.array] = ~gone
        parts = find_missing(mask.with_array(left), model).parts
        found[kind].append(parts[0].share_percent if parts else 0)
        if parts and gone is not None:
            centre_mm = mask.affine[:3] @ [*np.argwhere(mask.array & ~left)[::7].mean(axis=0), 1]
            distances_mm[kind].append(np.linalg.norm(centre_mm - parts[0].centre_mm))
    print(f"{'Largest part at least':38} of", *(f"{t:3} %" for t in THRESHOLDS_PERCENT), " median centre off")
    for kind, shares in sorted(found.items()):
        counts = (f"{np.count_nonzero(np.array(shares) >= least):5}" for least in THRESHOLDS_PERCENT)
        off = f"{np.median(distances_mm[kind]):.0f} mm" if distances_mm[kind] else ""
        print(f"{kind:38}{len(shares):3}", *counts, "", off)


if __name__ == "__main__":
    main()
