"""From a scan and its liver to the voxels that may be lesions, by a network of their own."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from threadpoolctl import ThreadpoolController

from liverflow.imaging.grid import Box, bounding_box, cavities, inside
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.graphs import load_graph
from liverflow.methods.lesions.inputs import LESION_CHANNEL, contrast
from liverflow.methods.lesions.view import LiverView
from liverflow.methods.network.inputs import SIZE_STEP_PIXELS
from liverflow.methods.network.runtime import LOGIT_LIMIT
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.segmentation.regions import LabelMap
from liverflow.system.threads import in_parallel

_RUN_SLICES, _OVERLAP_SLICES = 14, 2  # each run is cut to the liver in it, and goes to one thread
_MARGIN_PIXELS = 4
_LARGEST_LIVER_MM = 600  # beyond this the header is wrong, and the fine voxels would take any memory
_CAPSULE_PIXELS = 5  # the width of the square that takes 3 mm off the liver
_MASSIVE_SHARE = 0.15  # lesions that fill this much of a liver shift its median grey


@dataclass(frozen=True)
class FoundLesions:
    seen: LabelMap  # all that the network would outline
    sure: LabelMap  # the pieces that are worth proposing


class LesionFinder:
    def __init__(self, model: ModelFile) -> None:
        self.model = model.provenance
        self._settings = model.settings
        self._session = load_graph(model.arrays["graph"].tobytes())
        self._thread_pools = ThreadpoolController()

    def look(self, scan: Volume, liver: LabelMap, threads: int = 1) -> FoundLesions:
        nothing = liver.relabelled(np.zeros_like(liver.cropped))
        if (scan.spacing_mm * liver.cropped.shape).max() > _LARGEST_LIVER_MM:
            return FoundLesions(nothing, nothing)
        # Idle BLAS threads spin, and would take cores from the network.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            view = LiverView(scan, liver.cropped, liver.box, threads)
            if not view.liver.any():
                return FoundLesions(nothing, nothing)
            logits = self.logits(view, threads)
            seen = view.on_scan(logits - self._settings["edge_logit"])
            sure = sure_pieces(view, seen, logits - self._settings["sure_logit"], self._settings["sure_ml"])
        return FoundLesions(liver.relabelled(seen), liver.relabelled(sure))

    def logits(self, view: LiverView, threads: int = 1) -> Array:
        """The log odds of lesion on the view's lattice."""
        logits = self._against(view, view.liver, threads)
        healthy = view.liver & (logits < 0)
        if 0 < np.count_nonzero(healthy) < (1 - _MASSIVE_SHARE) * np.count_nonzero(view.liver):
            return self._against(view, healthy, threads)
        return logits

    def _against(self, view: LiverView, tissue: Mask, threads: int) -> Array:
        liver_grey = max(float(np.median(view.slices.middles()[tissue])), 1e-12)
        planes = contrast(view.slices.planes, liver_grey)
        logits = np.full(view.lattice.shape, -LOGIT_LIMIT, np.float32)

        def label(run: Array) -> None:
            own = slice(run[0], run[-1] + 1)
            seen = slice(max(own.start - _OVERLAP_SLICES, 0), own.stop + _OVERLAP_SLICES)
            if view.liver[own].any():
                window = _window(view.liver[own].max(axis=0))
                stacks = planes[:, *window][view.slices.stacks[seen]]
                answer = self._session.run(["outlined"], {"stacks": stacks})[0]
                logits[own, *window] = answer[*inside((seen,), (own,)), LESION_CHANNEL]

        count = len(logits)
        in_parallel(label, np.array_split(np.arange(count), math.ceil(count / _RUN_SLICES)), threads)
        return np.where(view.near_liver, logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT), -LOGIT_LIMIT)


def _window(liver: Mask) -> Box:
    """Rows and columns around the liver, of a size that the network takes."""
    window = []
    for side, size in zip(bounding_box(liver, _MARGIN_PIXELS), liver.shape, strict=True):
        length = min(math.ceil((side.stop - side.start) / SIZE_STEP_PIXELS) * SIZE_STEP_PIXELS, size)
        start = int(np.clip((side.start + side.stop - length) // 2, 0, size - length))
        window.append(slice(start, start + length))
    return tuple(window)


def sure_pieces(view: LiverView, seen: Mask, sureness: Array, least_ml: float) -> Mask:
    """The pieces of `seen` in which `least_ml` have a `sureness` above nought, clear of the liver's capsule.

    What the network sees only at the capsule is mostly the edge of the gallbladder or of a vein.
    """
    kept, box = np.zeros_like(seen), bounding_box(seen)
    if not seen[box].size:
        return kept
    deep = ndimage.minimum_filter(view.liver, (1, _CAPSULE_PIXELS, _CAPSULE_PIXELS))
    sure = view.on_scan(np.where(deep, sureness, -LOGIT_LIMIT))[box]
    pieces, _ = ndimage.label(seen[box], np.ones((3, 3, 3), bool))
    for number, part in enumerate(ndimage.find_objects(pieces), start=1):
        piece = pieces[part] == number
        if np.count_nonzero(piece & sure[part]) * view.scan_voxel_ml >= least_ml:
            kept[box][part] |= piece | cavities(piece)
    return kept


@cache
def shipped_finder() -> LesionFinder:
    return LesionFinder(ModelFile.load(shipped_model_path("lesions")))
