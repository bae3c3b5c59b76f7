"""CT as the network and the checks see it: soft tissue from black to white, like an MRI."""

from dataclasses import replace

import numpy as np

from liverflow.imaging.volume import Volume

BLACK_HU, WHITE_HU = -150, 250


def in_soft_tissue_window(scan: Volume) -> Volume:
    """Air and lung become 0. An MRI is returned as it is."""
    if not scan.is_ct:
        return scan
    grey = np.clip(scan.array, BLACK_HU, WHITE_HU, dtype=np.result_type(scan.array, np.int16))
    grey -= BLACK_HU
    return replace(scan, array=grey, is_ct=False)
