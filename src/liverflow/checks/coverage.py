"""How much of an organ lies outside the image, judged from the faces on which the image ends across it."""

from dataclasses import dataclass

import numpy as np

from liverflow.checks.faces import Face, find_faces
from liverflow.checks.imaged_field import ImagedField, imaged_field
from liverflow.checks.slices import slice_coverage
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.segmentation.findings import Assessment, Finding

PARTIAL_SHARE = 0.03

# The log of the missing share is linear in `Cut.features`; `recipes/coverage.py` fits the weights.
_LIVER_WEIGHTS = {
    "left": (-0.98, 1.11, -1.59),
    "right": (-1.81, 1.10, -1.89),
    "posterior": (-1.09, 1.39, -2.21),
    "anterior": (-1.36, 0.81, -3.04),
    "inferior": (-0.94, 1.20, -1.95),
    "superior": (-1.87, 1.21, -1.35),
}
_OTHER_WEIGHTS = (-1.36, 0.98, -1.43)


@dataclass(frozen=True)
class Cut:
    face: Face
    imaged_mm3: float
    weights: tuple[float, float, float]

    @property
    def features(self) -> Array:
        # A mask that stops short of the end has a rounded face, which would pass for a tip.
        widening = np.clip(self.face.deeper_mm2 / self.face.area_mm2, 1, 1.5 if self.face.gap_mm > 3 else 3)
        return np.array([1, np.log(self.face.area_mm2 / self.imaged_mm3 ** (2 / 3)), np.log(widening)])

    @property
    def half_slice_mm3(self) -> float:
        """Imaged, though it lies beyond the centre of the last slice, from which the estimate counts."""
        return self.face.area_mm2 * self.face.slice_mm / 2

    @property
    def missing_mm3(self) -> float:
        beyond_mm3 = self.imaged_mm3 * float(np.exp(self.features @ self.weights))
        return max(beyond_mm3 - self.half_slice_mm3, 0.0)


def find_cuts(scan: Volume, mask: Mask, name: str = "liver", field: ImagedField | None = None) -> list[Cut]:
    imaged_mm3 = np.count_nonzero(mask) * scan.voxel_ml * 1000
    return [
        Cut(face, imaged_mm3, _LIVER_WEIGHTS[face.side] if name == "liver" else _OTHER_WEIGHTS)
        for face in find_faces(scan, mask, field or imaged_field(scan))
    ]


def judge_coverage(
    scan: Volume, mask: Mask, name: str = "liver", field: ImagedField | None = None
) -> Assessment:
    """`ok` or `partial`, for a mask that is taken as right. `field` is the scan's, if it is known."""
    if scan.is_slice:
        return slice_coverage(scan, mask)
    cuts = find_cuts(scan, mask, name, field)
    if not cuts:
        return Assessment("ok")
    missing_mm3 = sum(cut.missing_mm3 for cut in cuts)
    partial = missing_mm3 / (missing_mm3 + cuts[0].imaged_mm3) >= PARTIAL_SHARE
    named = [cut.face.side for cut in cuts if not partial or cut.missing_mm3 >= 0.1 * missing_mm3]
    sides = " and ".join(named) + (" sides" if len(named) > 1 else " side")
    position_mm = max(cuts, key=lambda cut: (cut.missing_mm3, cut.face.area_mm2)).face.position_mm
    if partial:
        message = f"The field of view cuts off the {name}'s {sides}."
        return Assessment("partial", (Finding("cut_off", message, position_mm),))
    message = (
        f"The {name} touches the edge of the field of view on its {sides}. "
        "Less than 3 % of it seems to lie outside."
    )
    return Assessment("ok", (Finding("touches_edge", message, position_mm),))
