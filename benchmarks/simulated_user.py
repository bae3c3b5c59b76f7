"""A user who clicks in the largest error, with the water tools or with plain region growing."""

import numpy as np
from scipy import ndimage

from liverflow.grid import bounding_box
from liverflow.review.tools.coarse import around, corner
from liverflow.review.tools.water import Flood, Landscape

CLICKS = 3
SEARCH_STEP_MM = 3
AVOIDED_MM = 15  # around an earlier click


class Water:
    def __init__(self, case):
        self.landscape = Landscape(case.scan, case.mask, case.probability)

    def click(self, mask, voxel, adds):
        """What the click gives for each amount, the amounts, and the one that it takes by itself."""
        flood = Flood(self.landscape, mask, voxel, adds=adds)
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


def corrected(case, tool, *, drags, random=None):
    """The mask after the clicks. The user judges only by the three planes through the click, as on screen.

    One who drags tries more and less water and keeps the best. Either undoes a click that looks worse.
    """
    mask, earlier = case.mask, []
    for _ in range(CLICKS):
        voxel, adds = largest_error(case, mask, earlier, random)
        earlier.append(voxel)
        wet, amounts, natural = tool.click(mask, voxel, adds)
        tried = {}

        def seen_mm2(edited, voxel=voxel):
            spacing_mm = case.scan.spacing_mm
            planes = [(slice(None),) * axis + (index,) for axis, index in enumerate(voxel)]
            wrong = [np.count_nonzero(edited[plane] != case.reference[plane]) for plane in planes]
            return wrong @ (spacing_mm.prod() / spacing_mm)

        def error_at(amount, tried=tried, wet=wet, mask=mask, adds=adds):
            if amount not in tried:
                box, voxels = wet(amount)
                tried[amount] = mask.copy()
                tried[amount][box][voxels] = adds
            return seen_mm2(tried[amount])

        best = natural
        for stride in (8, 4, 2, 1) if drags else ():
            best = min((a for a in (best, best - stride, best + stride) if 0 <= a < amounts), key=error_at)
        if error_at(best) < seen_mm2(mask):
            mask = tried[best]
    return mask
