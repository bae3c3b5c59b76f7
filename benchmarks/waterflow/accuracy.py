"""The water flow by four-fold cross-validation by patient, and on scans from other scanners.

    python -m benchmarks.waterflow.accuracy DATA [--models DIR]

Each scan is scored whole, and by its slice with the most liver as an 8-bit picture with no pixel size. The
statuses rest on the shipped network, which has seen these patients. The other scanners' scans have no
reference, so the shipped model is compared with the network there.
"""

import sys
from collections import defaultdict

import numpy as np

import liverflow
from benchmarks.network.pictures import largest_slice
from benchmarks.waterflow.fold_models import argument_parser, fold_models, of_patients
from liverflow.evaluation import dice
from liverflow.readers import read
from recipes.waterflow import PublicScans
from recipes.waterflow_scans import WATER, water_images
from testbed.folds import is_wrong
from testbed.scripts import print_head

OTHER_SCANNERS = ("dicom/siemens-vibe", "other/mr-slab.nii.gz", "other/mr-coronal-kidneys.nii.gz")


def cross_validate(scans, models):
    rows, by_contrast = defaultdict(list), scans.real | {WATER: water_images(scans.real)}
    for held_back, model in fold_models(scans, models):
        segmenter = liverflow.Segmenter(model=model)
        for name, pair in of_patients(held_back, by_contrast):
            result = segmenter.segment(pair.scan)
            overlap, error = dice(result.mask, pair.mask), abs(result.mask.sum() / pair.mask.sum() - 1)
            picture, reference = largest_slice(pair.scan, pair.mask)
            on_slice = dice(segmenter.segment(picture).mask, reference)
            rows[name].append((overlap, error, on_slice, not is_wrong(overlap, error), result.status == "ok"))
            print(
                f"{name} {pair.name}: {overlap:.3f}, {error:.0%}, {result.status}; {on_slice:.3f}",
                file=sys.stderr,
            )
    print_head(
        "Sequence", "Dice", "Worst", "Volume error, %", "Right and `ok`", "Wrong, yet `ok`", "Picture's Dice"
    )
    for name, values in rows.items():
        overlap, error, on_slice, right, ok = np.transpose(values)
        print(
            f"| {name} | {overlap.mean():.3f} | {overlap.min():.3f} | {100 * error.mean():.1f} "
            f"| {right @ ok:.0f} of {right.sum():.0f} | {(1 - right) @ ok:.0f} of {(1 - right).sum():.0f} "
            f"| {on_slice.mean():.3f} |"
        )


def compare_with_network(data):
    print_head("Scan", "Dice with the network", "Volume against the network's", "Status")
    for name in OTHER_SCANNERS:
        scan = read(data / name)
        ours, theirs = (liverflow.segment(scan, method=method) for method in ("waterflow", "network"))
        gap = ours.mask.sum() / theirs.mask.sum() - 1
        print(f"| {name} | {dice(ours.mask, theirs.mask):.3f} | {gap:+.0%} | {ours.status} |")


def main():
    arguments = argument_parser(__doc__).parse_args()
    cross_validate(PublicScans(arguments.data), arguments.models)
    compare_with_network(arguments.data)


if __name__ == "__main__":
    main()
