"""Signs that the method has failed, and that a scan shows no liver at all."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from liverflow.methods.waterflow.alignment import resemblance
from liverflow.methods.waterflow.atlas import LIVER_GREY, WHITE, Atlas, onto_map
from liverflow.methods.waterflow.candidates import disk
from liverflow.methods.waterflow.linking import paint
from liverflow.methods.waterflow.summary import Trace
from liverflow.segmentation import Finding
from liverflow.volume import Volume

MIN_CONTRAST = 0.25  # noise and even fields have less
MIN_TRUNK_WIDTH_MM = 180  # a head, a limb or a spine's slab is narrower
MAX_SHARE_OF_TRUNK = 0.5  # a brain fills more of its slices
TISSUE_GREY = LIVER_GREY / 5
SHORE_MM = (3.75, 8.75)
MAX_SLICE_MM = 9.5  # on thicker slices volumes go wrong with no sign of it


def holds_liver(trace: Trace) -> bool:
    """Whether what was found lies in a trunk, as one organ among others."""
    slices = trace.liver.any(axis=(0, 1))
    if not slices.any():
        return False
    pixel_mm = trace.original.spacing_mm[0]
    grey = ndimage.uniform_filter(trace.original.array[..., slices], round(12 / pixel_mm), axes=(0, 1))
    tissue = grey > TISSUE_GREY
    width_mm = np.median(tissue.any(axis=1).sum(axis=0)) * pixel_mm
    return bool(
        grey.std() > MIN_CONTRAST * grey.mean()
        and width_mm > MIN_TRUNK_WIDTH_MM
        and trace.liver.sum() < MAX_SHARE_OF_TRUNK * tissue.sum()
    )


def doubts_about(scan: Volume) -> tuple[Finding, ...]:
    if scan.spacing_mm.max() <= MAX_SLICE_MM:
        return ()
    return (Finding("thick_slices", f"The water flow is unreliable on slices over {MAX_SLICE_MM} mm apart."),)


def signs_of_failure(trace: Trace, atlas: Atlas) -> dict[str, float]:
    """Larger is worse. None has a unit, and none grows with the liver's size. The mask must not be empty."""
    liver, grey, spacing_mm = trace.liver, trace.original.array, trace.original.spacing_mm
    expected = trace.liver_map > 0.45
    near = ndimage.gaussian_filter(atlas.liver_map, 2).ravel() > 0.1
    on_map = onto_map(trace.original, trace.alignment.placement)
    inner, outer = (ndimage.binary_dilation(liver, disk(mm / spacing_mm[0])) for mm in SHORE_MM)
    shore = trace.terrain[outer & ~inner]
    changed_mm2 = np.count_nonzero(np.diff(liver, axis=2)) * spacing_mm[0] * spacing_mm[1]
    doubt = paint(trace.segments, np.minimum(trace.probability, 1 - trace.probability))
    signs = {
        "map_disagreement": np.count_nonzero(liver ^ expected) / (liver.sum() + expected.sum()),
        "grey_level_mismatch": 1 - resemblance(on_map[near], atlas.appearance.ravel()[near]),
        "grey_level_spread": np.ptp(np.percentile(grey[liver], (25, 75))) / LIVER_GREY,
        "shore_weakness": 1 - shore.mean() / WHITE if shore.size else 1,
        "change_between_slices": changed_mm2 / (liver.sum() * spacing_mm.prod()) ** (2 / 3),
        "classifier_doubt": doubt.sum() / liver.sum(),
    }
    return {name: float(value) for name, value in signs.items()}
