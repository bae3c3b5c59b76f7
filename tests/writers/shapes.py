"""Small scans, masks and segmentations for the writers' tests."""

import numpy as np
from scipy.spatial.transform import Rotation

from liverflow.imaging.volume import Source, Volume
from liverflow.readers import read
from liverflow.segmentation.findings import Finding
from testbed.dicom_builder import write_enhanced, write_series
from tests.results import result_of

SHAPE = (23, 19, 9)  # not square, and a frame does not fill whole bytes


def placed(axes, origin=(40.0, 30.0, -20.0)):
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = axes, origin
    return affine


AXIAL = placed(np.diag([-1.5, -2.0, 4.0]))
OBLIQUE = placed(Rotation.from_euler("xyz", [25, -15, 40], degrees=True).as_matrix() @ AXIAL[:3, :3])
CORONAL = placed([[-1.5, 0, 0], [0, 0, -4.0], [0, -2.0, 0]])


def lopsided(shape=SHAPE):
    """An L with a step: no flip or exchange of axes maps it onto itself."""
    i, j, k = np.meshgrid(*(np.linspace(0, 1, size) for size in shape), indexing="ij")
    block = (i > 0.1) & (i < 0.8) & (j > 0.15) & (j < 0.7) & (k > 0.1) & (k < 0.7)
    return block & ~((i > 0.4) & (j > 0.4)) & ~((i < 0.3) & (k > 0.45))


def awkward():
    """Holes, an island in a hole, lone pixels, pixels that touch by a corner, an empty slice, the edges."""
    mask = np.zeros(SHAPE, bool)
    mask[2:20, 2:17, 1:4] = True
    mask[5:12, 5:12, 1:3] = False
    mask[8, 8, 1] = True
    mask[15, 4, 1] = mask[15, 6, 1] = mask[17, 4, 1] = mask[16, 13, 2] = False
    mask[3, 3, 5] = mask[4, 4, 5] = mask[0, 0, 5] = mask[-1, -1, 5] = True
    mask[:, :, 8] = True
    return mask


def voxels(mask):
    noise = np.random.default_rng(0).integers(20, 60, mask.shape)
    return (noise + 200 * mask).astype(np.int16)


def plain_scan(affine=AXIAL, **source):
    return Volume(voxels(lopsided()), affine, Source(**source))


def dicom_scan(folder, affine=AXIAL, *, enhanced=False, shape=SHAPE, **attributes):
    write = write_enhanced if enhanced else write_series
    return read(write(folder / "scan", voxels(lopsided(shape)), affine, **attributes))


def segmented(scan, mask=None, status="ok"):
    mask = lopsided(scan.shape) if mask is None else mask
    findings = () if status in ("ok", "no_liver") else (Finding("test", "Something is amiss."),)
    return result_of(scan, mask, status, findings=findings)


def contents(folder):
    """Everything in a folder, hidden or not, but its history."""
    paths = [path for path in folder.iterdir() if path.name != "history"]
    return {path.name: path.read_bytes() if path.is_file() else None for path in paths}
