"""Finding the warp from a scan, whose liver is known, to another image, and judging whether it fits."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from liverflow.alignment.detail import back_match, vessel_match
from liverflow.alignment.fields import Field, ranked, smoothed
from liverflow.alignment.patches import Patches
from liverflow.alignment.refining import FittingLevel
from liverflow.alignment.search import REACH_MM, best_shift
from liverflow.alignment.warp import LINEAR_WEIGHTS, Warp
from liverflow.imaging.grid import bounding_box, box_around, corners_mm, crop, transformed
from liverflow.imaging.volume import Array, Mask, Volume

_FINE_MM, _COARSE_MM = 5.0, 10.0
_MARGIN_MM = 20.0
_BUMPS_APART_MM = 45.0
_STEPS = 5
_BEYOND_REACH_MM = 12.0
_ALIKE_IN_VOLUME = 1.2
_NEGLIGIBLE_MM = 2.0  # a liver that moved less, on average, was scanned in the same breath-hold

# Each kind of evidence in two different patients of CHAOS, as its mean and standard deviation.
_BY_CHANCE = {"vessels": (0.011, 0.010), "back": (0.010, 0.019), "shape": (0.0, 0.025)}
_BENDING_BY_CHANCE_MM, _SHAPE_PER_MM = 3.2, 0.06
_LEAST_SHARED, _LEAST_HEIGHT_MM = 0.7, 90.0  # of the liver, for its shape to tell patients apart
LEAST_EVIDENCE = 3.5  # two patients reach 3.3, and two series of one patient 4.9 or more
_PLAIN_LIKENESS = 0.8  # two patients reach 0.6, and 0.76 where each image is only a mask


@dataclass(frozen=True, eq=False)
class Alignment:
    warp: Warp  # from the scan to the other image
    shift_mm: tuple[float, ...]  # of the liver on average, towards right, anterior and superior
    evidence: float  # that both show one liver, in standard deviations above what two patients give
    likeness: float  # from 0 to 1: how much of the other image the scan and its mask explain

    @property
    def fits(self) -> bool:
        """If not, the warp means nothing."""
        return self.evidence >= LEAST_EVIDENCE or self.is_plain

    @property
    def is_plain(self) -> bool:
        """Whether the other image is little but the scan and its mask in other greys."""
        return self.likeness >= _PLAIN_LIKENESS

    @property
    def moved_mm(self) -> float:
        return math.hypot(*self.shift_mm)

    @property
    def is_still(self) -> bool:
        return not self.warp.weights_mm.any()


_NO_FIT = Alignment(Warp.shift(), (0.0, 0.0, 0.0), 0.0, 0.0)


class _Liver:
    """A mask, smoothed."""

    def __init__(self, scan: Volume, mask: Mask, margin_mm: float) -> None:
        self.corners_mm = corners_mm(crop(scan, bounding_box(mask)))[:3]
        self.box = box_around(self.corners_mm, scan, margin_mm)
        self.smooth = smoothed(crop(scan.with_array(mask), self.box), _FINE_MM)
        total = float(self.smooth.array.sum())
        profiles = [self.smooth.array.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
        centre = [[profile @ np.arange(profile.size) / (total or 1)] for profile in profiles]
        self.centre_mm = transformed(self.smooth.affine, np.array(centre))[:, 0]
        self.volume_ml = total * self.smooth.voxel_ml


class Aligner:
    """A scan and its liver, which must not be empty, prepared once for any number of other images."""

    def __init__(self, scan: Volume, liver: Mask) -> None:
        self._scan, self._liver = scan, _Liver(scan, liver, _MARGIN_MM)
        images, masks = _fields(ranked(crop(scan, self._liver.box), _FINE_MM)), _fields(self._liver.smooth)
        coarse, fine = (
            Patches(image, mask, self._liver.corners_mm, step_mm)
            for image, mask, step_mm in zip(images, masks, (_COARSE_MM, _FINE_MM), strict=True)
        )
        centre_mm = self._liver.centre_mm
        nodes = np.unique(np.rint((fine.centres_mm - centre_mm[:, None]) / _BUMPS_APART_MM), axis=1)
        weights_mm = np.zeros((3, LINEAR_WEIGHTS + nodes.shape[1]))
        self._unfitted = Warp(centre_mm, centre_mm[:, None] + nodes * _BUMPS_APART_MM, weights_mm)
        self._coarse, self._fine = (
            FittingLevel.of(coarse, self._unfitted),
            FittingLevel.of(fine, self._unfitted),
        )

    def align(
        self, image: Volume, liver: Mask | Volume | None = None, *, between_visits: bool = False
    ) -> Alignment:
        """`liver` is the image's own, on its grid or any other. Without it, the fit is less close.

        Within an exam the liver must lie within reach of breathing. Between visits it may lie anywhere, and
        may have grown or been cut.
        """
        liver = image.with_array(liver) if isinstance(liver, np.ndarray) else liver
        other = _Liver(liver, liver.array, 2 * _MARGIN_MM) if liver and liver.array.any() else None
        if not other:
            return self._fitted(image, None, self._searched(image, np.zeros(3)), between_visits)
        apart_mm = other.centre_mm - self._liver.centre_mm
        if self._is_alike(other):
            return self._fitted(image, other, apart_mm, between_visits)
        # The outlines mislead where a part is gone, or where one mask is wrong.
        start_mm = self._searched(image, apart_mm if between_visits else np.zeros(3))
        by_outline, by_image = (self._fitted(image, each, start_mm, between_visits) for each in (other, None))
        is_better = by_image.evidence > max(1.5 * by_outline.evidence, 2 * LEAST_EVIDENCE)
        return by_image if is_better else by_outline

    def _is_alike(self, other: _Liver) -> bool:
        smaller_ml, larger_ml = sorted((other.volume_ml, self._liver.volume_ml))
        return larger_ml < _ALIKE_IN_VOLUME * smaller_ml

    def _searched(self, image: Volume, around_mm: Array) -> Array | None:
        return best_shift(self._fine.patches, image, around_mm)

    def _fitted(
        self, image: Volume, other: _Liver | None, start_mm: Array | None, anywhere: bool
    ) -> Alignment:
        if start_mm is None or not self._fine.patches.inside.any():
            return _NO_FIT
        near = crop(image, box_around(self._liver.corners_mm + start_mm[:, None], image, 2 * _MARGIN_MM))
        if not near.array.size:
            return _NO_FIT
        coarse, fine = _fields(ranked(near, _FINE_MM))
        coarse_liver, fine_liver = _fields(other.smooth) if other else (None, None)
        weights_mm = self._coarse.refined(Warp.shift(start_mm).weights_mm, coarse, coarse_liver, _STEPS)
        weights_mm = np.hstack([weights_mm, self._unfitted.weights_mm[:, LINEAR_WEIGHTS:]])
        weights_mm = self._coarse.refined(weights_mm, coarse, coarse_liver, _STEPS)
        weights_mm = self._fine.refined(weights_mm, fine, fine_liver, _STEPS)

        patches, moved_mm = self._fine.patches, self._fine.moved_mm(weights_mm)
        values = fine.values(moved_mm)
        shared = np.isfinite(values) & (patches.inside.ravel() > 0.5)
        if not shared.any():
            return _NO_FIT
        moves_mm = (moved_mm - patches.points_mm)[:, shared]
        shift_mm = moves_mm.mean(axis=1)
        if not anywhere and (np.abs(shift_mm) > REACH_MM + _BEYOND_REACH_MM).any():
            return _NO_FIT
        warp = replace(self._unfitted, weights_mm=weights_mm)
        if np.linalg.norm(moves_mm, axis=0).mean() < _NEGLIGIBLE_MM:
            warp, shift_mm = Warp.shift(), np.zeros(3)
        matches = {
            "vessels": vessel_match(self._scan, self._liver.smooth, image, warp),
            "back": back_match(self._scan, self._liver.smooth, image, warp),
        }
        if other and (self._is_alike(other) or not anywhere):
            matches["shape"] = self._shape_match(other, weights_mm, shared)
        return Alignment(warp, tuple(shift_mm.tolist()), _evidence(matches), patches.likeness(values))

    def _shape_match(self, other: _Liver, weights_mm: Array, shared: Mask) -> float | None:
        """How little the warp had to bend. None unless both images show most of the liver."""
        shared_ml = np.count_nonzero(shared) * _FINE_MM**3 / 1000
        height_mm = np.ptp(self._fine.patches.points_mm[2, shared])
        if (
            shared_ml < _LEAST_SHARED * max(self._liver.volume_ml, other.volume_ml)
            or height_mm < _LEAST_HEIGHT_MM
        ):
            return None
        bending_mm = math.sqrt(np.square(weights_mm[:, LINEAR_WEIGHTS:]).mean())
        return _SHAPE_PER_MM * max(_BENDING_BY_CHANCE_MM - bending_mm, -1)


def align(
    scan: Volume, liver: Mask, other: Volume, other_liver: Mask | None = None, *, between_visits: bool = False
) -> Alignment:
    """As `Aligner.align`, for one pair."""
    return Aligner(scan, liver).align(other, other_liver, between_visits=between_visits)


def _evidence(matches: dict[str, float | None]) -> float:
    """The sum of those that could be measured, against the same sum in two different patients."""
    known = [(match, *_BY_CHANCE[kind]) for kind, match in matches.items() if match is not None]
    spread = math.hypot(*(deviation for *_, deviation in known))
    return sum(match - mean for match, mean, _ in known) / spread if known else 0.0


def _fields(fine: Volume) -> tuple[Field, Field]:
    return Field(smoothed(fine, _COARSE_MM)), Field(fine)
