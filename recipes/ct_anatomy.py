"""Dense tissue maps from the BTCV CT scans, as anatomy to paint with MR contrasts."""

from enum import IntEnum, auto

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Array, Mask
from liverflow.training.network.subjects import LIVER, ORGAN_NUMBERS

HOUNSFIELD = np.linspace(-125, 275, 256)  # of each 8-bit level
FAT_HU = -80


class Tissue(IntEnum):
    AIR = 0
    WALL = auto()
    SKIN = auto()
    CHEST = auto()
    BOWEL_A = auto()
    BOWEL_B = auto()
    BOWEL_C = auto()
    BONE = auto()
    LIVER = auto()
    SPLEEN = auto()
    KIDNEY = auto()
    GALLBLADDER = auto()
    STOMACH = auto()
    STOMACH_CONTENT = auto()
    AORTA = auto()
    VENA_CAVA = auto()
    PORTAL_VEIN = auto()
    PANCREAS = auto()


_BTCV = {
    1: Tissue.SPLEEN,
    2: Tissue.KIDNEY,
    3: Tissue.KIDNEY,
    4: Tissue.GALLBLADDER,
    6: Tissue.LIVER,
    7: Tissue.STOMACH,
    8: Tissue.AORTA,
    9: Tissue.VENA_CAVA,
    10: Tissue.PORTAL_VEIN,
    11: Tissue.PANCREAS,
}


def _depth_mm(mask: Mask, spacing_mm: Array) -> Array:
    depth, box = np.zeros(mask.shape, np.float32), bounding_box(mask, 1)
    depth[box] = ndimage.distance_transform_edt(mask[box], spacing_mm)
    return depth


def _whole_liver(labels: Array, spacing_mm: Array) -> Mask:
    """BTCV leaves out the portal vein; our liver holds the vessels inside it."""
    liver = labels == 6
    box = bounding_box(liver, 8)
    grown = ndimage.distance_transform_edt(~liver[box], spacing_mm) <= 8
    closed = ndimage.distance_transform_edt(grown, spacing_mm) > 8
    vein = labels[box] == 10
    liver[box] |= closed & ndimage.binary_dilation(vein) & (vein | (labels[box] == 0))
    filled = np.array([ndimage.binary_fill_holes(plane) for plane in liver[box]])
    liver[box] |= filled & np.isin(labels[box], (0, 10))
    return liver


def _unlabelled_tissues(hounsfield: Array, body: Mask, liver: Mask, spacing_mm: Array) -> Array:
    in_plane = np.ones((1, 3, 3), bool)
    depth_mm = np.array(
        [ndimage.distance_transform_edt(np.pad(s, 1), spacing_mm[1])[1:-1, 1:-1] for s in body]
    )
    core = ndimage.binary_opening(hounsfield > -20, in_plane) & (depth_mm > 6)
    core = ndimage.maximum_filter(core, (1, 9, 9))
    core = ndimage.minimum_filter(np.array([ndimage.binary_fill_holes(s) for s in core]), (1, 9, 9))
    inside_wall = ndimage.minimum_filter(core, (1, 15, 15))
    spine = np.flatnonzero(body.any(axis=(0, 2)))
    inside_wall[:, : int(0.62 * spine[0] + 0.38 * spine[-1])] = False

    patches = ndimage.gaussian_filter(
        np.random.default_rng(0).standard_normal(body.shape, np.float32), 14 / spacing_mm
    )
    bowel = Tissue.BOWEL_A + np.digitize(patches / patches.std(), [-0.43, 0.43])
    tissues = np.where(inside_wall, bowel, Tissue.WALL).astype(np.uint8)
    chest = bounding_box(liver)[0].stop - int(35 / spacing_mm[0])
    tissues[chest:][inside_wall[chest:]] = Tissue.CHEST
    tissues[depth_mm < 5] = Tissue.SKIN
    bone = ndimage.binary_closing((hounsfield > 190) & ~inside_wall, in_plane, iterations=2)
    tissues[np.array([ndimage.binary_fill_holes(s) for s in bone])] = Tissue.BONE
    return tissues


def _unmix_fat(hounsfield: Array, tissues: Array) -> tuple[Array, Array]:
    """Give voxels that are part fat the tissue beside them, and their share of fat as a negative value.

    Their own value looks like muscle or water, and would draw a false rim around every organ.
    """
    strongest = ndimage.maximum_filter((hounsfield + 125).astype(np.uint16) * 32 + tissues, (1, 3, 3))
    pure = strongest // 32 - 125.0
    fat_share = np.clip((pure - hounsfield) / np.maximum(pure - FAT_HU, -FAT_HU), 0, 1)
    mixed = (ndimage.minimum_filter(hounsfield, (1, 3, 3)) < -35) & (pure > 0) & (fat_share > 0.15)
    return np.where(mixed, FAT_HU * fat_share, hounsfield), np.where(mixed, strongest % 32, tissues)


def tissue_map(levels: Array, labels: Array, body: Mask, spacing_mm: Array) -> tuple[Array, Array]:
    """The codes and organ numbers of a subject. All arrays are indexed [superior, anterior, right]."""
    hounsfield = HOUNSFIELD.astype(np.float32)[levels]
    body = np.array([ndimage.binary_fill_holes(plane) for plane in body])
    liver = _whole_liver(labels, spacing_mm)
    tissues = _unlabelled_tissues(hounsfield, body, liver, spacing_mm)
    for label, tissue in _BTCV.items():
        tissues[labels == label] = tissue
    tissues[_depth_mm(labels == 7, spacing_mm) > 5] = Tissue.STOMACH_CONTENT
    organs = np.zeros(labels.shape, np.uint8)
    for name, number in ORGAN_NUMBERS.items():
        organs[np.isin(labels, [label for label, t in _BTCV.items() if t.name == name.upper()])] = number

    tissues[liver], organs[liver] = Tissue.LIVER, LIVER

    air = ndimage.binary_opening(levels == 0, np.ones((1, 3, 3), bool))
    air = ndimage.binary_dilation(air) & (hounsfield < -10) | ~body
    smooth = ndimage.gaussian_filter(hounsfield, (0, 0.6, 0.6))
    hounsfield = np.where(ndimage.binary_erosion(liver), smooth, hounsfield)
    hounsfield, tissues = _unmix_fat(hounsfield, tissues)
    tissues[air] = Tissue.AIR
    return tissues.astype(np.uint16) * 256 + np.rint((hounsfield + 125) * 255 / 400).astype(np.uint16), organs


def median_hounsfield(codes: Array) -> Array:
    """For each tissue, fat apart."""
    counts = np.bincount(codes.ravel(), minlength=256 * len(Tissue)).reshape(-1, 256) * (HOUNSFIELD > 0)
    return HOUNSFIELD[(counts.cumsum(axis=1) >= counts.sum(axis=1, keepdims=True) / 2).argmax(axis=1)]
