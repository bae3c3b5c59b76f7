"""The rule for the stack that is best for the liver. docs/inputs.md states it; keep the two alike."""

from typing import NamedTuple

import numpy as np

from liverflow.readers.dicom.contrast import mentions
from liverflow.readers.dicom.frames import Frame
from liverflow.readers.dicom.geometry import Geometry
from liverflow.readers.space import coverage_missing, plane_of

MRI_MODALITIES = ("MR", "OT")  # converters that do not know the modality write OT
_OTHER_BODY_PARTS = r"brain|head|neck|[ctl]?spine|pelvis|prostate|breast|heart|knee|hip|shoulder"
_THIS_BODY_PART = r"liver|abd\w*"


class Demerits(NamedTuple):
    """Compared in this order; the least wins."""

    not_mri: bool
    not_a_volume: bool
    not_magnitude: bool
    derived: bool
    localiser_or_fat: bool
    other_body_part: bool
    coverage_missing: int
    weighting: int
    not_axial: bool
    slice_step_mm: int
    fat_signal: int
    contrast_phase: int
    uncorrected: bool
    secondary: bool
    b_value: float
    echo_time_ms: float


def demerits(geometry: Geometry, is_diffusion: bool) -> Demerits:
    frame = geometry.typical
    kind, labels = frame.kind, frame.labels
    step_mm = float(np.linalg.norm(geometry.affine[:3, 2]))
    where = f"{labels.body_part} {labels.description}"
    return Demerits(
        not_mri=frame.series.modality not in MRI_MODALITIES,
        not_a_volume=len(geometry.frames) == 1 or bool(kind.tiled_by),
        not_magnitude=kind.component != "magnitude",
        derived=bool(kind.derivation) or mentions(labels.description, "mrcp"),
        localiser_or_fat=kind.is_localiser or kind.dixon_type == "fat",
        other_body_part=mentions(where, _OTHER_BODY_PARTS) and not mentions(where, _THIS_BODY_PART),
        coverage_missing=coverage_missing(step_mm * len(geometry.frames)),
        weighting=3 if is_diffusion else _weighting(frame),
        not_axial=plane_of(geometry.affine) != "axial",
        slice_step_mm=max(round(step_mm), 3),  # thinner than that gains nothing
        fat_signal=_fat_signal(frame),
        contrast_phase=_contrast_phase(labels.description),
        uncorrected=kind.uncorrected,
        secondary=kind.is_secondary,
        b_value=frame.contrast.b_value or 0,
        echo_time_ms=frame.contrast.echo_time_ms or 0,
    )


def _weighting(frame: Frame) -> int:
    """T1 after contrast, T1, then T2 and the rest."""
    labels = frame.labels
    short_times = (frame.contrast.echo_time_ms or 0) < 30 and (labels.repetition_time_ms or 0) < 900
    if not short_times or mentions(labels.description, r"t2|trufi|true ?fisp|fiesta|b ?[tf]fe"):
        return 2
    return 0 if labels.acquisition.after_contrast else 1


def _fat_signal(frame: Frame) -> int:
    """Water, in-phase, anything else, then opposed-phase, whose dark rim hides the liver's edge."""
    acquisition = frame.labels.acquisition
    if acquisition.dixon_type:
        return {"water": 0, "in_phase": 1}.get(acquisition.dixon_type, 3)
    return 1 if abs((acquisition.fat_turns or 0) - 1) < 0.15 else 2


def _contrast_phase(description: str) -> int:
    """The liver stands out best in the portal venous and hepatobiliary phases, least in the arterial."""
    if mentions(description, r"portal|venous|pv|hbp|hepatobiliary"):
        return 0
    return 2 if mentions(description, r"art(erial)?") else 1
