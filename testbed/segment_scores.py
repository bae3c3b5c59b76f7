"""Scores of the model of segments against the published maps, each by the network that has not seen it."""

from dataclasses import dataclass, replace

import numpy as np

from liverflow.anatomy.operations import OPERATIONS
from liverflow.anatomy.structures import members
from liverflow.methods.shapes.model import ShapeModel
from liverflow.methods.shapes.segments import divide, margin_percent
from testbed.couinaud import FOLDS, roughened, thick_slices

RIGHT_LOBE, LEFT_LATERAL = np.s_[4:], np.s_[1:3]


@dataclass(frozen=True)
class Score:
    source: str
    fold: int
    mask: str  # `published`, `9 mm` or `rough`
    errors: np.ndarray  # of each segment's share, in points, against the published map
    dice: np.ndarray | None


def shares_percent(labels):
    counts = np.array([np.count_nonzero(labels == number) for number in range(1, 9)])
    return 100 * counts / counts.sum()


def dice_of(found, true):
    table = np.bincount((found * 9 + true)[true > 0], minlength=81).reshape(9, 9)
    return (2 * table.diagonal() / np.maximum(table.sum(0) + table.sum(1), 1))[1:]


def in_thick_slices(labels, thickness_mm):
    """Liver where it fills half of the voxel, with the segment that fills most."""
    parts = [thick_slices(labels.with_array(labels.array == number), thickness_mm) for number in range(1, 9)]
    filled = np.stack([part.array for part in parts])
    return parts[0].with_array(((filled.argmax(0) + 1) * (filled.sum(0) >= 0.5)).astype(np.uint8))


def held_out_scores(maps, file):
    """For the first map of each patient."""
    random = np.random.default_rng(1)
    models = [
        ShapeModel(replace(file, arrays={"graph": graph})) for graph in ShapeModel(file).arrays("graph")
    ]
    for item in (item for item in maps if item.name == item.patient):
        true_percent = shares_percent(item.labels.array)
        for name, labels in (
            ("published", item.labels),
            ("9 mm", in_thick_slices(item.labels, 9)),
            ("rough", roughened(item.mask, random)),
        ):
            found = divide(labels.with_array(labels.array > 0), models[item.fold])
            dice = None if name == "rough" else dice_of(found, labels.array)
            yield Score(item.source, item.fold, name, shares_percent(found) - true_percent, dice)


def errors_by_source(scores):
    sources = sorted({score.source for score in scores})
    return {s: np.array([score.errors for score in scores if score.source == s], np.float32) for s in sources}


def print_scores(scores):
    unions = list(dict.fromkeys([*(row.labels for row in members("segments")), *OPERATIONS.values()]))
    margins = []
    for fold in range(FOLDS):
        errors = list(errors_by_source([score for score in scores if score.fold != fold]).values())
        margins.append([margin_percent(union, errors) for union in unions])
    print("mask       source  patients  Dice   right lobe  left lateral  inside  Dice from I to VIII")
    for mask in ("published", "9 mm", "rough"):
        for source in ("both", *errors_by_source(scores)):
            chosen = [score for score in scores if score.mask == mask and source in ("both", score.source)]
            errors = np.array([score.errors for score in chosen])
            off = np.transpose([np.abs(errors[:, np.subtract(union, 1)].sum(1)) for union in unions])
            inside = np.mean(off <= [margins[score.fold] for score in chosen])
            dice = np.full(8, np.nan) if mask == "rough" else np.mean([score.dice for score in chosen], 0)
            right, left = (np.abs(errors[:, part].sum(1)).mean() for part in (RIGHT_LOBE, LEFT_LATERAL))
            print(
                f"{mask:11}{source:8}{len(chosen):8}  {dice.mean():.3f}  {right:10.2f}  {left:12.2f}", end=""
            )
            print(f"  {inside:6.1%} ", *(f"{value:.2f}" for value in dice))
    errors = list(errors_by_source(scores).values())
    print("margins:", ", ".join(f"{''.join(map(str, u))} ±{margin_percent(u, errors):.1f}" for u in unions))
