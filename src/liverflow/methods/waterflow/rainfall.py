"""Equation 4: the stopping of rainfall, which is how many drops each pixel receives."""

from __future__ import annotations

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.atlas import WHITE, Atlas
from liverflow.methods.waterflow.settings import Settings
from liverflow.methods.waterflow.transfer import liver_likeness

# The paper's map counts masks, of which it had 250. Scaling our share to that keeps its gamma.
PAPER_TRAINING_MASKS = 250
REACH = 0.02  # the liver map's value at the edge of the region that matters


def stopping_of_rainfall(original_grey: Array, liver_map: Array, atlas: Atlas, settings: Settings) -> Array:
    """gamma x the statistical liver map x a function of the grey level, which `settings.rain` names."""
    if settings.rain == "map":
        share = liver_map
    elif settings.rain == "map_likeness":
        share = liver_map * liver_likeness(original_grey, atlas)
    elif settings.rain == "map_grey":
        share = liver_map * original_grey / WHITE
    else:
        share = np.full_like(liver_map, liver_map.sum() / max(np.count_nonzero(liver_map > REACH), 1))
    return np.asarray(np.round(settings.gamma * PAPER_TRAINING_MASKS * share), np.int32)
