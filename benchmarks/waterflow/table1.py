"""The paper's Table 1 on the CHAOS T2 slices through the body of the liver, by its split and by patient.

python -m benchmarks.waterflow.table1 DATA [--readings]

`--readings` instead changes one shipped setting at a time towards the paper's text, and scores whole volumes.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.waterflow import rivals
from liverflow.evaluation import dice
from liverflow.imaging.grid import to_ras
from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.boundary import smooth_boundary
from liverflow.methods.waterflow.features import segment_means
from liverflow.methods.waterflow.linking import largest_component, paint, select_liver
from liverflow.methods.waterflow.model import Model
from liverflow.methods.waterflow.resampling import to_scan_grid
from liverflow.methods.waterflow.settings import PAPER, SHIPPED
from liverflow.methods.waterflow.summary import trace_liver
from liverflow.training.pairs import Pair, read_pairs
from liverflow.training.waterflow import fit_classifier, fit_contrast, with_curves
from liverflow.training.waterflow_atlas import learn_atlas, reference_on
from testbed.folds import folds
from testbed.scripts import data_parser, print_head

MAX_EXAMPLES_A_SCAN = 600
BODY_SHARE = 0.25  # of a liver's largest section
LEVELS = (0.3, 0.42, 0.54)

# For each choice of settings, the rows that draw their candidates from its traces, each with its variants.
TABLE = {
    SHIPPED: {
        "Water flow, shipped settings": [rivals.lakes],
        "The same terrain, cut at half height, with no water": [rivals.low_ground],
        "Whale clustering": [partial(rivals.whale_clusters, count=count) for count in (2, 3, 4)],
        "Watershed": [partial(rivals.watershed_basins, flat_gradient=flat) for flat in (1.5, 2.5, 3.5)],
        "Pixels classified, not segments": [rivals.pixels],
    },
    PAPER: {"Water flow, closest to the paper": [rivals.lakes]},
    replace(SHIPPED, transfer="none"): {"No transfer function": [rivals.lakes]},
    replace(SHIPPED, rain="uniform"): {"Uniform rain": [rivals.lakes]},
}
READINGS = [
    {},
    {"adapt_to_scan": False},
    {"gamma": 0.3},
    {"otsu_per_slice": True},
    {"rain": "map_grey"},
    {"rain": "map_likeness"},
    {"transfer": "global"},
    {"transfer": "local"},
    {"vessels": "median"},
    {"vessels": "none"},
]


@dataclass(frozen=True)
class Candidates:
    """One scan's, by one source."""

    pair: Pair
    grid: Volume
    reference: Array  # on `grid`
    segments: Array
    features: Array
    is_liver: Array
    slices: Array  # for each slice of `grid`, its index in `to_ras(pair.scan)`

    def on(self, slices):
        """Which segments lie on these slices of the scan."""
        return (
            segment_means(self.segments, np.broadcast_to(np.isin(self.slices, slices), self.grid.shape)) > 0.5
        )

    def outline(self, classifier, settings, *, tiles):
        probability = classifier.probability(self.features)
        if tiles:  # linking would run on into other organs
            return smooth_boundary(largest_component(paint(self.segments, probability > 0.5)), settings)
        return smooth_boundary(select_liver(self.segments, probability, settings), settings)


def body_slices(pair):
    areas = to_ras(pair.scan.with_array(pair.mask)).array.sum(axis=(0, 1))
    return np.flatnonzero(areas >= BODY_SHARE * areas.max())


def splits(pairs):
    """The protocol, the patients for the map, and each patient's slices for training and for the test."""
    body = {pair: body_slices(pair) for pair in pairs}
    random = np.random.default_rng(0)
    shuffled = {pair: random.permutation(slices) for pair, slices in body.items()}
    yield "paper", pairs, *({pair: slices[half::2] for pair, slices in shuffled.items()} for half in (0, 1))
    for training, held_back in folds(pairs, 2):
        yield "patient", training, *({pair: body[pair] for pair in part} for part in (training, held_back))


def candidates(pair, trace, settings, source):
    reference = reference_on(trace.original, pair, settings)
    first = np.linalg.solve(to_ras(pair.scan).affine, trace.original.affine[:, 3])[2]
    segments, features = source(trace)
    is_liver, slices = segment_means(segments, reference) > 0.5, round(first) + np.arange(segments.shape[2])
    return Candidates(pair, trace.original, reference > 0.5, segments, features, is_liver, slices)


