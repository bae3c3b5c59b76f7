"""The default method: a compact network that takes any sequence."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
from threadpoolctl import ThreadpoolController

from liverflow.cores import usable_cores
from liverflow.errors import InputError
from liverflow.findings import Finding
from liverflow.grid import bounding_box, resample, to_ras, upright
from liverflow.methods.network.evidence import UNSURE_LOGIT, gather_evidence, uncertainty
from liverflow.methods.network.inputs import PIXEL_MM
from liverflow.methods.network.passes import Pass, outline, scout
from liverflow.methods.network.runtime import LOGIT_LIMIT, Runtime
from liverflow.methods.network.slicing import Slicer
from liverflow.modelfile import ModelFile
from liverflow.prediction import Prediction, over_limit
from liverflow.volume import Array, Volume

_MOST_TILT_DEGREES = 18  # the network takes this much as it comes
_LARGEST_FIELD_MM = np.array([2400, 1000, 1000])
_LEAST_SCOUTED_ML = 20
_LEAST_REORIENTED_ML = 600
_LOGIT_STEPS = 16  # per unit, in the 8-bit field on the scan's grid
_BACKGROUND = round(-LOGIT_LIMIT * _LOGIT_STEPS)

# What a wrong header may have done to right, anterior and superior.
_HEADER_FAULTS = [signs for signs in product((1, -1), repeat=3) if -1 in signs] + [
    (scale,) * 3 for scale in (2, 4, 10, 0.5, 0.1)
]
_CONTRADICTION = Finding(
    "header_contradicts_anatomy",
    "The liver was found only after mirroring or rescaling the scan: the header's orientation or spacing "
    "may be wrong, or the anatomy reversed.",
)


@dataclass(frozen=True)
class _Attempt:
    slicer: Slicer
    fine: Pass
    evidence: Mapping[str, float]


class Network:
    structures: tuple[str, ...] = ()

    def __init__(self, model: ModelFile, *, threads: int | None = None) -> None:
        if "graph" not in model.arrays:
            raise InputError("the model file holds no network")
        self._runtime = Runtime(model.arrays["graph"].tobytes(), threads or usable_cores())
        self._limits = model.settings["limits"]
        self._thread_pools = ThreadpoolController()

    def predict(self, scan: Volume, structures: Collection[str] = ()) -> Prediction:
        ras = to_ras(scan)
        tilted = (ras.affine.diagonal()[:3] / ras.spacing_mm).min() < np.cos(np.radians(_MOST_TILT_DEGREES))
        # A scan too large to be a body is left as it is: resampling it could take any amount of memory.
        tilted &= (np.abs(ras.affine[:3, :3]) @ ras.shape).max() < _LARGEST_FIELD_MM[1]
        source = upright(scan, PIXEL_MM) if tilted else scan

        # Idle BLAS threads spin, and would take cores from the network.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            attempt, doubts = self._search(source)
            if attempt is None:
                return Prediction(np.zeros(scan.shape, bool), {})
            field = np.full_like(source.array, _BACKGROUND, np.int8)
            attempt.slicer.paste(
                attempt.fine.smoothed().cleaned_logits() * _LOGIT_STEPS + 0.5, attempt.fine.lattice, field
            )
        if tilted:
            field = resample(source.with_array(field), scan.shape, scan.affine, outside=_BACKGROUND).array
        return Prediction(field > 0, attempt.evidence, _unsure_mm2(scan.with_array(field)), doubts=doubts)

    def _search(self, scan: Volume) -> tuple[_Attempt | None, tuple[Finding, ...]]:
        """Take the header at its word; if that fails, try the likeliest fault in it."""
        slicer = Slicer(scan)
        attempt = self._outline(slicer, self._scout(slicer))
        if attempt and self._passes(attempt):
            return attempt, ()
        slicers = [Slicer(Volume(scan.array, np.diag([*fault, 1]) @ scan.affine)) for fault in _HEADER_FAULTS]
        scouted = [(other, coarse) for other in slicers if (coarse := self._scout(other))]
        if scouted:
            other, coarse = min(scouted, key=lambda pair: uncertainty(pair[1].logits))
            second = self._outline(other, coarse) if coarse.volume_ml > _LEAST_REORIENTED_ML else None
            if second and self._passes(second):
                return second, (_CONTRADICTION,)
        return attempt, ()

    def _scout(self, slicer: Slicer) -> Pass | None:
        if not slicer.image.size or (slicer.extent_mm > _LARGEST_FIELD_MM).any():
            return None
        coarse = scout(self._runtime, slicer)
        return coarse if coarse.volume_ml > _LEAST_SCOUTED_ML else None

    def _outline(self, slicer: Slicer, coarse: Pass | None) -> _Attempt | None:
        if coarse is None or not (fine := outline(self._runtime, slicer, coarse)).volume_ml:
            return None
        return _Attempt(slicer, fine, gather_evidence(self._runtime, coarse, fine))

    def _passes(self, attempt: _Attempt) -> bool:
        return not over_limit(attempt.evidence, self._limits)


def _unsure_mm2(field: Volume) -> Array:
    ras = to_ras(field)
    box = bounding_box(ras.array > _BACKGROUND)
    unsure = np.zeros(ras.shape[2])
    unsure[box[2]] = np.count_nonzero(np.abs(ras.array[box]) < UNSURE_LOGIT * _LOGIT_STEPS, axis=(0, 1))
    return np.asarray(unsure * ras.spacing_mm[:2].prod())
