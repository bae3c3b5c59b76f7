"""A synthetic abdomen that looks like a fat-suppressed T2 scan. It shows that the program runs, no more.

Positions are RAS+ millimetres from the middle of the field of view. Each shape is a depth: roughly the
distance inside its surface, negative outside.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from liverflow.imaging.volume import Array, Mask, Source, Volume

FIELD_OF_VIEW_MM = (352.0, 272.0, 260.0)
LIVER_GREY = 400
Point = Sequence[float] | Array

# Signal relative to the liver's.
_AIR, _LUNG, _FAT, _MUSCLE, _BONE, _BLOOD = 0.0, 0.08, 0.3, 0.42, 0.55, 0.2
_HEART, _BOWEL, _SPLEEN, _KIDNEY, _VESSEL, _FLUID = 0.65, 1.45, 2.0, 2.2, 1.9, 2.7
_NOISE = 0.045


def synthetic_abdomen(*, seed: int = 0, spacing_mm: Sequence[float] = (2.0, 2.0, 5.0)) -> tuple[Volume, Mask]:
    """A scan, marked as synthetic, and its liver. The seed varies shapes, vessels, shading and noise."""
    random = np.random.default_rng(seed)
    canvas = _Canvas(spacing_mm, random)
    cavity, below_diaphragm = _paint_trunk(canvas)
    abdomen = _both(cavity, below_diaphragm)
    _paint_neighbours(canvas, abdomen, random)
    liver = _paint_liver(canvas, abdomen, random)
    _paint_spine_and_great_vessels(canvas)

    signal = canvas.signal * (1 + 0.04 * canvas.smooth_noise(9)) * (1 + 0.05 * canvas.smooth_noise(170))
    real, imaginary = _NOISE * random.standard_normal((2, *signal.shape), dtype=np.float32)
    array = np.round(LIVER_GREY * np.hypot(signal + real, imaginary)).astype(np.int16)
    return Volume(array, canvas.affine, Source(description="synthetic abdomen", synthetic=True)), liver


class _Canvas:
    """The signal so far, and gently warped coordinates so that no shape is regular."""

    def __init__(self, spacing_mm: Sequence[float], random: np.random.Generator) -> None:
        self._random = random
        self._spacing_mm = np.asarray(spacing_mm, float)
        self.shape = tuple(np.round(FIELD_OF_VIEW_MM / self._spacing_mm).astype(int))
        self.affine = np.diag([*self._spacing_mm, 1.0])
        self.affine[:3, 3] = -self._spacing_mm * (np.array(self.shape) - 1) / 2
        self._axes = [
            (np.arange(size) * step + start).astype(np.float32)
            for size, step, start in zip(self.shape, self._spacing_mm, self.affine[:3, 3], strict=True)
        ]
        self.x, self.y, self.z = (axis + 2.2 * self.smooth_noise(60) for axis in np.ix_(*self._axes))
        self.signal = np.full(self.shape, _AIR, np.float32)

    def smooth_noise(self, grain_mm: float) -> Array:
        """A field of about unit size that depends on the seed and not on the spacing."""
        counts = [round(size / grain_mm) + 2 for size in FIELD_OF_VIEW_MM]
        field = self._random.standard_normal(counts, dtype=np.float32)
        for positions, size, count in zip(self._axes, FIELD_OF_VIEW_MM, counts, strict=True):
            knots = np.linspace(-size / 2, size / 2, count, dtype=np.float32)
            weights = np.exp(-(((positions - knots[:, None]) / (knots[1] - knots[0])) ** 2))
            field = np.tensordot(field, weights / np.linalg.norm(weights, axis=0), (0, 0))
        return field

    def ellipsoid(self, centre: Point, radii: Point) -> Array:
        axes = zip((self.x, self.y, self.z), centre, radii, strict=True)
        distance = np.sqrt(sum(((axis - middle) / radius) ** 2 for axis, middle, radius in axes))
        return np.asarray(min(radii) * (1 - distance))

    def column(self, x: float, y: float, half_width: float, half_depth: float) -> Array:
        return self.ellipsoid((x, y, 0), (half_width, half_depth, np.inf))

    def paint(self, depth: Array, signal: float | Array) -> None:
        self.signal += np.clip(0.5 + depth / 3, 0, 1) * (signal - self.signal)

    def tree(self, root: Point, tips: Sequence[Point]) -> Array:
        """How much of each voxel is taken by vessels that branch on their way from `root` to `tips`."""
        ends = [(np.array(root, float), np.array(tip, float), 1.0) for tip in tips]
        points, weights = [], []
        while ends:
            start, end, weight = ends.pop()
            steps = np.linspace(0, 1, int(np.linalg.norm(end - start)) + 2)
            points.append(start + steps[:, None] * (end - start))
            weights.append(weight * (1 - 0.75 * steps))
            if weight > 0.2:
                for step in (0.35, 0.55, 0.75):
                    fork = start + step * (end - start)
                    reach = 0.35 * (end - start) + self._random.normal(0, 13, 3)
                    ends.append((fork, fork + reach, 0.4 * weight))
        indices = np.round((np.vstack(points) - self.affine[:3, 3]) / self._spacing_mm).astype(int)
        volume_mm3 = np.zeros(self.shape, np.float32)
        inside = np.clip(indices, 0, np.array(self.shape) - 1)
        np.add.at(volume_mm3, tuple(inside.T), 60 * np.concatenate(weights))
        blurred = ndimage.gaussian_filter(volume_mm3, 1.6 / self._spacing_mm)
        return np.asarray(np.minimum(blurred / float(self._spacing_mm.prod()), 1))


def _both(first: Array, second: Array, rounding_mm: float = 8) -> Array:
    """The intersection of two shapes, with its edge rounded."""
    overlap = np.maximum(rounding_mm - np.abs(first - second), 0)
    return np.asarray(np.minimum(first, second) - overlap**2 / (4 * rounding_mm))


def _paint_trunk(canvas: _Canvas) -> tuple[Array, Array]:
    x, y, z = canvas.x, canvas.y, canvas.z
    trunk = 112 * (1 - (np.abs(x / 158) ** 2.4 + np.abs(y / 112) ** 2.4) ** (1 / 2.4))
    canvas.paint(trunk, 0.5)
    canvas.paint(trunk - 2, _FAT)
    canvas.paint(trunk - 8, _MUSCLE)
    canvas.paint(_both(3 - np.abs(trunk - 13), 9 * np.sin((z + 0.45 * y) / 4.5) - 4, 2), _BONE)  # ribs
    cavity = _both(trunk - 17, -canvas.column(0, -92, 52, 42))
    right_dome = 98 - ((x - 62) / 11.5) ** 2 - ((y - 4) / 11.5) ** 2
    left_dome = 80 - ((x + 62) / 11.5) ** 2 - (y / 11.5) ** 2
    under_heart = 72 - (x / 16) ** 2 - ((y - 40) / 12) ** 2
    diaphragm = -_both(_both(-right_dome, -left_dome, 20), -under_heart, 20)
    below_diaphragm = 0.7 * (diaphragm - z)
    canvas.paint(cavity, _FAT + 0.08 * canvas.smooth_noise(10))
    canvas.paint(_both(cavity, -below_diaphragm), _LUNG)
    heart = _both(canvas.ellipsoid((-26, 36, 102), (62, 48, 52)), -below_diaphragm - 2)
    canvas.paint(heart, _HEART + 0.15 * canvas.smooth_noise(14))
    septum = np.abs(0.7 * (x + y - 6)) - 5
    ventricles = _both(heart - np.where(x + y > 6, 3, 11), septum)  # the right one has the thinner wall
    canvas.paint(ventricles, _BLOOD + 0.15 * np.abs(canvas.smooth_noise(14)))
    return cavity, below_diaphragm


def _paint_neighbours(canvas: _Canvas, abdomen: Array, random: np.random.Generator) -> None:
    gut = _both(abdomen - 6, canvas.ellipsoid((-25, 42, -90), (115, 52, 85)))
    loops = canvas.smooth_noise(22)
    tubes = 4 - 9 * np.hypot(loops, canvas.smooth_noise(22))
    canvas.paint(_both(gut, tubes + 3), _MUSCLE)
    canvas.paint(_both(gut, tubes + 1), _BOWEL + 0.35 * canvas.smooth_noise(8))
    canvas.paint(_both(gut, 8 * (-loops - 1.3)), _LUNG)
    canvas.paint(canvas.ellipsoid((-28, 8, -22), (52, 12, 16)), 1.15)  # pancreas
    fundus, body = canvas.ellipsoid((-62, 4, 34), (30, 32, 40)), canvas.ellipsoid((-54, 40, 2), (24, 30, 44))
    stomach = _both(abdomen - 3, -_both(-fundus, -body, 14))
    canvas.paint(stomach, 0.7)
    canvas.paint(stomach - 7 + 3 * canvas.smooth_noise(7), _FLUID)  # inside folds
    canvas.paint(_both(stomach - 4, canvas.y - 40, 2), _LUNG)  # gas
    spleen = _both(canvas.ellipsoid((-104, -46, 18), (46, 52, 54)), abdomen - 1)
    canvas.paint(_both(spleen, -canvas.ellipsoid((-58, -8, 0), (44, 48, 70))), _SPLEEN)
    for side, height in ((1, -62.0), (-1, -50.0)):
        height += random.uniform(-4, 4)
        canvas.paint(canvas.ellipsoid((66 * side, -44, height), (28, 26, 54)), _KIDNEY)
        canvas.paint(canvas.ellipsoid((55 * side, -34, height), (15, 10, 24)), 0.7)
        canvas.paint(canvas.ellipsoid((33 * side, -46, -125), (15, 18, 75)), _MUSCLE)  # psoas


def _paint_liver(canvas: _Canvas, abdomen: Array, random: np.random.Generator) -> Mask:
    x, y, z = canvas.x, canvas.y, canvas.z
    above_viscera = (0.85 * x + 0.2 * y + z - random.uniform(14, 22)) / 1.4
    before_stomach = (0.8 * x + y + 2) / 1.3
    liver = _both(_both(abdomen, above_viscera, 12), before_stomach, 20)
    gallbladder = canvas.ellipsoid((66, 50, -42), (14, 24, 22))
    for neighbour in (
        canvas.ellipsoid((64, -44, -62), (33, 31, 60)),  # kidney
        canvas.ellipsoid((-58, 16, 28), (38, 42, 48)),  # stomach
        canvas.ellipsoid((30, 16, -16), (30, 9, 20)),  # porta hepatis
        canvas.column(0, -48, 27, 36),  # spine
        canvas.column(26, -12, 11, 9),  # vena cava
        gallbladder + 1,
    ):
        liver = _both(liver, -neighbour)
    canvas.paint(liver + 2, _FAT)
    portal = canvas.tree((44, 16, 2), [(112, 34, 10), (104, -46, 4), (116, -8, -42), (-16, 60, 40)])
    hepatic = canvas.tree((34, -6, 68), [(110, -38, 26), (84, 56, 16), (-8, 50, 52)])
    canvas.paint(liver, 1 + (_VESSEL - 1) * np.maximum(portal, hepatic))
    canvas.paint(gallbladder, _FLUID)
    return np.asarray(liver > 0)


def _paint_spine_and_great_vessels(canvas: _Canvas) -> None:
    spine = canvas.column(0, -46, 20, 17)
    canvas.paint(spine + 2, _BLOOD)
    canvas.paint(spine, _BONE + 0.55 * (np.sin(canvas.z / 5.2) > 0.8))
    canvas.paint(canvas.column(0, -74, 9, 7.5), _FLUID)
    canvas.paint(canvas.column(0, -73, 4, 3.5), 1.1)  # cord
    canvas.paint(canvas.column(-13, -17, 11, 11), 0.8)  # aorta
    canvas.paint(canvas.column(-13, -17, 9, 9), _BLOOD)
    canvas.paint(canvas.column(26, -12, 10, 8), _BLOOD)
