"""Where a mask falls short of a whole liver's shape: a lobe cut away, a bite, a lost tip."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.volume import Volume
from liverflow.methods.shapes.model import ShapeModel, shipped
from liverflow.methods.shapes.sampling import ThinnedMask, along_axes, centre_mm, interpolation

LOGIT_OFFSET = -5.0  # most of the grid is not liver
_STEP_MM = 4.0
_LEAST_SHARE_PERCENT = 1.0


@dataclass(frozen=True)
class MissingPart:
    volume_ml: float
    share_percent: float  # of the mask and this part together
    centre_mm: tuple[float, float, float]  # RAS
    probability: float  # the mean over the part


@dataclass(frozen=True)
class MissingParts:
    probability: Volume  # that liver lies in a voxel and the mask lacks it; upright, 8 mm
    parts: tuple[MissingPart, ...]  # the largest first


def find_missing(mask: Volume, model: ShapeModel | None = None) -> MissingParts:
    """The parts that a liver of this shape would have. The shape cannot say why they are not in the mask."""
    liver = ThinnedMask.of(mask, _STEP_MM)
    if liver is None:
        return MissingParts(Volume(np.zeros((1, 1, 1), np.float32), mask.affine), ())
    fields = (model or shipped("missing")).fields(liver)
    doubling = [interpolation(np.arange(2 * size) / 2 - 0.25, size) for size in fields.values.shape[1:]]
    logits = along_axes(fields.values[0], doubling) + LOGIT_OFFSET
    probability = fields.seen.with_array(np.minimum((1 + np.tanh(logits / 2)) / 2, 1 - fields.seen.array))
    return MissingParts(probability, _parts(probability, liver.volume_ml))


def _parts(probability: Volume, liver_ml: float) -> tuple[MissingPart, ...]:
    def share_percent(voxel_count: int) -> float:
        return 100 * voxel_count / (voxel_count + liver_ml / probability.voxel_ml)

    likely = probability.array > 0.5
    if share_percent(int(likely.sum())) < _LEAST_SHARE_PERCENT:
        return ()
    from scipy import ndimage

    numbered, _ = ndimage.label(likely)
    counts = np.bincount(numbered[likely])
    parts = []
    for number in np.argsort(-counts):
        if (share := share_percent(int(counts[number]))) >= _LEAST_SHARE_PERCENT:
            part = numbered == number
            right, anterior, superior = centre_mm(probability.with_array(part)).tolist()
            volume_ml, mean = (
                float(counts[number] * probability.voxel_ml),
                float(probability.array[part].mean()),
            )
            parts.append(MissingPart(volume_ml, share, (right, anterior, superior), mean))
    return tuple(parts)
