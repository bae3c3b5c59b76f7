"""The water flow on altered patients, by four-fold cross-validation by patient.

    python -m benchmarks.waterflow.altered DATA [--models DIR]

Each of the 48 CHAOS scans is scored with a darker liver, a brighter liver, thicker fat, strong coil shading,
and a dark liver in thick fat. The aim is a mean Dice of 0.90, with no scan under 0.80.
"""

import sys
import zlib
from collections import defaultdict

import numpy as np

from benchmarks.waterflow.alterations import ALTERATIONS
from benchmarks.waterflow.fold_models import argument_parser, fold_models, of_patients
from liverflow.evaluation import dice
from liverflow.methods.waterflow import WaterFlow
from liverflow.modelfile import ModelFile
from recipes.waterflow import PublicScans
from recipes.waterflow_scans import FOLDERS
from testbed.painter.abdomen import Abdomen
from testbed.scripts import print_head


def altered(contrast, pair):
    """(the alteration's name, the altered abdomen) for each alteration."""
    sequence = FOLDERS[contrast].removeprefix("chaos-")
    abdomen = Abdomen(pair.scan, pair.labels, sequence)
    for alteration in ALTERATIONS:
        random = np.random.default_rng(zlib.crc32(f"{pair.name} {sequence} {alteration.__name__}".encode()))
        yield alteration.__name__.replace("_", " "), alteration(abdomen, random)


def main():
    arguments = argument_parser(__doc__).parse_args()
    scans, overlaps = PublicScans(arguments.data), defaultdict(lambda: defaultdict(list))
    for held_back, model in fold_models(scans, arguments.models):
        method = WaterFlow(ModelFile.load(model))
        for contrast, pair in of_patients(held_back, scans.real):
            for name, abdomen in altered(contrast, pair):
                overlap = dice(method.predict(abdomen.scan).mask, abdomen.liver)
                overlaps[name][contrast].append(overlap)
                print(f"{contrast} {pair.name}, {name}: {overlap:.3f}", file=sys.stderr)
    print_head("Alteration", *FOLDERS)
    for name, row in overlaps.items():
        cells = [f"{np.mean(each):.3f} ({min(each):.3f})" for each in row.values()]
        print(f"| {name.capitalize()} | {' | '.join(cells)} |")
    every = np.ravel([list(row.values()) for row in overlaps.values()])
    failures = np.count_nonzero(every < 0.8)
    print(f"\nMean {every.mean():.3f}, worst {every.min():.3f}; {failures} of {every.size} under 0.80")


if __name__ == "__main__":
    main()
