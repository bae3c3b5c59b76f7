"""What the network sees, in training and in use.

One input is a stack of five axial slices, indexed [slice, anterior, right], around the slice to label.
"""

import numpy as np

from liverflow.volume import Array

PIXEL_MM = 2.0
SLICE_OFFSETS_MM = np.array([-15.0, -6.0, 0.0, 6.0, 15.0])
SIZE_STEP_PIXELS = 16  # the encoder's stride


def normalise(stacks: Array) -> Array:
    """Scale each stack by its own bright tissue. The root keeps a dark liver's contrast."""
    sample = stacks[..., ::4, ::4].reshape(len(stacks), -1)
    rank = int(0.98 * sample.shape[1])
    bright = np.maximum(np.partition(sample, rank)[:, rank], 1e-6)
    scaled = stacks * (9 / bright)[:, None, None, None]
    np.sqrt(np.clip(scaled, 0, 20, out=scaled), out=scaled)
    scaled -= 1.5
    return np.asarray(scaled, np.float32)
