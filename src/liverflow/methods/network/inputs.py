"""What the network sees, in training and in use.

A stack is five axial slices, indexed [slice, anterior, right], around the slice to label.
"""

import numpy as np

from liverflow.volume import Array

PIXEL_MM = 2.0
SLICE_OFFSETS_MM = np.array([-15.0, -6.0, 0.0, 6.0, 15.0])
MIDDLE = len(SLICE_OFFSETS_MM) // 2
CHANNELS = len(SLICE_OFFSETS_MM) + 2
SIZE_STEP_PIXELS = 16  # the encoder's stride


def network_input(stack: Array, liver_grey: float | None) -> Array:
    """The stack scaled by its own bright tissue, then how its middle slice compares with `liver_grey`.

    Where only the liver's tip is in view, nothing else tells the network how liver looks in this sequence.
    """
    sample = stack[:, ::4, ::4].ravel()
    rank = int(0.98 * sample.size)
    bright = max(float(np.partition(sample, rank)[rank]), 1e-12)
    channels = np.empty((CHANNELS, *stack.shape[1:]), np.float32)
    # The root keeps a dark liver's contrast.
    channels[:-2] = np.sqrt(np.clip(stack, 0, 20 / 9 * bright) * (9 / bright)) - 1.5
    if liver_grey:
        difference = np.tanh(
            2.5 * np.log(np.clip(stack[MIDDLE], liver_grey / 100, liver_grey * 100) / liver_grey)
        )
        channels[-2], channels[-1] = difference, 2 * (1 - difference**2)
    else:
        channels[-2], channels[-1] = 0, -1
    return channels
