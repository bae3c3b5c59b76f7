"""How well Couinaud's segments are found from a mask, and how often the intervals hold the true share.

    python -m benchmarks.measurements.segments DATA [MODEL] [--sequences]

Each patient is scored by the one network of the model that has not seen it, and with intervals from the
other folds' errors. `--sequences` adds the spread over the three sequences of CHAOS, on our own masks too.
"""

from pathlib import Path

import numpy as np

from liverflow import Segmenter
from liverflow.methods.shapes.model import ShapeModel, shipped
from liverflow.methods.shapes.segments import divide
from liverflow.modelfile import ModelFile
from liverflow.readers import read_image
from testbed.couinaud import read_maps
from testbed.scripts import data_parser
from testbed.segment_scores import held_out_scores, print_scores, shares_percent

SEQUENCES = ("chaos-t2", "chaos-t1", "chaos-t1-opposed")


def print_spread(data, model):
    """The range of the remnant's share after a right hepatectomy, within each patient."""
    segmenter = Segmenter()
    ranges = {"the references": [], "our masks": []}
    for path in sorted((data / SEQUENCES[0] / "labels").iterdir()):
        references = [read_image(data / folder / "labels" / path.name) for folder in SEQUENCES]
        results = [segmenter.segment(data / folder / "images" / path.name) for folder in SEQUENCES]
        for name, masks in (
            ("the references", [labels.with_array(labels.array == 1) for labels in references]),
            ("our masks", [result.scan.with_array(result.mask) for result in results]),
        ):
            ranges[name].append(np.ptp([shares_percent(divide(mask, model))[:4].sum() for mask in masks]))
    for name, points in ranges.items():
        print(f"range on {name}: mean {np.mean(points):.2f} points, worst {max(points):.2f}")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("--sequences", action="store_true")
    arguments = parser.parse_args()
    model = ShapeModel(ModelFile.load(arguments.model)) if arguments.model else shipped("segments")
    print_scores(list(held_out_scores(read_maps(arguments.data), model.file)))
    if arguments.sequences:
        print_spread(arguments.data, model)


if __name__ == "__main__":
    main()
