"""From a scan to a prediction, by the network."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np
from threadpoolctl import ThreadpoolController

from liverflow.errors import InputError
from liverflow.imaging.ct_window import in_soft_tissue_window
from liverflow.imaging.grid import tilt_degrees, upright
from liverflow.imaging.volume import Mask, Volume
from liverflow.methods.network.evidence import header_evidence, image_evidence, interval_factor
from liverflow.methods.network.fields import Field
from liverflow.methods.network.inputs import MOST_TILT_DEGREES, PIXEL_MM
from liverflow.methods.network.left_out import solid_doubts, strongest_mm
from liverflow.methods.network.passes import Pass, outline, scout, uncertainty
from liverflow.methods.network.runtime import Runtime
from liverflow.methods.network.second_look import with_second_look
from liverflow.methods.network.slicing import Slicer
from liverflow.methods.network.version1 import StackRuntime
from liverflow.modelfile import ModelFile
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.prediction import Prediction, over_limit
from liverflow.system.cores import usable_cores
from liverflow.system.threads import in_parallel, side_by_side

_LARGEST_FIELD_MM = np.array([2400, 1000, 1000])
_LEAST_SCOUTED_ML = 20
_LEAST_REORIENTED_ML = 600
_BODY_FIELD_MM = (150, 700)  # across; a rescaled scan outside this is not worth a look
_LEAST_ORGAN_ML = 25
_MOST_ORGAN_UNCERTAINTY = 0.8
_SURER = 0.9  # another reading of the header is worth a fine pass if it cuts the scout's uncertainty to this

# What a wrong header may have done to right, anterior and superior.
_MIRRORS = [signs for signs in product((1, -1), repeat=3) if -1 in signs]
_SCALES = (2, 4, 10, 0.5, 0.1)
_CONTRADICTION = Finding(
    "header_contradicts_anatomy",
    "The liver was found only after mirroring or rescaling the scan: the header's orientation or spacing "
    "may be wrong, or the anatomy reversed.",
)


@dataclass(frozen=True)
class _Reading:
    """The scan as the scout sees it, with a fault in the header undone."""

    slicer: Slicer
    coarse: Pass | None

    @cached_property
    def uncertainty(self) -> float:
        return uncertainty(self.coarse.logits) if self.coarse else np.inf


@dataclass(frozen=True)
class _Attempt:
    slicer: Slicer
    coarse: Pass
    fine: Pass
    header_evidence: dict[str, float]

    @cached_property
    def maps(self) -> dict[str, Volume]:
        """Where some of the signs show."""
        affine = self.slicer.affine_of(self.fine.lattice)
        return solid_doubts(self.fine, affine) if self.fine.knows_neighbours else {}

    @cached_property
    def evidence(self) -> dict[str, float]:
        shares = {
            name: float(sign.array.sum() * sign.voxel_ml / self.fine.volume_ml)
            for name, sign in self.maps.items()
        }
        return self.header_evidence | image_evidence(self.coarse, self.fine) | shares

    def places_mm(self, failed: Collection[str]) -> dict[str, tuple[float, float, float]]:
        maps = dict(self.maps)
        if maps and "uncertainty" in failed:
            total = np.sum([sign.array for sign in maps.values()], axis=0)
            maps["uncertainty"] = maps["part_missing"].with_array(total)
        return {name: strongest_mm(maps[name]) for name in failed if name in maps}


class Network:
    def __init__(self, model: ModelFile, *, threads: int | None = None) -> None:
        if "graph" not in model.arrays:
            raise InputError("the model file holds no network")
        graph, threads = model.arrays["graph"].tobytes(), threads or usable_cores()
        channels, self._threads = model.settings.get("channels"), threads
        self._runtime = (
            Runtime(graph, threads, channels) if channels else StackRuntime(graph, threads, ["liver"])
        )
        self.structures = tuple(name for name in model.settings.get("structures", ()) if name != "liver")
        self._limits = model.settings["limits"]
        self._interval = model.settings.get("interval")
        self._second_look = model.settings.get("second_look", np.inf)  # from this uncertainty on
        self._thread_pools = ThreadpoolController()

    def predict(self, scan: Volume, structures: Collection[str] = ()) -> Prediction:
        # A scan too large to be a body is left as it is: resampling it could take any amount of memory.
        is_body_sized = (np.abs(scan.affine[:3, :3]) @ scan.shape).max() < _LARGEST_FIELD_MM[1]
        tilted = is_body_sized and tilt_degrees(scan) > MOST_TILT_DEGREES
        source = upright(in_soft_tissue_window(scan), PIXEL_MM) if tilted else scan

        # Idle BLAS threads spin, and would take cores from the network.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            attempt, doubts = self._search(source)
            if attempt is None:
                return Prediction(np.zeros(scan.shape, bool), {})
            if attempt.header_evidence["uncertainty"] > self._second_look and not doubts:
                attempt = self._looked_again(attempt)
            liver = attempt.fine.smoothed()
            on_scan = partial(Field.on_scan, scan, source, attempt.slicer)
            evidence, field = side_by_side(
                lambda: attempt.evidence,  # first, as it may import scipy.spatial
                lambda: on_scan(liver.lattice, liver.cleaned_logits()),
                self._threads,
            )
            mask = field.mask()
            others = {name: self._other_organ(name, attempt, on_scan, mask) for name in structures}
        lattice, logits = liver.lattice, liver.logits  # all that the probability need keep
        return Prediction(
            mask,
            evidence,
            field.unsure_mm2(),
            doubts=doubts,
            places=attempt.places_mm(over_limit(evidence, self._limits)),
            volume_factors=self._volume_factors(evidence["uncertainty"]),
            probability=lambda: on_scan(lattice, logits).probability(),
            structures=others,
        )

    def _looked_again(self, attempt: _Attempt) -> _Attempt:
        fine = with_second_look(self._runtime, attempt.fine)
        return replace(
            attempt, fine=fine, header_evidence=header_evidence(self._runtime, attempt.coarse, fine)
        )

    def _volume_factors(self, unsure_share: float) -> tuple[float, float] | None:
        if self._interval is None:
            return None
        factor = interval_factor(self._interval, unsure_share)
        return 1 / factor, factor

    def _other_organ(self, name: str, attempt: _Attempt, on_scan: partial[Field], liver: Mask) -> Prediction:
        fine = outline(self._runtime, attempt.slicer, attempt.coarse, name)
        if fine is None:
            return Prediction(np.zeros_like(liver), {})
        mask = on_scan(fine.lattice, fine.smoothed().cleaned_logits()).mask(without=liver)
        if uncertainty(fine.logits) > _MOST_ORGAN_UNCERTAINTY or fine.volume_ml < _LEAST_ORGAN_ML:
            return Prediction(mask, {}, doubts=(Finding("uncertainty", f"The {name}'s outline is unsure."),))
        return Prediction(mask, {})

    def _search(self, scan: Volume) -> tuple[_Attempt | None, tuple[Finding, ...]]:
        """Take the header at its word; if that fails, try the likeliest fault in it."""
        first = self._read(scan, (1, 1, 1))
        attempt = self._outline(first)
        if attempt and not attempt.header_evidence.keys() & over_limit(attempt.header_evidence, self._limits):
            return attempt, ()
        low_mm, high_mm = _BODY_FIELD_MM
        width_mm = first.slicer.extent_mm[1:].max()
        faults = [*_MIRRORS, *((scale,) * 3 for scale in _SCALES if low_mm < scale * width_mm < high_mm)]
        readings = in_parallel(partial(self._read, scan), faults, self._threads)
        best = min(readings, key=lambda reading: reading.uncertainty)
        is_liver = best.coarse and best.coarse.volume_ml > _LEAST_REORIENTED_ML
        second = self._outline(best) if is_liver and best.uncertainty < _SURER * first.uncertainty else None
        if second and not over_limit(second.evidence, self._limits):
            return second, (_CONTRADICTION,)
        return attempt, ()

    def _read(self, scan: Volume, fault: Sequence[float]) -> _Reading:
        slicer = Slicer(replace(scan, affine=np.diag([*fault, 1]) @ scan.affine), self._threads)
        fits = slicer.image.size and (slicer.extent_mm <= _LARGEST_FIELD_MM).all()
        coarse = scout(self._runtime, slicer) if fits else None
        return _Reading(slicer, coarse if coarse and coarse.volume_ml > _LEAST_SCOUTED_ML else None)

    def _outline(self, reading: _Reading) -> _Attempt | None:
        if not reading.coarse or not (fine := outline(self._runtime, reading.slicer, reading.coarse)):
            return None
        evidence = header_evidence(self._runtime, reading.coarse, fine)
        return _Attempt(reading.slicer, reading.coarse, fine, evidence)
