"""The working copy of the box around the liver, with the brushes that alter it."""

import copy
from functools import wraps

import numpy as np
from scipy import ndimage

from .fields import ramp, smooth_noise, unit

CRUMB_ML = 1.5


def kind(alter):
    """Turn a function of a canvas into `kind(patient, random) -> (image, liver_mask)`."""

    @wraps(alter)
    def painted(patient, random):
        canvas = Canvas(patient, random)
        alter(canvas)
        liver = np.zeros_like(patient.liver)
        liver[patient.box] = canvas.outside_mm < 0
        if not np.array_equal(liver, patient.liver):
            parts = ndimage.label(liver[patient.box])[0]
            volumes_ml = np.bincount(parts.ravel()) * np.prod(patient.spacing_mm) / 1000
            liver[patient.box] &= (volumes_ml > CRUMB_ML)[parts]
        return np.abs(canvas.scan), liver

    del painted.__wrapped__
    return painted


class Canvas:
    """An image and its liver, which is where `outside_mm` is negative. Both change in place."""

    def __init__(self, patient, random):
        self.patient, self.random = patient, random
        self.scan = patient.image.copy()
        self.image = self.scan[patient.box]
        self.outside_mm = patient.outside_mm.copy()
        self.spacing_mm = patient.spacing_mm
        self.part = (slice(None),) * 3
        steps = zip(patient.shape, self.spacing_mm, strict=True)
        self.axes_mm = np.ix_(*[np.arange(size, dtype=np.float32) * step for size, step in steps])

    def window(self, centre_mm, reach_mm):
        """A view of the whole canvas around a point; painting on it paints the canvas."""
        view = copy.copy(self)
        spans = []
        for place, step, size in zip(centre_mm, self.spacing_mm, self.image.shape, strict=True):
            start = int(np.clip((place - reach_mm) / step, 0, size - 2))
            spans.append(slice(start, max(start + 2, int((place + reach_mm) / step) + 2)))
        view.part = tuple(spans)
        view.image, view.outside_mm = self.image[view.part], self.outside_mm[view.part]
        view.axes_mm = np.ix_(*[axis.ravel()[span] for axis, span in zip(self.axes_mm, spans, strict=True)])
        return view

    def between(self, low, high):
        """A uniform random number."""
        return float(self.random.uniform(low, high))

    def noise(self, scale_mm):
        """A smooth random field of unit variance."""
        return smooth_noise(self.axes_mm, scale_mm, self.random)

    def grain(self):
        """Noise like the scan's own."""
        white = self.random.standard_normal(self.image.shape, dtype=np.float32)
        white += np.roll(white, 1, 0)
        white += np.roll(white, 1, 1)
        return white * (self.patient.noise_signal / 2)

    def points_mm(self, allowed=None):
        """Positions of a sample of the allowed voxels, by default of the liver."""
        allowed = self.outside_mm < 0 if allowed is None else allowed
        return (np.argwhere(allowed[::2, ::2]) * (2, 2, 1) * self.spacing_mm).astype(np.float32)

    def site_mm(self, *wishes):
        """A random position that meets the wishes, passing over those that cannot be met."""
        allowed = np.ones(self.image.shape, bool)
        for wish in wishes:
            if (allowed & wish)[::2, ::2].any():
                allowed &= wish
        return self.random.choice(self.points_mm(allowed))

    def surface_site_mm(self, *wishes):
        """A random position on the liver's surface, and the outward normal there."""
        site_mm = self.site_mm(np.abs(self.outside_mm + 1) < 3, *wishes)
        return site_mm, unit(self.patient.outward[(slice(None), *self.voxel(site_mm))])

    def voxel(self, place_mm):
        """The index of a position in the whole canvas."""
        return tuple(np.round(place_mm / self.spacing_mm).astype(int))

    def offsets_mm(self, centre_mm):
        """Coordinates from a point."""
        return [axis - float(place) for axis, place in zip(self.axes_mm, centre_mm, strict=True)]

    def along_mm(self, direction):
        """The coordinate along a direction."""
        return sum(axis * float(share) for axis, share in zip(self.axes_mm, direction, strict=True))

    def radius_mm(self, centre_mm):
        """Distance from a point."""
        return np.sqrt(sum(offset**2 for offset in self.offsets_mm(centre_mm)))

    def lump_mm(self, centre_mm, radius_mm, lobulation=0.08):
        """Distance to a lobulated ovoid."""
        offsets = self.offsets_mm(centre_mm)
        squared = sum((offset * self.between(0.87, 1.15)) ** 2 for offset in offsets)
        return np.sqrt(squared) * (1 + lobulation * self.noise(max(0.7 * radius_mm, 5))) - radius_mm

    def tube_mm(self, start_mm, stop_mm):
        """Distance to a line between two points."""
        direction, offsets = unit(stop_mm - start_mm).tolist(), self.offsets_mm(start_mm)
        along = sum(offset * share for offset, share in zip(offsets, direction, strict=True))
        along = np.clip(along, 0, float(np.linalg.norm(stop_mm - start_mm)))
        return np.sqrt(sum((o - along * share) ** 2 for o, share in zip(offsets, direction, strict=True)))

    def cover(self, distance_mm, edge_mm=0.0):
        """The share of each voxel that a shape fills, allowing for thick slices."""
        width_mm = np.sqrt((0.8 * np.gradient(distance_mm, axis=2)) ** 2 + (1.5 * self.spacing_mm[0]) ** 2)
        return np.clip(0.5 - distance_mm / (width_mm + edge_mm), 0, 1)

    def tissue(self, name, mottle=0.0, scale_mm=9.0):
        """A tissue's signal, varied a little between calls and mottled in space."""
        level = self.patient.signal(name) * self.between(0.88, 1.12)
        mottle *= self.patient.pick(1.0, 0.6)
        if not mottle:
            return level
        return level * (1 + mottle * (0.8 * self.noise(scale_mm) + 0.5 * self.noise(0.45 * scale_mm)))

    def paint(self, cover, signal):
        """Lay a tissue over the image. In opposed phase, water cancels the fat that shares its voxel."""
        where = cover > 0
        share, old = cover[where], self.image[where]
        new = np.broadcast_to(signal + self.grain(), cover.shape)[where]
        if self.patient.sequence == "t1-opposed":
            healthy = self.patient.healthy_signal
            fat = ramp(old, 1.1 * healthy, 1.35 * healthy) * (self.outside_mm[where] > 0)
            old = old * (1 - 2 * fat)
        self.image[where] = np.abs(share * new + (1 - share) * old)

    def include(self, distance_mm):
        """Add a shape to the liver."""
        np.minimum(self.outside_mm, distance_mm, out=self.outside_mm)

    def exclude(self, distance_mm):
        """Take a shape out of the liver."""
        np.maximum(self.outside_mm, -distance_mm, out=self.outside_mm)

    def warp(self, pulls_mm):
        """Give each voxel the image and the liver found at its position plus `pulls_mm`."""
        pulls_mm = [np.broadcast_to(pull, self.image.shape) for pull in pulls_mm]
        moved = sum(np.abs(pull) for pull in pulls_mm) > 0.3
        sources = np.array(
            [
                index + pull[moved] / step
                for index, pull, step in zip(np.nonzero(moved), pulls_mm, self.spacing_mm, strict=True)
            ]
        )
        for volume in (self.image, self.outside_mm):
            volume[moved] = ndimage.map_coordinates(volume, sources, order=1, mode="nearest")

    def push(self, centre_mm, radius_mm):
        """Make room for a ball by moving tissue away from it, as far as twice its radius."""
        distance_mm = np.maximum(self.radius_mm(centre_mm), 1)
        source_mm = np.cbrt(np.maximum(distance_mm**3 - (0.85 * radius_mm) ** 3, 0))
        shrink = (source_mm / distance_mm - 1) * ramp(distance_mm, 2 * radius_mm, 1.1 * radius_mm)
        shrink *= self.patient.mobility[self.part]
        self.warp([offset * shrink for offset in self.offsets_mm(centre_mm)])

    def retreat(self, depth_mm):
        """Press the liver's surface inwards, and return the distance to the gap, which must be filled."""
        before_mm, image = self.outside_mm.copy(), self.image.copy()
        pull_mm = depth_mm * ramp(before_mm, -55, -6) * (before_mm < 4)
        self.warp([pull_mm * normal[self.part] for normal in self.patient.outward])
        acting = ramp(depth_mm, 0.3, 3)
        # Shave the old rim, whose signal is mixed with that of its former neighbours.
        self.outside_mm[:] = np.maximum(self.outside_mm + 1.2 * acting, before_mm)
        np.copyto(self.image, image, where=before_mm > 1)
        return np.maximum(before_mm - 2.2, -self.outside_mm) + 6 * (1 - acting)

    def facing(self, direction):
        """From 1 on the side of the liver that faces a direction to 0 on the far side."""
        normals = self.patient.outward[(slice(None), *self.part)]
        return ramp(np.tensordot(direction, normals, 1), -0.15, 0.6)

    def cavity_mm(self):
        """Distance to the space inside the body wall, in front of the spine."""
        patient = self.patient
        inside_mm = np.maximum(patient.wall_mm + 4 - patient.skin_mm[self.part], -patient.spine_mm[self.part])
        return np.minimum(inside_mm, patient.outside_mm[self.part] - 1)
