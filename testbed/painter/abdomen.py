"""A labelled scan, and the brushes with which `diseases` and `cuts` alter it."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import crop, imaged_box, to_ras

# Signal over that of the healthy liver. Fat in opposed phase is negative, so that it cancels water in the
# voxels that they share.
SIGNALS = {
    "t2": {"fat": (0.45, 0.6), "fluid": (2.8, 4.0), "tumour": (1.3, 2.3), "debris": (2.5, 3.4)},
    "t1": {"fat": (1.45, 1.8), "fluid": (0.25, 0.45), "tumour": (0.5, 0.82), "debris": (0.28, 0.42)},
    "t1-opposed": {"fat": (-1.7, -1.4), "fluid": (0.25, 0.45), "tumour": (0.5, 0.82), "debris": (0.28, 0.42)},
}


def share_inside(distance_mm):
    """How much of each voxel lies where a signed distance is negative: thick slices blur a slanted edge."""
    span_mm = sum(np.abs(slope) for slope in np.gradient(distance_mm))
    return np.clip(0.5 - distance_mm / (span_mm + 0.5), 0, 1)


def mix(array, share, signal):
    return np.abs(array + share * (signal - array))


def unit(vector):
    return np.asarray(vector, np.float32) / np.linalg.norm(vector)


class Abdomen:
    """Axes run towards right, anterior and superior. Positions are in mm from the first voxel."""

    def __init__(self, scan, labels, sequence):
        """`labels` are those of CHAOS, on the scan's grid: 1 liver, 2 and 3 kidneys, 4 spleen."""
        ras = to_ras(scan)
        box = imaged_box(ras.array)
        ras = crop(ras, box)
        self.scan = ras.with_array(np.ascontiguousarray(ras.array, np.float32))
        self.labels = np.ascontiguousarray(to_ras(scan.with_array(labels)).array[box])
        self.sequence = sequence
        self.array, self.liver = self.scan.array, self.labels == 1
        self.spacing_mm = self.scan.spacing_mm.astype(np.float32)
        self.axes_mm = [
            index.astype(np.float32) * mm
            for index, mm in zip(np.indices(self.array.shape, sparse=True), self.spacing_mm, strict=True)
        ]
        self.liver_mm = np.argwhere(self.liver).astype(np.float32) * self.spacing_mm
        self.centre_mm = self.liver_mm.mean(axis=0)

    def blurred(self, values, sigma_mm):
        return ndimage.gaussian_filter(np.asarray(values, np.float32), sigma_mm / self.spacing_mm, truncate=3)

    def lumps(self, size_mm, random):
        """A smooth random field with a standard deviation of 1."""
        knots = [np.arange(-size_mm, axis.max() + 2 * size_mm, size_mm) for axis in self.axes_mm]
        field = random.standard_normal([len(each) for each in knots], np.float32)
        for axis, knots_mm in zip(self.axes_mm, knots, strict=True):
            weights = np.exp(-np.minimum(((axis.reshape(-1, 1) - knots_mm) / size_mm) ** 2, 20))
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
            field = np.tensordot(field, weights.astype(np.float32), (0, 1))
        return field

    def along(self, direction):
        return sum(axis * part for axis, part in zip(self.axes_mm, unit(direction), strict=True))

    def away_from(self, point_mm, stretch=(1, 1, 1)):
        parts = zip(self.axes_mm, np.float32(point_mm), np.float32(stretch), strict=True)
        return np.sqrt(sum(((axis - at) / by) ** 2 for axis, at, by in parts))

    def beyond(self, field, share):
        """`field`, shifted so that it is positive in `share` of the liver."""
        return field - np.float32(np.quantile(field[self.liver], 1 - share))

    def point_in(self, region, random):
        index = np.unravel_index(random.choice(np.flatnonzero(region)), region.shape)
        return np.float32(index) * self.spacing_mm

    def sampled(self, values, source_mm, within):
        """`values`, with those `within` fetched from the positions `source_mm`."""
        indices = [
            np.broadcast_to(axis, within.shape)[within] / mm
            for axis, mm in zip(source_mm, self.spacing_mm, strict=True)
        ]
        moved = values.copy()
        moved[within] = ndimage.map_coordinates(values, indices, order=1, mode="nearest")
        return moved

    def tissue(self, name, random, *, mottle=0.0):
        """A tissue's signal everywhere, under the scan's shading and with its noise."""
        signal = random.uniform(*SIGNALS[self.sequence][name]) * self.healthy
        if mottle:
            signal = signal * (1 + mottle * (self.lumps(12, random) + 0.7 * self.lumps(4, random)))
        return signal + self.noise

    def without_signal(self, gain, random):
        """The scan times `gain`, with the Rician noise that the scaling took away put back."""
        real, imaginary = random.standard_normal((2, *self.array.shape), np.float32)
        sigma = self.noise_sigma * np.sqrt(np.maximum(1 - gain**2, 0))
        return np.hypot(self.array * gain + sigma * real, sigma * imaginary)

    @cached_property
    def healthy(self):
        """The liver's signal, carried smoothly over the whole scan."""
        level = np.median(self.array[self.liver])
        liver, array = self.liver[::4, ::4].astype(np.float32), self.array[::4, ::4]
        sigma = 25 / (self.spacing_mm * (4, 4, 1))
        total, weight = (ndimage.gaussian_filter(each, sigma) for each in (array * liver, liver))
        coarse = (total + 0.02 * level) / (weight + 0.02)
        return coarse.repeat(4, 0).repeat(4, 1)[: self.array.shape[0], : self.array.shape[1]]

    @cached_property
    def noise_sigma(self):
        steps = (self.array[2:] - self.array[:-2])[self.liver[2:] & self.liver[:-2]]
        return np.float32(np.median(np.abs(steps)) * 1.4826 / np.sqrt(2))

    @cached_property
    def noise(self):
        white = np.random.default_rng(0).standard_normal(self.array.shape, np.float32)
        grain = ndimage.gaussian_filter(white, (0.6, 0.6, 0))
        return grain * (0.8 * self.noise_sigma / grain.std())

    @cached_property
    def outside_mm(self):
        """The signed distance to the liver's capsule, negative inside."""
        outside, inside = (
            ndimage.distance_transform_edt(part, self.spacing_mm) for part in (~self.liver, self.liver)
        )
        return self.blurred(outside - inside, 1.5)

    @cached_property
    def liver_share(self):
        return ndimage.gaussian_filter(self.liver.astype(np.float32), (0.8, 0.8, 0.35))

    @cached_property
    def depth_mm(self):
        """The distance within each slice to the skin."""
        tissue = self.blurred(self.array, 2) > 0.2 * np.median(self.array[self.liver])
        depths = []
        for plane in np.moveaxis(tissue, 2, 0):
            parts, _ = ndimage.label(ndimage.binary_opening(ndimage.binary_fill_holes(plane), iterations=4))
            body = parts == np.bincount(parts[parts > 0]).argmax()
            depths.append(ndimage.distance_transform_edt(np.pad(body, 1), self.spacing_mm[:2])[1:-1, 1:-1])
        return self.blurred(np.stack(depths, axis=2), 3)

    @cached_property
    def midline_mm(self):
        return np.float32(np.argwhere(self.depth_mm > 5).mean(axis=0) * self.spacing_mm)

    @cached_property
    def cavity_mm(self):
        """How far inside the abdominal wall, the spine and the back's muscles; negative outside."""
        across, forward = (self.axes_mm[axis] - self.midline_mm[axis] for axis in (0, 1))
        wall_mm = np.float32(np.quantile(self.depth_mm[self.liver], 0.01))
        spine_mm = np.hypot(across, np.maximum(forward + 20, 0)) - 32
        back_mm = self.axes_mm[1] - np.float32(np.quantile(self.liver_mm[:, 1], 0.001))
        free_mm = np.minimum(self.depth_mm - wall_mm, -15 * np.logaddexp(-spine_mm / 15, -back_mm / 15))
        return np.maximum(free_mm, -self.outside_mm)

    def bowel(self, random):
        """Loops and mesentery from the patient's left side below the liver, repeated over the whole scan."""
        size = np.minimum(np.rint(np.array([75, 65, 60]) / self.spacing_mm), self.array.shape).astype(int)
        corner_mm = self.midline_mm + np.array([-90, -10, 0]) + random.uniform(-6, 6, 3)
        start = [*np.rint(corner_mm[:2] / self.spacing_mm[:2]).astype(int), 0]
        box = tuple(slice(first, first + count) for first, count in zip(start, size, strict=True))
        fat = abs(np.mean(SIGNALS[self.sequence]["fat"])) * self.healthy[box] + self.noise[box]
        patch = np.where(self.labels[box] > 0, fat, self.array[box])
        before = [random.integers(count) for count in size]
        widths = [
            (n, total - count - n) for n, total, count in zip(before, self.array.shape, size, strict=True)
        ]
        return np.pad(patch, widths, "reflect").astype(np.float32)
