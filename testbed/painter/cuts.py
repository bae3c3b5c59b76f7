"""Seeded ways in which an image can end across the liver, each taking 5 to 40 % of it.

Each takes (abdomen, random) and returns the new scan and the box of the abdomen's grid that it covers. The
reference stays the whole liver.
"""

import numpy as np

from liverflow.imaging.grid import crop

WHOLE = (slice(None),) * 3


def _past_mm(abdomen, distance_mm, random):
    return abdomen.beyond(np.broadcast_to(distance_mm, abdomen.array.shape), random.uniform(0.05, 0.4))


def _zeroed(abdomen, past_mm):
    return abdomen.scan.with_array(np.where(past_mm > 0, 0, abdomen.array)), WHOLE


def _side(random):
    return np.eye(3)[random.integers(3)] * random.choice([-1, 1])


def round_field(abdomen, random):
    """A cylinder or a ball, centred to the left of the liver."""
    centre_mm = abdomen.midline_mm + random.uniform((-60, -25, -30), (0, 25, 30))
    stretch = (1, 1, random.choice([1, np.inf]))
    return _zeroed(abdomen, _past_mm(abdomen, abdomen.away_from(centre_mm, stretch), random))


def oblique_field(abdomen, random):
    """A tilted slab that was resampled to an upright grid."""
    return _zeroed(abdomen, _past_mm(abdomen, abdomen.along(random.normal(size=3)), random))


def _kept_box(abdomen, random):
    """Whole slices go, so the share is drawn from those that they allow."""
    side = _side(random)
    axis, step = int(np.abs(side).argmax()), int(side.sum())
    counts = np.moveaxis(abdomen.liver, axis, 0).sum(axis=(1, 2))[::step]
    lost = 1 - np.cumsum(counts) / counts.sum()
    kept = random.choice(np.flatnonzero((lost >= 0.05) & (lost <= 0.4))) + 1
    part = slice(0, kept) if step > 0 else slice(len(counts) - kept, len(counts))
    return tuple(part if other == axis else slice(0, None) for other in range(3))


def zero_padding(abdomen, random):
    array, box = np.zeros_like(abdomen.array), _kept_box(abdomen, random)
    array[box] = abdomen.array[box]
    return abdomen.scan.with_array(array), WHOLE


def plain_crop(abdomen, random):
    box = _kept_box(abdomen, random)
    return crop(abdomen.scan, box), box


def fade_to_noise(abdomen, random):
    """As past the end of a coil, over 15 to 60 mm. What is taken keeps under a tenth of its signal."""
    direction = _side(random) + random.choice([0, 0.4]) * random.normal(size=3)
    past_mm = _past_mm(abdomen, abdomen.along(direction), random)
    ramp = np.clip(0.2 - past_mm / random.uniform(15, 60), 0, 1)
    return abdomen.scan.with_array(abdomen.without_signal(ramp**2 * (3 - 2 * ramp), random)), WHOLE


CUTS = [round_field, oblique_field, zero_padding, plain_crop, fade_to_noise]
