"""How far two scans of one liver differ in volume: each CHAOS patient's T1 scan against their T2 scan.

python -m benchmarks.repeatability DATA [MODEL]

The coefficient is 1.96 times the root mean square of the differences, each in percent of the pair's mean.
Only pairs of `ok` results count, as only those get a change. `measurements.repeatability` holds the figure.
"""

from pathlib import Path

import numpy as np

import liverflow
from benchmarks.common import data_parser, print_head
from benchmarks.held_back import HELD_BACK
from liverflow.readers import image_stem, read_image

SEQUENCES = ("chaos-t1", "chaos-t2")


def summary(pairs):
    first, second = np.array(list(pairs)).T
    percent = 200 * (second - first) / (first + second)
    sizes = np.sort(np.abs(percent))
    whole, trimmed = (1.96 * np.sqrt(np.mean(some**2)) for some in (sizes, sizes[:-1]))
    return f"{len(sizes)} | {percent.mean():+.1f} | {whole:.1f} | {sizes[-1]:.1f} | {trimmed:.1f}"


def reference_ml(path):
    labels = read_image(path)
    return np.count_nonzero(labels.array == 1) * labels.voxel_ml


def main():
    parser = data_parser(__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL", nargs="?", help="default: the shipped network")
    arguments = parser.parse_args()
    segmenter, automatic, references = liverflow.Segmenter(model=arguments.model), {}, {}
    for name in sorted(path.name for path in (arguments.data / SEQUENCES[0] / "images").iterdir()):
        volumes = [
            segmenter.segment(arguments.data / folder / "images" / name).volume_ml for folder in SEQUENCES
        ]
        if all(volumes):
            automatic[image_stem(name)] = volumes
            references[name] = [
                reference_ml(arguments.data / folder / "labels" / name) for folder in SEQUENCES
            ]
    print_head("Masks", "Patients", "Mean T2 less T1, %", "Repeatability, %", "Largest, %", "Without that, %")
    print(f"| Model {segmenter.model.version} | {summary(automatic.values())} |")
    if arguments.model:
        print(f"| Its held-back patients | {summary(automatic[p] for p in HELD_BACK if p in automatic)} |")
    print(f"| The CHAOS annotators' | {summary(references.values())} |")


if __name__ == "__main__":
    main()
