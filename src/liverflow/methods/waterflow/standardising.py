"""Bringing a scan to the terms of the training scans: their grid, their grey levels, and the map in place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import Box, bounding_box, crop
from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.alignment import Alignment, align, fix_in_field
from liverflow.methods.waterflow.atlas import MAP_AFFINE, WHITE, Atlas, from_map
from liverflow.methods.waterflow.cues import Region
from liverflow.methods.waterflow.curves import MAP_EDGE
from liverflow.methods.waterflow.resampling import box_around, enlarged, imaged_part, to_working_grid
from liverflow.methods.waterflow.settings import Settings
from liverflow.methods.waterflow.shading import to_grey
from liverflow.methods.waterflow.transfer import transfer
from liverflow.methods.waterflow.vessels import remove_vessels
from liverflow.methods.waterflow.wall import Wall, find_wall


@dataclass(frozen=True, eq=False)
class Standardised:
    """The slices that the liver map reaches, on the working grid."""

    atlas: Atlas  # of the contrast that fits best
    alignment: Alignment
    original: Volume  # grey levels from 0 to 255, corrected for shading
    without_vessels: Volume
    wall: Wall
    liver_map: Array  # less the wall

    @property
    def box(self) -> Box:
        """Around the liver map. Never empty."""
        return bounding_box(self.liver_map >= min(MAP_EDGE, self.liver_map.max()))

    def region(self) -> Region:
        """What the cues are read from, within `box`."""
        box = self.box
        grey = crop(self.without_vessels, box)
        likelihood = 1 - transfer(grey, self.atlas, self.alignment.placement, "local") / WHITE
        images = (grey.array, self.original.array[box], self.liver_map[box], likelihood)
        without, with_vessels, mapped, likely = (np.ascontiguousarray(each, np.float32) for each in images)
        return Region(without, with_vessels, mapped, likely, self.wall.within(box), grey.spacing_mm)


def standardise(scan: Volume, atlases: Sequence[Atlas], settings: Settings) -> Standardised:
    signal, cleared = working_images(scan, settings)
    if settings.adapt_to_scan:
        wall = find_wall(signal)
        alignment = align(cleared, wall.inside, atlases)
    else:
        wall = Wall.absent(signal.shape)
        alignment = fix_in_field(cleared, atlases)
    atlas, placement = atlases[alignment.contrast], alignment.placement
    reached = box_around(Volume(atlas.liver_map, placement @ MAP_AFFINE), signal)[2]
    if reached.start == reached.stop:
        reached = slice(0, 1)
    slices = (slice(0, None), slice(0, None), reached)
    signal, cleared, wall = crop(signal, slices), crop(cleared, slices), wall.within(slices)
    level = _level_on(signal, alignment) if settings.adapt_to_scan else float(alignment.level[0])
    return Standardised(
        atlas=atlas,
        alignment=alignment,
        original=signal.with_array(to_grey(signal.array, level)),
        without_vessels=cleared.with_array(to_grey(cleared.array, level)),
        wall=wall,
        liver_map=from_map(atlas.liver_map, placement, signal, outside=0) * wall.inside,
    )


def _level_on(grid: Volume, alignment: Alignment) -> Array:
    """Shading is smooth, so it is read at every fourth pixel, and filled in from there."""
    sparse = Volume(grid.array[::4, ::4], grid.affine * (4, 4, 1, 1))
    return enlarged(sparse.with_array(from_map(alignment.level, alignment.placement, sparse)), grid)


def working_images(scan: Volume, settings: Settings) -> tuple[Volume, Volume]:
    """The signal on the working grid, with and without vessels."""
    working = to_working_grid(imaged_part(scan), settings.pixel_mm)
    # Scans normalised to zero mean have their background below zero.
    signal = np.maximum(working.array - min(np.percentile(working.array, 1), 0), 0)
    return working.with_array(signal), working.with_array(remove_vessels(signal, settings.vessels))