def fitted(found, training, settings, *, tiles):
    """The best Dice on the training slices, with the outline's level for it and the classifier."""
    random, examples = np.random.default_rng(0), []
    for pair, slices in training.items():
        taken = random.permutation(np.flatnonzero(found[pair].on(slices)))[:MAX_EXAMPLES_A_SCAN]
        examples.append((found[pair].features[taken], found[pair].is_liver[taken]))
    classifier = fit_classifier(*map(np.concatenate, zip(*examples, strict=True)), seed=0)
    overlaps = []
    for pair, slices in training.items():
        seen, outline = (
            np.isin(found[pair].slices, slices),
            found[pair].outline(classifier, settings, tiles=tiles),
        )
        overlaps.append(
            [dice(outline[..., seen] > level, found[pair].reference[..., seen]) for level in LEVELS]
        )
    means = np.mean(overlaps, axis=0)
    return means.max(), LEVELS[means.argmax()], classifier


def table_rows(pairs, settings, rows):
    scored, classified = defaultdict(list), defaultdict(list)
    for protocol, mapped, training, test in splits(pairs):
        model = with_curves({"": learn_atlas(mapped, settings)}, mapped, settings)
        traces = {pair: trace_liver(pair.scan, model) for pair in pairs}
        for name, sources in rows.items():
            tiles, tried = sources[0] not in (rivals.lakes, rivals.low_ground), []
            for source in sources:
                found = {pair: candidates(pair, traces[pair], settings, source) for pair in training}
                tried.append((*fitted(found, training, settings, tiles=tiles), source, found))
            _, level, classifier, source, found = max(tried, key=lambda each: each[0])
            for pair, slices in test.items():
                own = found.get(pair) or candidates(pair, traces[pair], settings, source)
                outline = own.grid.with_array(own.outline(classifier, settings, tiles=tiles))
                scored[name, protocol].append(
                    scores(to_scan_grid(outline, level, pair.scan), pair)[:, slices]
                )
                right = (classifier.probability(own.features) > 0.5) == own.is_liver
                classified[name, protocol].append(right[own.on(slices)])
    for name in rows:
        cells = [
            f"{values.mean():.3f} ± {values.std(ddof=1):.3f}"
            for protocol in ("paper", "patient")
            for values in np.hstack(scored[name, protocol])
        ]
        cells.insert(3, f"{np.concatenate(classified[name, 'paper']).mean():.3f}")
        yield f"| {name} | {' | '.join(cells)} |"


def scores(mask, pair):
    """Equations 10 to 12, for each axial slice of the scan's own grid."""
    found, true = (to_ras(pair.scan.with_array(array)).array for array in (mask, pair.mask))
    hits, ours, theirs = (array.sum(axis=(0, 1)) for array in (found & true, found, true))
    wrong = (ours + theirs - 2 * hits) / true[..., 0].size
    return np.array([2 * hits / np.maximum(ours + theirs, 1), hits / np.maximum(ours, 1), 1 - wrong])


def volume_dice(pairs, settings):
    for training, held_back in folds(pairs, 2):
        model = Model(settings, (fit_contrast("", training, settings),))
        for pair in held_back:
            trace = trace_liver(pair.scan, model)
            outline = trace.original.with_array(trace.outline)
            yield dice(to_scan_grid(outline, trace.outline_level, pair.scan), pair.mask)


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--readings", action="store_true")
    arguments = parser.parse_args()
    pairs = read_pairs(arguments.data / "chaos-t2", label=1)
    if arguments.readings:
        print_head("Setting", "Mean", "Worst")
        for change in READINGS:
            overlaps = list(volume_dice(pairs, replace(SHIPPED, **change)))
            name = "".join(f"`{name}={value}`".lower() for name, value in change.items()) or "As shipped"
            print(f"| {name} | {np.mean(overlaps):.3f} | {min(overlaps):.3f} |", flush=True)
        return
    print(f"{sum(len(body_slices(pair)) for pair in pairs)} slices")
    figures = ("Precision", "Accuracy")
    print_head("Method", "Dice", *figures, "MLP accuracy", "By patient: Dice", *figures)
    for settings, rows in TABLE.items():
        print(*table_rows(pairs, settings, rows), sep="\n", flush=True)


if __name__ == "__main__":
    main()
