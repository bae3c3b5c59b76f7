"""Signs that the network has failed. For each, larger is worse."""

import numpy as np

from liverflow.methods.network.passes import Pass, uncertainty
from liverflow.methods.network.runtime import Runtime

_MIRRORED_SLICES = 8
_NEAREST_GHOST_MM = 24
_FORWARD_LEFT_LOBE = -0.25  # the correlation of right with anterior, over the liver's voxels


def header_evidence(runtime: Runtime, coarse: Pass, fine: Pass) -> dict[str, float]:
    """The signs that a wrong header raises. Disease and artefacts raise the others too often to tell."""
    return {
        "uncertainty": uncertainty(fine.logits),
        "instability": _instability(coarse, fine),
        "mirror_preference": _mirror_preference(runtime, fine),
    }


def image_evidence(coarse: Pass, fine: Pass) -> dict[str, float]:
    evidence = {"roughness": _roughness(fine), "ghosting": _ghosting(coarse)}
    if not fine.knows_neighbours:  # a network of format version 1, which has no better sign of a leak
        low, high = np.percentile(coarse.greys[coarse.organ], [16, 84])
        evidence["unevenness"] = float((high - low) / max(high + low, 1e-30))
    return evidence


def volume_spread(uncertainty: float) -> float:
    """The error in the log of the volume is proportional to this. The constant is the reference's share."""
    return uncertainty + 0.15


def interval_factor(scale: float, uncertainty: float) -> float:
    """The interval is the volume times and over this. `scale` is a model's `interval`."""
    return float(np.exp(scale * volume_spread(uncertainty)))


def _instability(coarse: Pass, fine: Pass) -> float:
    """1 - Dice between the passes. The scout saw other pixels and another crop: a perturbation for free."""
    positions_mm = [coarse.lattice.positions_mm(axis) for axis in range(3)]
    slices, rows, columns = (fine.lattice.covers(axis, positions_mm[axis]) for axis in range(3))
    again = (
        (fine.lattice.read(fine.logits, positions_mm) > 0) & slices[:, None, None] & np.outer(rows, columns)
    )
    return float(np.count_nonzero(again ^ coarse.organ) / (again.sum() + coarse.organ.sum()))


def _roughness(fine: Pass) -> float:
    """The volume that differs from both neighbouring slices, over the liver's."""
    changes = fine.organ[1:] != fine.organ[:-1]
    return float(np.count_nonzero(changes[1:] & changes[:-1]) / np.count_nonzero(fine.organ))


def _ghosting(coarse: Pass) -> float:
    """The strongest correlation of the image's edges with a copy shifted along a row or a column."""
    planes = coarse.greys[coarse.organ.any(axis=(1, 2))] / max(coarse.organ_grey, 1e-30)
    edges = np.diff(np.diff(np.minimum(planes, 4), axis=1), axis=2)
    strongest = 0.0
    for axis, others in ((1, (0, 2)), (2, (0, 1))):
        correlation = np.fft.irfft((np.abs(np.fft.rfft(edges, axis=axis)) ** 2).sum(axis=others))
        nearest = round(_NEAREST_GHOST_MM / coarse.lattice.step_mm[axis])
        strongest = max(strongest, float(correlation[nearest:-nearest].max() / (correlation[0] + 1e-30)))
    return strongest


def _mirror_preference(runtime: Runtime, fine: Pass) -> float:
    """Above 1 where the left lobe is not clearly in front, and the network prefers the scan back to front."""
    anterior, right = (index - index.mean() for index in np.nonzero(fine.organ)[1:])
    if np.mean(anterior * right) < _FORWARD_LEFT_LOBE * anterior.std() * right.std():
        return 0.0
    with_liver = np.flatnonzero(fine.organ.any(axis=(1, 2)))
    indices = with_liver[np.linspace(0, len(with_liver) - 1, _MIRRORED_SLICES + 2)[1:-1].round().astype(int)]
    mirrored = runtime.logits(fine.slices.back_to_front(indices), fine.organ_grey)["liver"]
    if np.count_nonzero(mirrored > 0) < np.count_nonzero(fine.logits[indices] > 0) / 2:
        return 0.0  # sure only that it sees no liver
    return uncertainty(fine.logits[indices]) / max(uncertainty(mirrored), 1e-6)
