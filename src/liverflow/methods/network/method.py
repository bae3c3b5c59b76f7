"""From a scan to a prediction, by the network."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from threadpoolctl import ThreadpoolController

from liverflow.cores import usable_cores
from liverflow.errors import InputError
from liverflow.findings import Finding
from liverflow.grid import bounding_box, resample, to_ras, upright
from liverflow.methods.network.evidence import UNSURE_LOGIT, gather_evidence, uncertainty, volume_spread
from liverflow.methods.network.inputs import PIXEL_MM
from liverflow.methods.network.left_out import strongest_mm
from liverflow.methods.network.passes import Pass, outline, scout
from liverflow.methods.network.runtime import LOGIT_LIMIT, Runtime
from liverflow.methods.network.slicing import Lattice, Slicer
from liverflow.methods.network.version1 import StackRuntime
from liverflow.modelfile import ModelFile
from liverflow.prediction import Prediction, over_limit
from liverflow.volume import Array, Mask, Volume

_MOST_TILT_DEGREES = 18  # the network takes this much as it comes
_LARGEST_FIELD_MM = np.array([2400, 1000, 1000])
_LEAST_SCOUTED_ML = 20
_LEAST_REORIENTED_ML = 600
_BODY_FIELD_MM = (150, 700)  # across; a rescaled scan outside this is not worth a look
_LEAST_ORGAN_ML = 25
_MOST_ORGAN_UNCERTAINTY = 0.8
_LOGIT_STEPS = 16  # per unit, in the 8-bit field on the scan's grid
_BACKGROUND = round(-LOGIT_LIMIT * _LOGIT_STEPS)
_FAINT_LOGIT = -4.0

_OnScan = Callable[[Lattice, Array], Array]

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
    coarse: Pass
    fine: Pass
    evidence: Mapping[str, float]
    maps: Mapping[str, Volume]


class Network:
    def __init__(self, model: ModelFile, *, threads: int | None = None) -> None:
        if "graph" not in model.arrays:
            raise InputError("the model file holds no network")
        graph, threads = model.arrays["graph"].tobytes(), threads or usable_cores()
        channels = model.settings.get("channels")
        self._runtime = (
            Runtime(graph, threads, channels) if channels else StackRuntime(graph, threads, ["liver"])
        )
        self.structures = tuple(name for name in model.settings.get("structures", ()) if name != "liver")
        self._limits = model.settings["limits"]
        self._interval = model.settings.get("interval")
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
            on_scan = partial(_on_scan, scan, source, attempt.slicer)
            liver = attempt.fine.smoothed()
            field = on_scan(liver.lattice, liver.cleaned_logits())
            mask = field > 0
            others = {name: self._other_organ(name, attempt, on_scan, mask) for name in structures}
        failed = over_limit(attempt.evidence, self._limits)
        return Prediction(
            mask,
            attempt.evidence,
            _unsure_mm2(scan.with_array(field)),
            doubts=doubts,
            places={name: strongest_mm(attempt.maps[name]) for name in failed if name in attempt.maps},
            volume_factors=self._volume_factors(attempt.evidence["uncertainty"]),
            probability=partial(_probability, on_scan, liver.lattice, liver.logits),
            structures=others,
        )

    def _volume_factors(self, unsure_share: float) -> tuple[float, float] | None:
        if self._interval is None:
            return None
        factor = float(np.exp(self._interval * volume_spread(unsure_share)))
        return 1 / factor, factor

    def _other_organ(self, name: str, attempt: _Attempt, on_scan: _OnScan, liver: Mask) -> Prediction:
        fine = outline(self._runtime, attempt.slicer, attempt.coarse, name)
        if fine is None:
            return Prediction(np.zeros_like(liver), {})
        mask = (on_scan(fine.lattice, fine.smoothed().cleaned_logits()) > 0) & ~liver
        if uncertainty(fine.logits) > _MOST_ORGAN_UNCERTAINTY or fine.volume_ml < _LEAST_ORGAN_ML:
            return Prediction(mask, {}, doubts=(Finding("uncertainty", f"The {name}'s outline is unsure."),))
        return Prediction(mask, {})

    def _search(self, scan: Volume) -> tuple[_Attempt | None, tuple[Finding, ...]]:
        """Take the header at its word; if that fails, try the likeliest fault in it."""
        slicer = Slicer(scan)
        attempt = self._outline(slicer, self._scout(slicer))
        if attempt and not self._suggests_wrong_header(attempt.evidence):
            return attempt, ()
        low_mm, high_mm = _BODY_FIELD_MM
        faults = (
            f for f in _HEADER_FAULTS if -1 in f or low_mm < f[0] * slicer.extent_mm[1:].max() < high_mm
        )
        slicers = (Slicer(Volume(scan.array, np.diag([*fault, 1]) @ scan.affine)) for fault in faults)
        scouted = [(other, coarse) for other in slicers if (coarse := self._scout(other))]
        if scouted:
            other, coarse = min(scouted, key=lambda pair: uncertainty(pair[1].logits))
            second = self._outline(other, coarse) if coarse.volume_ml > _LEAST_REORIENTED_ML else None
            if second and not over_limit(second.evidence, self._limits):
                return second, (_CONTRADICTION,)
        return attempt, ()

    def _scout(self, slicer: Slicer) -> Pass | None:
        if not slicer.image.size or (slicer.extent_mm > _LARGEST_FIELD_MM).any():
            return None
        coarse = scout(self._runtime, slicer)
        return coarse if coarse.volume_ml > _LEAST_SCOUTED_ML else None

    def _outline(self, slicer: Slicer, coarse: Pass | None) -> _Attempt | None:
        if coarse is None or not (fine := outline(self._runtime, slicer, coarse)):
            return None
        evidence = gather_evidence(self._runtime, coarse, fine, slicer.affine_of(fine.lattice))
        return _Attempt(slicer, coarse, fine, *evidence)

    def _suggests_wrong_header(self, evidence: Mapping[str, float]) -> bool:
        """Disease and artefacts raise the other signs too often to pay for the search."""
        return bool(
            {"uncertainty", "instability", "mirror_preference"} & set(over_limit(evidence, self._limits))
        )


def _on_scan(scan: Volume, source: Volume, slicer: Slicer, lattice: Lattice, logits: Array) -> Array:
    """Logits in 8 bits on the scan's grid. `slicer` cuts `source`: the scan, or an upright copy of it."""
    field = np.full_like(source.array, _BACKGROUND, np.int8)
    box = bounding_box(logits > _FAINT_LOGIT, 2)
    if box[0].stop:
        slicer.paste(logits[box] * _LOGIT_STEPS + 0.5, lattice.part(box), field)
    if source is scan:
        return field
    return resample(source.with_array(field), scan.shape, scan.affine, outside=_BACKGROUND).array


def _probability(on_scan: _OnScan, lattice: Lattice, logits: Array) -> Array:
    by_step = 1 / (1 + np.exp(-np.arange(256).astype(np.int8) / np.float32(_LOGIT_STEPS)))
    return np.asarray(by_step[on_scan(lattice, logits).astype(np.int8, copy=False).view(np.uint8)])


def _unsure_mm2(field: Volume) -> Array:
    ras = to_ras(field)
    box = bounding_box(ras.array > _BACKGROUND)
    unsure = np.zeros(ras.shape[2])
    unsure[box[2]] = np.count_nonzero(np.abs(ras.array[box]) < UNSURE_LOGIT * _LOGIT_STEPS, axis=(0, 1))
    return np.asarray(unsure * ras.spacing_mm[:2].prod())
