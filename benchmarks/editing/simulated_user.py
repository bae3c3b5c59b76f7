"""A user who clicks in the largest error, with the water tools or with plain region growing."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import bounding_box
from liverflow.review.tools.coarse import around, corner
from liverflow.review.tools.terrain import CoarseScan
from liverflow.review.tools.water import Flood
from liverflow.review.tools.whole_outline import OutlineShift

CLICKS = 3
SEARCH_STEP_MM = 3
RIM_MM = 4
AVOIDED_MM = 15  # around an earlier click


@dataclass(frozen=True)
class Click:
    adds: bool
    mended_ml: float
    spoiled_ml: float
    reach_mm: float  # to the furthest voxel that it changed

    @classmethod
    def of(cls, case, before, after, voxel, adds):
        changed = np.argwhere(before != after)
        mended = np.count_nonzero(case.reference[tuple(changed.T)] == adds)
        reach_mm = np.linalg.norm((changed - voxel) * case.scan.spacing_mm, axis=1).max(initial=0)
        return cls(adds, mended * case.scan.voxel_ml, (len(changed) - mended) * case.scan.voxel_ml, reach_mm)


class Water:
    def __init__(self, case):
        self.coarse_scan = CoarseScan(case.scan, case.mask, case.probability)

    def click(self, mask, voxel, adds):
        """What the click gives for each amount, the amounts, and the one that it takes by itself."""
        if voxel is None:
            flood = OutlineShift(self.coarse_scan, mask, adds=adds)
        else:
            flood = Flood(self.coarse_scan, mask, voxel, adds=adds)
        return flood.wet, flood.most_amount + 1, flood.natural_amount


class RegionGrowing:
    """The connected voxels within a tolerance of the click's signal, on a smoothed image."""

    TOLERANCES = np.geomspace(0.01, 0.6, 24)  # as shares of the liver's signal
    DEFAULT = 9

    def __init__(self, case):
        self.image = ndimage.gaussian_filter(case.scan.array, 2 / case.scan.spacing_mm, output=np.float32)
        self.level = np.median(self.image[case.reference]) - np.percentile(self.image, 1)
        self.reach = np.rint(175 / case.scan.spacing_mm)  # as far as the water

    def click(self, mask, voxel, adds):
        box = around(voxel, self.reach, mask.shape)
        distances = np.where(mask[box] == adds, np.inf, np.abs(self.image[box] - self.image[tuple(voxel)]))

        def grown(amount):
            pieces, _ = ndimage.label(distances <= self.TOLERANCES[amount] * self.level)
            return box, pieces == pieces[tuple(voxel - corner(box))]

        return grown, len(self.TOLERANCES), self.DEFAULT


def largest_error(case, mask, earlier, random=None):
    """Its deepest voxel, or with `random` any that is at least half as deep; and whether liver is missing."""
    steps = np.rint(SEARCH_STEP_MM / case.scan.spacing_mm).clip(1).astype(int)
    spacing_mm, sampled = case.scan.spacing_mm * steps, tuple(slice(None, None, step) for step in steps)
    found = []
    for adds, error in ((True, case.reference & ~mask), (False, mask & ~case.reference)):
        box = bounding_box(error[sampled])
        if not error[sampled].any():
            continue
        depth = ndimage.distance_transform_edt(np.pad(error[sampled][box], 1), spacing_mm)[1:-1, 1:-1, 1:-1]
        depth = ndimage.uniform_filter(depth, 3) * (depth > 0)
        for voxel in earlier:
            depth[around(voxel // steps - corner(box), AVOIDED_MM // spacing_mm, depth.shape)] = 0
        cell = np.unravel_index(depth.argmax(), depth.shape)
        if random:
            cores, _ = ndimage.label(depth >= depth.max() / 2)
            cell = random.choice(np.argwhere(cores == cores[cell]))
        found.append((depth.max(), (cell + corner(box)) * steps, adds))
    return max(found, key=lambda each: each[0])[1:]


def planes_through(case, voxel):
    """What the screen shows: each plane's index, and its pixels' size."""
    for axis, index in enumerate(voxel):
        yield (slice(None),) * axis + (index,), np.delete(case.scan.spacing_mm, axis)


def seen_error_mm2(case, mask, voxel):
    planes = planes_through(case, voxel)
    return sum(np.count_nonzero(mask[plane] != case.reference[plane]) * mm.prod() for plane, mm in planes)


def rim_to_mend(case, mask, voxel):
    """True or False if a thin rim, missing or surplus, is the largest error on the screen; else None."""
    missing = surplus = rest = 0
    for plane, spacing_mm in planes_through(case, voxel):
        drawn, true = mask[plane], case.reference[plane]
        near = sum(ndimage.distance_transform_edt(side, spacing_mm) for side in (drawn, ~drawn)) <= RIM_MM
        missing += np.count_nonzero(true & ~drawn & near) * spacing_mm.prod()
        surplus += np.count_nonzero(drawn & ~true & near) * spacing_mm.prod()
        parts, _ = ndimage.label((drawn != true) & ~near)
        rest += np.bincount(parts.ravel())[1:].max(initial=0) * spacing_mm.prod()
    return bool(missing > surplus) if abs(missing - surplus) > rest else None


def best_try(case, mask, voxel, adds, click, *, drags):
    """A user who drags tries more and less water, and lets go where it looks best."""
    wet, amounts, best = click

    @cache
    def edited(amount):
        box, voxels = wet(amount)
        copy = mask.copy()
        copy[box][voxels] = adds
        return copy

    for stride in (8, 8, 4, 2, 1) if drags else ():
        near = [amount for amount in (best, best - stride, best + stride) if 0 <= amount < amounts]
        best = min(near, key=lambda amount: seen_error_mm2(case, edited(amount), voxel))
    return edited(best)


def corrected(case, tool, *, drags=False, shifts=False, random=None, tries=None):
    """The mask after the clicks. The user judges only by the three planes through the largest error.

    A click that looks worse there is undone, and still counts. Every click is added to the list `tries`.
    """
    mask, earlier = case.mask, []
    for _ in range(CLICKS):
        voxel, adds = largest_error(case, mask, earlier, random)
        if shifts and (rim := rim_to_mend(case, mask, voxel)) is not None:
            adds, click = rim, tool.click(mask, None, rim)
        else:
            earlier.append(voxel)
            click = tool.click(mask, voxel, adds)
        tried = best_try(case, mask, voxel, adds, click, drags=drags)
        if tries is not None:
            tries.append(Click.of(case, mask, tried, voxel, adds))
        mask = min(mask, tried, key=lambda each, voxel=voxel: seen_error_mm2(case, each, voxel))
    return mask


def drain_in_largest_leak(case, tool):
    """One click, even if more is missing than has leaked."""
    voxel, _ = largest_error(replace(case, reference=case.reference & case.mask), case.mask, [])
    tried = best_try(case, case.mask, voxel, False, tool.click(case.mask, voxel, False), drags=False)
    return Click.of(case, case.mask, tried, voxel, False)
