"""The water flow on three sequences, by four-fold cross-validation by patient.

    python -m benchmarks.waterflow.accuracy DATA

Each scan is scored whole, and by its slice with the most liver as an 8-bit picture with no pixel size. The
statuses rest on the shipped network, which has seen these patients.
"""

import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

import liverflow
from benchmarks.network.pictures import largest_slice
from liverflow.evaluation import dice
from recipes.waterflow import chaos_pairs, fit_model
from testbed.folds import folds, is_wrong
from testbed.scripts import data_parser, print_head


def cross_validated(pairs):
    """(contrast, pair, a segmenter that has not seen its patient)."""
    with TemporaryDirectory() as folder:
        for parts in zip(*map(folds, pairs.values()), strict=True):
            model = fit_model({name: training for name, (training, _) in zip(pairs, parts, strict=True)})
            model.to_file(training_data="", licence="").save(path := Path(folder, "fold.npz"))
            segmenter = liverflow.Segmenter(model=path)
            for name, (_, held_back) in zip(pairs, parts, strict=True):
                yield from ((name, pair, segmenter) for pair in held_back)


def main():
    data = data_parser(__doc__).parse_args().data
    rows, seconds = defaultdict(list), []
    for name, pair, segmenter in cross_validated(chaos_pairs(data)):
        start = process_time()
        result = segmenter.segment(pair.scan)
        seconds.append(process_time() - start)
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
    print(f"\nMedian CPU time for a volume, with the network's check: {np.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
