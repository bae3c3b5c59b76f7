"""Training samples: a liver, warped at random onto a model's grid."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy import ndimage

from liverflow.imaging.volume import Volume
from liverflow.methods.shapes.sampling import ThinnedMask, centre_mm, upright_affine
from testbed.couinaud import roughened

ROUGH_COPIES = 5
SHARPER = 0.7  # sampling blurs once more, so copies are kept on a finer grid than the model's


@dataclass(frozen=True)
class Liver:
    labels: Volume
    copies: list[Volume]  # occupancy on one grid: of the published mask, then of rough ones

    @classmethod
    def of(cls, labels, spacing_mm, random):
        mask = labels.with_array(labels.array > 0)
        shape = tuple((labels.shape * labels.spacing_mm / (SHARPER * spacing_mm) + 5).astype(int))
        middle_mm = labels.affine[:3] @ [*np.subtract(labels.shape, 1) / 2, 1]
        affine = upright_affine(shape, SHARPER * spacing_mm, middle_mm)
        masks = [mask, *(roughened(mask, random) for _ in range(ROUGH_COPIES))]
        return cls(labels, [Volume(ThinnedMask.of(m, 2).occupancy(shape, affine), affine) for m in masks])

    def any_copy(self, random):
        return self.copies[0 if random.random() < 0.35 else random.integers(1, len(self.copies))]

    @cached_property
    def nearest_segments(self):
        """The nearest segment to each voxel of the copies."""
        grid = self.copies[0]
        to_labels = np.linalg.solve(self.labels.affine, grid.affine)
        labels = ndimage.affine_transform(self.labels.array, to_labels, output_shape=grid.shape, order=0)
        return labels[tuple(ndimage.distance_transform_edt(labels == 0, None, False, True))]


class Warp:
    """From a model's grid to patient millimetres, as the sum of three tables over pairs of axes."""

    def __init__(self, shape, spacing_mm, middle_mm, random, *, bend_mm, tilt, stretch):
        matrix = np.diag(np.exp(random.normal(0, stretch, 3)))
        matrix /= np.linalg.det(matrix) ** (1 / 3)
        turn = random.normal(0, 0.1)
        matrix = matrix @ [[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]]
        matrix += random.normal(0, 1, (3, 3)) * [[0, 0.05, 0.07], [0.05, 0, 0.07], [tilt, tilt, 0]]
        axes = [(np.arange(size) - (size - 1) / 2) * spacing_mm for size in shape]
        self.tables = []
        for first, second in ((0, 1), (1, 2), (2, 0)):
            u, v = axes[first][:, None, None], axes[second][None, :, None]
            waves = random.normal(0, 1 / 50, (2, 2, 3))
            waves[:, [first != 2, second != 2], 2] *= 0.4  # the published axial cuts stay nearly flat
            bend = sum(np.sin(u * a + v * b + random.uniform(0, 7, 3)) for a, b in waves)
            self.tables.append(u * matrix[:, first] + bend * bend_mm * random.uniform(0.3, 1, 3))
        self.tables[0] = self.tables[0] + middle_mm

    def __call__(self, volume):
        xy, yz, zx = self.tables
        tables = (
            (table / volume.affine.diagonal()[:3]).astype(np.float32)
            for table in (xy - volume.affine[:3, 3], yz, zx)
        )
        return _sampled(volume.array, *tables)

    def labels_at(self, labels, a, b, c):
        xy, yz, zx = self.tables
        places = (xy[a, b] + yz[b, c] + zx[c, a] - labels.affine[:3, 3]) / labels.affine.diagonal()[:3]
        return labels.array[tuple(np.clip(np.rint(places), 0, np.subtract(labels.shape, 1)).astype(int).T)]


@numba.njit(fastmath=True, cache=True)
def _sampled(array, xy, yz, zx):
    out = np.zeros((len(xy), len(yz), len(zx)), np.float32)
    for a in range(len(xy)):
        for b in range(len(yz)):
            for c in range(len(zx)):
                x = xy[a, b, 0] + yz[b, c, 0] + zx[c, a, 0]
                y = xy[a, b, 1] + yz[b, c, 1] + zx[c, a, 1]
                z = xy[a, b, 2] + yz[b, c, 2] + zx[c, a, 2]
                if not (
                    0 <= x < array.shape[0] - 1
                    and 0 <= y < array.shape[1] - 1
                    and 0 <= z < array.shape[2] - 1
                ):
                    continue
                i, j, k = int(x), int(y), int(z)
                total = 0.0
                for p in range(2):
                    for q in range(2):
                        line = array[i + p, j + q, k] * (k + 1 - z) + array[i + p, j + q, k + 1] * (z - k)
                        total += line * abs(i + 1 - p - x) * abs(j + 1 - q - y)
                out[a, b, c] = total
    return out


def size_and_centre(occupancy):
    return float(occupancy.array.sum()) * occupancy.voxel_ml, centre_mm(occupancy)
