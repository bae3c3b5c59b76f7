"""Equation 1: remove the blood vessels, which seldom lie at one place in three slices running."""

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.settings import VesselRule


def remove_vessels(image: Array, rule: VesselRule) -> Array:
    """Combine each pixel with those below and above it.

    "cap" is the half of the median that lowers bright pixels. It leaves dark ones, such as the thin gaps
    between the liver and its neighbours.
    """
    padded = np.pad(image, ((0, 0), (0, 0), (1, 1)), mode="edge")
    darker, brighter = (pick(padded[..., :-2], padded[..., 2:]) for pick in (np.minimum, np.maximum))
    floor, ceiling = {
        "cap": (None, brighter),
        "median": (darker, brighter),
        "min": (None, darker),
        "max": (brighter, None),
        "none": (None, None),
    }[rule]
    return np.asarray(np.clip(image, floor, ceiling))
