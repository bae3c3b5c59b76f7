"""How much of the liver lies outside the field of view, judged from where the mask meets its edge."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from liverflow.grid import bounding_box, to_ras
from liverflow.volume import Array, Mask, Volume

SIDES = (("left", "right"), ("posterior", "anterior"), ("inferior", "superior"))
_REACH_MM = 3.0  # the outermost thin slices fade, and a mask may stop just short of them
_WIDENING_DEPTH_MM = 10.0

# The log of the missing share is linear in `Cut.features`; `recipes/coverage.py` fits the weights.
_WEIGHTS = {
    "left": (-1.02, 1.15, -1.40),
    "right": (-2.03, 1.34, -1.13),
    "posterior": (-1.15, 1.51, -1.65),
    "anterior": (-1.66, 0.84, -2.56),
    "inferior": (-1.02, 1.21, -1.73),
    "superior": (-2.06, 1.33, -0.77),
}


@dataclass(frozen=True)
class Cut:
    """One side on which the mask meets the edge of the field."""

    side: str
    face_mm2: float
    deeper_mm2: float  # the mask's cross-section a little further in
    slice_mm: float
    imaged_mm3: float

    @property
    def features(self) -> Array:
        widening = np.clip(self.deeper_mm2 / self.face_mm2, 1, 3)
        return np.array([1, np.log(self.face_mm2 / self.imaged_mm3 ** (2 / 3)), np.log(widening)])

    @property
    def half_slice_mm3(self) -> float:
        """Imaged, though it lies beyond the centre of the last slice, from which the estimate counts."""
        return self.face_mm2 * self.slice_mm / 2

    @property
    def missing_mm3(self) -> float:
        beyond_mm3 = self.imaged_mm3 * float(np.exp(self.features @ _WEIGHTS[self.side]))
        return max(beyond_mm3 - self.half_slice_mm3, 0.0)


def _blank_lines(array: Array, box: tuple[slice, ...]) -> Mask:
    """Within `box`, the voxels on an axial line that is constant through the whole scan.

    These make up blank slices, and the padding around a tilted slab. Black lung has the body wall in line.
    """
    blank = np.zeros_like(array[box], bool)
    for axis in (0, 1):
        lines = array[(*box[:axis], slice(None), *box[axis + 1 :])]
        blank |= lines.min(axis, keepdims=True) == lines.max(axis, keepdims=True)
    return blank


def find_cuts(scan: Volume, mask: Mask) -> Iterator[Cut]:
    ras = to_ras(scan)
    reach = np.maximum(_REACH_MM // ras.spacing_mm, 1).astype(int)
    liver = to_ras(scan.with_array(mask)).array
    box = bounding_box(liver, int(reach.max()))
    blank = _blank_lines(ras.array, box)
    liver = liver[box]
    # An image masked to the liver says nothing of its field.
    has_padding = blank.any() and (around := ras.array[box][~liver]).size and around.min() != around.max()
    if has_padding:
        liver = liver & ~blank
    imaged_mm3 = np.count_nonzero(liver) * scan.voxel_ml * 1000
    for axis, sides in enumerate(SIDES):
        slice_mm = float(ras.spacing_mm[axis])
        pixel_mm2 = scan.voxel_ml * 1000 / slice_mm
        for side, direction in zip(sides, (-1, 1), strict=True):
            inside, outside = (np.moveaxis(part, axis, 0)[::direction] for part in (liver, blank))
            face = inside[-reach[axis] :].any(axis=0)
            if has_padding:
                for gap in range(1, reach[axis] + 1):
                    face |= (inside[:-gap] & outside[gap:]).any(axis=0)
            if face.any():
                areas_mm2 = np.trim_zeros(np.count_nonzero(inside, axis=(1, 2)))[::-1] * pixel_mm2
                deeper_mm2 = np.interp(_WIDENING_DEPTH_MM, np.arange(len(areas_mm2)) * slice_mm, areas_mm2)
                yield Cut(side, np.count_nonzero(face) * pixel_mm2, float(deeper_mm2), slice_mm, imaged_mm3)
