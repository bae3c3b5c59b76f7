"""The paper's Table 1 on public data, by four-fold cross-validation by patient.

python -m benchmarks.table1 DATA [--readings]

`--readings` instead changes one shipped setting at a time towards the paper's text.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import rivals
from benchmarks.folds import folds
from liverflow.grid import to_ras
from liverflow.methods.waterflow import PAPER, SHIPPED, Model, trace_liver
from liverflow.methods.waterflow.boundary import smooth_boundary
from liverflow.methods.waterflow.classifier import Classifier
from liverflow.methods.waterflow.features import segment_means
from liverflow.methods.waterflow.linking import largest_component, paint, select_liver
from liverflow.methods.waterflow.resampling import to_scan_grid
from liverflow.training.pairs import read_pairs
from liverflow.training.waterflow import fit_classifier
from liverflow.training.waterflow_atlas import learn_atlas, reference_on

MAX_EXAMPLES_A_SCAN = 1000

# For each choice of settings, the rows that draw their candidates from its traces.
TABLE = {
    SHIPPED: {
        "Shipped settings": rivals.lakes,
        "Pixels classified, not segments": rivals.pixels,
        "Watershed candidates": rivals.watershed_basins,
        "Whale clustering candidates": rivals.whale_clusters,
    },
    PAPER: {"Closest to the paper": rivals.lakes},
    replace(SHIPPED, transfer="none"): {"No transfer function": rivals.lakes},
    replace(SHIPPED, rain="uniform"): {"Uniform rain": rivals.lakes},
}
READINGS = {
    replace(SHIPPED, **{name: value}): {f"`{name}={value!r}`": rivals.lakes}
    for name, value in [
        ("flow", "drops"),
        ("transfer", "global"),
        ("vessels", "median"),
        ("gamma", 0.3),
        ("rain", "map_likeness"),
        ("adapt_to_scan", False),
        ("otsu_per_slice", True),
        ("rain", "map_grey"),
        ("vessels", "min"),
        ("vessels", "max"),
        ("vessels", "none"),
    ]
}
HEADER = (
    "| Method | Slice Dice | Slice precision | Slice accuracy | Volume Dice | Worst volume "
    "| Volume precision | Volume accuracy | MLP accuracy |\n" + "|---" * 9 + "|"
)
PAPERS_OWN = """\
| *Paper: water flow* | 0.96 ± 0.03 | 0.93 ± 0.06 | 0.97 ± 0.04 | | | | | 0.987 |
| *Paper: whale optimisation* | 0.94 ± 0.06 | 0.91 ± 0.03 | 0.92 ± 0.04 | | | | | |
| *Paper: watershed* | 0.90 ± 0.05 | 0.87 ± 0.03 | 0.89 ± 0.04 | | | | | |

The paper's figures are for 250 single slices of private data from one scanner, with no split by patient
described. Ours are for whole T2-SPIR volumes of patients left out of training."""


def cross_validate(pairs, settings, sources):
    """For each source, a (slice scores, volume scores, segments classified rightly) for each patient."""
    results, random = defaultdict(list), np.random.default_rng(0)
    for training, held_back in folds(pairs):
        model = Model(settings, learn_atlas(training, settings), Classifier.untrained())
        examples = defaultdict(list)
        for pair in training:
            for name, _, _, features, is_liver in candidates(pair, model, sources):
                taken = np.sort(random.permutation(len(features))[:MAX_EXAMPLES_A_SCAN])
                examples[name].append((features[taken], is_liver[taken]))
        classifiers = {
            name: fit_classifier(*map(np.concatenate, zip(*examples[name], strict=True)), seed=0)
            for name in sources
        }
        for pair in held_back:
            for name, grid, segments, features, is_liver in candidates(pair, model, sources):
                probability = classifiers[name].probability(features)
                if sources[name] is rivals.lakes:
                    liver = select_liver(segments, probability, settings)
                else:  # these candidates tile the slices, so linking would run on into other organs
                    liver = largest_component(paint(segments, probability > 0.5))
                outline = grid.with_array(smooth_boundary(liver, settings))
                mask = to_scan_grid(outline, settings.outline_level, pair.scan)
                results[name].append((*scores(mask, pair), (probability > 0.5) == is_liver))
    return results


def candidates(pair, model, sources):
    trace = trace_liver(pair.scan, model)
    reference = reference_on(trace.original, pair, model.settings)
    for name, source in sources.items():
        segments, features = source(trace)
        yield name, trace.original, segments, features, segment_means(segments, reference) > 0.5


def scores(mask, pair):
    """Equations 10 to 12 on the scan's own grid: for each liver-bearing slice, and for the volume."""
    found, true = (to_ras(pair.scan.with_array(array)).array for array in (mask, pair.mask))
    counts = np.array([array.sum(axis=(0, 1)) for array in (found & true, found, true, np.ones_like(true))])
    return [
        np.array(
            [2 * hits / (ours + theirs), hits / np.maximum(ours, 1), 1 - (ours + theirs - 2 * hits) / size]
        )
        for hits, ours, theirs, size in (counts[:, counts[2] > 0], counts.sum(axis=1, keepdims=True))
    ]


def row(name, results):
    slices, volumes, right = (np.concatenate(part, axis=-1) for part in zip(*results, strict=True))
    cells = [f"{values.mean():.3f} ± {values.std(ddof=1):.3f}" for values in (*slices, *volumes)]
    cells.insert(4, f"{volumes[0].min():.3f}")
    return f"| {name} | {' | '.join(cells)} | {right.mean():.3f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--readings", action="store_true")
    arguments = parser.parse_args()
    pairs = read_pairs(arguments.data / "chaos-t2", label=1)
    print(HEADER)
    for settings, sources in (READINGS if arguments.readings else TABLE).items():
        for name, results in cross_validate(pairs, settings, sources).items():
            print(row(name, results), flush=True)
    if not arguments.readings:
        print(PAPERS_OWN)


if __name__ == "__main__":
    main()
