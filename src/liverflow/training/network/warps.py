"""Changes of shape, as the place that each pixel of a frame is read from."""

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.training.network.frames import Frame


def varied_anatomy(random: np.random.Generator, frame: Frame, *, nodular: bool) -> Array:
    """[axis, plane, row, column] in mm."""
    sources_mm = np.empty((3, *frame.shape), np.float32)
    broad_mm, fine_mm = random.uniform(0, 10), random.uniform(0, 3)
    for axis in range(3):
        sources_mm[axis] = frame.axes_mm[axis]
        if axis or not frame.on_slices:
            sources_mm[axis] += broad_mm * frame.field(random, 80)
        if axis:
            sources_mm[axis] += fine_mm * frame.field(random, 32)
        if axis and nodular:
            sources_mm[axis] += random.uniform(0.7, 1.8) * frame.field(random, 10)
    if random.random() < 0.15:  # breathing between slices
        sources_mm[1:] += random.normal(0, 1.5, (2, frame.shape[0], 1, 1))
    return sources_mm


def pull(frame: Frame, sources_mm: Array, offsets_mm: list[Array], factor: Array) -> None:
    """Read each pixel from `factor` times its offset further out."""
    for axis in range(frame.on_slices, 3):
        sources_mm[axis] += offsets_mm[axis] * factor


def reshape_lobe(random: np.random.Generator, frame: Frame, sources_mm: Array) -> None:
    """Shrink or swell a part of the liver, as cirrhosis and regrowth do."""
    offsets_mm = frame.offsets_mm(frame.in_view(random, frame.liver_mm, 20))
    reach_mm = random.uniform(45, 95)
    up, forward, right = (np.exp(-((offset / reach_mm) ** 2)) for offset in offsets_mm)
    pull(frame, sources_mm, offsets_mm, random.uniform(-0.45, 0.7) * up * forward * right)
