"""Rebuild the two models of shapes from the public label maps. After an interruption it resumes.

    python -m recipes.shapes DATA FOLDER [--only missing|segments]

FOLDER receives `missing.npz` and `segments.npz`. Training uses bfloat16, and is slow on a processor without.
"""

from collections import Counter
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from liverflow.modelfile import ModelFile
from recipes.shapes import missing, segments
from recipes.shapes.export import graph_of
from recipes.shapes.network import ShapeNet, fit
from recipes.shapes.samples import Liver
from testbed.couinaud import FOLDS, read_maps, scanned_patients
from testbed.scripts import data_parser
from testbed.segment_scores import errors_by_source, held_out_scores, print_scores

MISSING_STEPS = 4000
SEGMENT_STEPS = 1800
LICENCE = "CC BY-SA 4.0, as third parties give it for the scans behind the maps; not confirmed at the source"
TRAINING_DATA = (
    "CT label maps of {} patients by Zhang et al. 2023 and Tian et al. 2019 "
    "(xukun-zhang/Couinaud-Segmentation, MIT), drawn on LiTS and the Medical Segmentation Decathlon"
)


def drawn_from(maps, chosen, liver_of, batch):
    """`batch` over the chosen maps. A patient with several counts for less than as many patients would."""
    counts = Counter(item.patient for item in maps)
    weights = np.array([counts[maps[index].patient] ** -0.5 for index in chosen])
    return lambda random: batch([liver_of(index) for index in chosen], weights / weights.sum(), random)


def prepared(maps, spacing_mm, index):
    return Liver.of(maps[index].labels, spacing_mm, np.random.default_rng(index))


def missing_model(data, maps, folder):
    """It leaves out the first fold and the patients of `lits-ct`, so that it can be scored on them."""
    scanned = scanned_patients(data, maps)
    chosen = [n for n, item in enumerate(maps) if item.fold != 0 and item.patient not in scanned]
    liver_of = cache(partial(prepared, maps, missing.GRID["spacing_mm"]))
    torch.manual_seed(0)
    network = ShapeNet(missing.GRID["shape"], 1, coarse=64, dropout=0)
    batch = drawn_from(maps, chosen, liver_of, missing.batch)
    checkpoint = folder / "missing.checkpoint"
    fit(network, batch, missing.loss, MISSING_STEPS, checkpoint, seed=0, rate=4e-3, decay=0.1)
    return ModelFile.create(
        "missing",
        {"grid": missing.GRID},
        {"graph": graph_of(network, missing.GRID["shape"])},
        training_data=TRAINING_DATA.format(len({maps[index].patient for index in chosen})),
        licence=LICENCE,
    )


def segments_model(data, maps, folder):
    """A network for each fold, which has not seen that fold. Their errors on it give the intervals."""
    liver_of = cache(partial(prepared, maps, segments.GRID["spacing_mm"]))
    arrays = {}
    for fold in range(FOLDS):
        torch.manual_seed(fold + 2)
        # Small and held back hard, or it learns its 90 livers by heart. A larger one is no more accurate.
        network = ShapeNet(segments.GRID["shape"], 8, coarse=32, dropout=0.25)
        chosen = [n for n, item in enumerate(maps) if item.fold != fold]
        batch = drawn_from(maps, chosen, liver_of, segments.batch)
        checkpoint = folder / f"segments_{fold}.checkpoint"
        fit(network, batch, segments.loss, SEGMENT_STEPS, checkpoint, seed=fold + 2, rate=6e-3, decay=1.0)
        arrays[f"graph_{fold}"] = graph_of(network, segments.GRID["shape"])
    training_data = TRAINING_DATA.format(len({item.patient for item in maps}))
    create = partial(
        ModelFile.create, "segments", {"grid": segments.GRID}, training_data=training_data, licence=LICENCE
    )
    scores = list(held_out_scores(maps, create(arrays)))
    print_scores(scores)
    return create(arrays | {f"errors_{source}": table for source, table in errors_by_source(scores).items()})


def main():
    builders = {"missing": missing_model, "segments": segments_model}
    parser = data_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=builders)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    maps = read_maps(arguments.data)
    names = [arguments.only] if arguments.only else list(builders)
    for name in names:
        builders[name](arguments.data, maps, arguments.folder).save(arguments.folder / f"{name}.npz")


if __name__ == "__main__":
    main()
