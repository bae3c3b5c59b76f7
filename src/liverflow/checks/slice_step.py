"""A slice step of half the true one, which can leave a tall liver a plausible size and shape."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from liverflow.checks.plausibility import height_to_width
from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Volume
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.prediction import Prediction

FLAT = 0.62
# Stretching a true scan makes the network up to a tenth surer, and a halved one a fifth or more.
_SURER = 1.15


def step_doubts(
    scan: Volume, found: Prediction, predict: Callable[[Volume], Prediction]
) -> Iterator[Finding]:
    """Only a flat liver pays for a second run of the network."""
    if height_to_width(scan, bounding_box(found.mask)) >= FLAT:
        return
    taller = predict(replace(scan, affine=np.diag([1, 1, 2, 1]) @ scan.affine))
    if found.evidence["uncertainty"] > _SURER * taller.evidence.get("uncertainty", np.inf):
        yield Finding(
            "header_contradicts_anatomy",
            "The liver is flat, and the anatomy fits a scan twice as tall: the slice spacing may be wrong.",
        )
