"""Checking the water flow's mask against the network's.

The water flow's own signs cannot tell a volume that is 5 % off from one that is 12 % off; a better mask can.
"""

import numpy as np

from liverflow.imaging.volume import Mask
from liverflow.segmentation.findings import Assessment, Finding

# Inside a failure's Dice of 0.85 and volume error of 10 %, by about the network's own error.
_LEAST_DICE = 0.89
_MOST_VOLUME_GAP = 0.07


def with_second_opinion(
    assessment: Assessment, mask: Mask, network_assessment: Assessment, network_mask: Mask
) -> Assessment:
    """`assessment` if the network bears it out, else `doubtful`."""
    if network_assessment.status not in (assessment.status, "ok"):
        message = f"The network, as a second opinion, calls this scan {network_assessment.status}."
        return assessment.doubted(Finding("unconfirmed", message))
    ours, theirs = np.count_nonzero(mask), np.count_nonzero(network_mask)
    dice, gap = 2 * np.count_nonzero(mask & network_mask) / (ours + theirs), ours / theirs - 1
    if dice < _LEAST_DICE or abs(gap) > _MOST_VOLUME_GAP:
        size = "area" if min(mask.shape) == 1 else "volume"
        message = f"The mask differs from the network's: Dice {dice:.2f}, {size} {gap:+.0%}."
        return assessment.doubted(Finding("disagreement", message))
    return assessment
