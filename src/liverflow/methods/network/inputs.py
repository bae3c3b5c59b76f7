"""What the network sees and says, in training and in use.

Planes are axial slices about 8 mm apart, indexed [plane, anterior, right]. A column labels every second one,
each from a stack of three planes, and the network mixes what it finds along the column.
"""

import numpy as np

from liverflow.imaging.volume import Array

PIXEL_MM = 2.0
MOST_TILT_DEGREES = 18  # the networks take this much as it comes
PLANE_STEP_MM = 7.5  # the network takes 5 to 11
STACK_PLANES = 3
SIZE_STEP_PIXELS = 16  # the encoder's stride
OUTLINED = ("liver", "spleen")  # given for each pixel
NEIGHBOURS = ("kidney", "stomach", "gallbladder", "vena_cava", "aorta", "mass")
NEIGHBOUR_STEP_PIXELS = 4


def quantile(values: Array, share: float) -> float:
    """The nearest of the values: the networks and their limits were fitted with this, not with numpy's."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])


def bright_grey(planes: Array) -> float:
    return max(quantile(planes[:, ::4, ::4], 0.98), 1e-12)


def scaled(planes: Array, bright: float) -> Array:
    """Grey levels as the network takes them. The root keeps a dark liver's contrast."""
    return np.asarray(np.sqrt(np.clip(planes, 0, 20 / 9 * bright) * (9 / bright)) - 1.5, np.float32)
