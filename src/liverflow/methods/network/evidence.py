"""Signs that the network has failed. Each is a share of the liver, so larger is worse."""

import numpy as np

from liverflow.methods.network.passes import Pass

UNSURE_LOGIT = 2.0


def gather_evidence(coarse: Pass, fine: Pass) -> dict[str, float]:
    liver_voxels = max(np.count_nonzero(fine.liver), 1)

    # The scout saw other pixels and another crop: a perturbation that costs nothing more.
    heights_mm, rows_mm, columns_mm = (coarse.lattice.positions_mm(axis) for axis in range(3))
    covered = [fine.lattice.covers(axis, coarse.lattice.positions_mm(axis)) for axis in range(3)]
    again = fine.lattice.read(fine.logits, [heights_mm, rows_mm, columns_mm]) > 0
    again &= covered[0][:, None, None] & covered[1][:, None] & covered[2]
    changed = np.count_nonzero(again ^ coarse.liver) / max(again.sum() + coarse.liver.sum(), 1)

    return {
        "uncertainty": np.count_nonzero(np.abs(fine.logits) < UNSURE_LOGIT) / liver_voxels,
        "instability": float(changed),
        "fragmentation": np.count_nonzero((fine.logits > 0) & ~fine.liver) / liver_voxels,
    }
