"""The rule for the series that is best for the liver, in DICOM and in BIDS.

It follows common practice, not measured accuracy. docs/reference/inputs.md sums it up; keep the two alike.
"""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from liverflow.imaging.volume import Acquisition
from liverflow.readers.kind import ImageKind
from liverflow.readers.refusals import MODALITIES
from liverflow.readers.terms import mentions

_OTHER_BODY_PARTS = (
    r"brain|head|neck|[ctl]?spine|pelvi[cs]|prostate|breast|heart|cardiac|chest|thorax"
    r"|knee|hip|shoulder|thigh"
)
_THIS_BODY_PART = r"liver|\w*abd\w*"
_LIVER_HEIGHT_MM, _COVERAGE_STEP_MM = 160, 40
_THINNEST_USEFUL_MM = 3
# Kernels for lung and bone, whose noise hides the liver's edge: Siemens', Canon's, Philips' and in words.
_SHARP_KERNELS = r"[bi][a-z]?[5-9]\d[a-z]?|fc[358]\d|y[a-d]|lung|bone\w*|edge|sharp"
_BEST_TIME_POINT = 2  # of plain, arterial, portal venous and later phases, the third


@dataclass(frozen=True)
class RankingFacts:
    """What the headers say of a series."""

    modality: str
    kind: ImageKind
    acquisition: Acquisition
    description: str
    body_part: str
    plane: str
    slice_count: int
    slice_step_mm: float
    repetition_time_ms: float | None = None
    weighting: str = ""  # such as T1, where the header has a term for it
    is_diffusion: bool = False
    b_value: float | None = None
    kernel: str = ""  # of CT
    time_point: int = 0  # in a dynamic series, from 0


class Demerits(NamedTuple):
    """Compared in this order; the least wins."""

    other_modality: bool
    not_a_volume: bool
    not_magnitude: bool
    derived: bool
    localiser_or_fat: bool
    other_body_part: bool
    is_ct: bool
    coverage_missing: int
    sharp_kernel: bool
    weighting: int
    not_axial: bool
    slice_step_mm: int
    fat_signal: int
    contrast_phase: int
    uncorrected: bool
    secondary: bool
    b_value: float
    echo_time_ms: float
    time_point: int

    @property
    def faults(self) -> tuple[float, ...]:
        """Those that say whether a series is fit to be segmented at all. The others are preferences."""
        return self[: self._fields.index("coverage_missing")]


def demerits(facts: RankingFacts) -> Demerits:
    kind, is_ct = facts.kind, facts.modality == "CT"
    where = f"{facts.body_part} {facts.description}"
    missing_mm = max(_LIVER_HEIGHT_MM - round(facts.slice_step_mm * facts.slice_count), 0)
    return Demerits(
        other_modality=facts.modality not in MODALITIES,
        not_a_volume=facts.slice_count == 1 or bool(kind.tiled_by),
        not_magnitude=kind.component != "magnitude",
        derived=bool(kind.derivation) or mentions(facts.description, "mrcp"),
        localiser_or_fat=kind.is_localiser or kind.dixon_type == "fat",
        other_body_part=mentions(where, _OTHER_BODY_PARTS) and not mentions(where, _THIS_BODY_PART),
        is_ct=is_ct,
        coverage_missing=math.ceil(missing_mm / _COVERAGE_STEP_MM),
        sharp_kernel=is_ct and _is_sharp(facts),
        weighting=_ct_phase(facts) if is_ct else _weighting(facts),
        not_axial=facts.plane != "axial",
        slice_step_mm=max(round(facts.slice_step_mm), _THINNEST_USEFUL_MM),
        fat_signal=_fat_signal(facts.acquisition),
        contrast_phase=_contrast_phase(facts.description),
        uncorrected=kind.uncorrected,
        secondary=kind.is_secondary,
        b_value=facts.b_value or 0,
        echo_time_ms=facts.acquisition.echo_time_ms or 0,
        time_point=abs(facts.time_point - _BEST_TIME_POINT),
    )


def _weighting(facts: RankingFacts) -> int:
    """T1 after contrast, T1, then T2 and the rest, then diffusion."""
    if facts.is_diffusion:
        return 3
    if facts.weighting in ("", "UNKNOWN", "MIXED"):
        short_times = (facts.acquisition.echo_time_ms or 0) < 30 and (facts.repetition_time_ms or 0) < 900
        is_t1 = short_times and not mentions(facts.description, r"t2|trufi|true ?fisp|fiesta|b ?[tf]fe")
    else:
        is_t1 = facts.weighting == "T1"
    if not is_t1:
        return 2
    return 0 if facts.acquisition.after_contrast else 1


def _ct_phase(facts: RankingFacts) -> int:
    """On CT the phase matters more than the slice step: without contrast, the liver is as grey as muscle."""
    return _contrast_phase(facts.description) if facts.acquisition.after_contrast else 3


def _is_sharp(facts: RankingFacts) -> bool:
    if facts.kernel:
        return any(re.fullmatch(_SHARP_KERNELS, word) for word in facts.kernel.lower().split())
    return mentions(facts.description, r"lung|bone|b[a-z]?[5-9]\d[a-z]?")


def _fat_signal(acquisition: Acquisition) -> int:
    """Water, in-phase, anything else, then opposed-phase, whose dark rim hides the liver's edge."""
    if acquisition.dixon_type:
        return {"water": 0, "in_phase": 1}.get(acquisition.dixon_type, 3)
    return 1 if abs((acquisition.fat_turns or 0) - 1) < 0.15 else 2


def _contrast_phase(description: str) -> int:
    """The liver stands out best in the portal venous and hepatobiliary phases, least in the arterial."""
    if mentions(description, r"portal|venous|pvp?|hbp|hepatobiliary"):
        return 0
    return 2 if mentions(description, r"art(erial)?") else 1
