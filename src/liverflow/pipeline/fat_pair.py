"""Finding the two images of a fat fraction, by the user's word or in the study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.measurements.fat import (
    ROLES,
    FatFraction,
    NoFatFraction,
    PairKind,
    check_pair,
    measure_fat,
    role_of,
)
from liverflow.measurements.maps import moved
from liverflow.readers import Stack, Study, choose, list_stacks, read
from liverflow.readers.maps import names_a_stack, same_study
from liverflow.results.privacy import PrivacyGate
from liverflow.results.result import Result
from liverflow.segmentation.findings import TRUSTED_STATUSES, Finding

Pair = tuple[PairKind, Volume, Volume]
ONE_ACQUISITION_S = 10
OTHER_SERIES = Finding(
    "fat_other_acquisition",
    "The fat fraction was measured on another series, after aligning its liver with the outline.",
)


def fat_fraction_of(
    result: Result, named: Mapping[str, object] | None, study: Path | Study | None
) -> tuple[FatFraction | None, Volume | None, tuple[Finding, ...]]:
    """The figure, its map and findings. An unsuitable pair gives only a finding; a bad file raises."""
    scan = result.scan
    try:
        pair = _named_pair(named, scan, study) if named else None
        if result.status not in TRUSTED_STATUSES:
            raise NoFatFraction("not_whole_liver", "it needs a mask that passed the checks")
        kind, first, second = pair or _found_pair(scan, study)
        _check_same_examination(scan, first, second)
        liver = scan.with_array(result.mask)
        if _is_one_acquisition(scan, first) or _is_one_acquisition(scan, second):
            return *measure_fat(kind, first, second, liver), ()
        check_pair(kind, first, second)
        offset_mm = _offset_mm(result, first)
        figure, fat_map = measure_fat(kind, first, second, moved(liver, np.array(offset_mm)))
    except NoFatFraction as reason:
        return None, None, (reason.finding,)
    return replace(figure, offset_mm=offset_mm), fat_map, (OTHER_SERIES,)


def _offset_mm(result: Result, image: Volume) -> tuple[float, ...]:
    """How far the liver has moved between the breath-holds. The wide rim makes up for its bending."""
    from liverflow.pipeline.map_alignment import MapAligner

    alignment = MapAligner(result.scan, result.mask, threads=1).align(image)
    if not alignment.fits:
        raise NoFatFraction("not_aligned", "the pair's liver could not be matched with the scan's")
    return tuple(round(mm, 1) for mm in alignment.shift_mm)


def _named_pair(named: Mapping[str, object], scan: Volume, study: Path | Study | None) -> Pair:
    kind: PairKind = "water_fat" if "water" in named else "in_opposed"
    first, second = (_named_image(named[role], role, study) for role in ROLES[kind])
    own = scan.source.patient.patient_id
    for image in (first, second):
        if own and image.source.patient.patient_id not in (None, own):
            raise InputError(f"{image.source.path}: belongs to another patient than the scan")
    return kind, _without_patient(first, scan), _without_patient(second, scan)


def _without_patient(image: Volume, scan: Volume) -> Volume:
    """Its file's name goes into the figure and the findings."""
    gate = PrivacyGate.of(scan.source, image.source)
    name = gate.vouched(
        gate.path(image.source.path), gate.path(scan.source.path), "in opposed out phase water fat"
    )
    return replace(image, source=replace(image.source, name=name))


def _named_image(image: object, role: str, study: Path | Study | None) -> Volume:
    if study and names_a_stack(image):
        return read(study, series=str(image))
    if not isinstance(image, str | PathLike):
        return read(image)
    stacks = list_stacks(image)
    return choose([stack for stack in stacks if _role(stack) == role] or stacks).load()


def _found_pair(scan: Volume, study: Path | Study | None) -> Pair:
    """The best-ranked suitable pair in the scan's own study; water and fat first, as they reach past 50 %."""
    stacks = same_study(scan, study) if study and scan.source.dicom_frames else []
    usable = [stack for stack in stacks if not stack.fault and min(stack.shape) > 1 and stack.kind.is_anatomy]
    reasons = []
    for kind, (first_role, second_role) in ROLES.items():
        for first in (stack for stack in usable if _role(stack) == first_role):
            if second := _partner(first, second_role, usable):
                try:
                    return kind, *_loaded(kind, first, second)
                except NoFatFraction as reason:
                    reasons.append(reason)
    raise reasons[0] if reasons else _why_no_pair(stacks)


def _role(stack: Stack) -> str | None:
    return role_of(stack.source.acquisition)


def _partner(first: Stack, second_role: str, stacks: Sequence[Stack]) -> Stack | None:
    """The nearest stack in the other role; of a dynamic series, the one at the same place in its order."""

    def distance(stack: Stack) -> tuple[object, ...]:
        return (
            stack.source.series_uid != first.source.series_uid,
            stack.shape != first.shape,
            bool(stack.source.acquisition.after_contrast) != bool(first.source.acquisition.after_contrast),
            stack.time_point != first.time_point,
            stack.kind.uncorrected != first.kind.uncorrected,
            abs((stack.source.series_number or 0) - (first.source.series_number or 0)),
        )

    return min((stack for stack in stacks if _role(stack) == second_role), key=distance, default=None)


def _loaded(kind: PairKind, first: Stack, second: Stack) -> tuple[Volume, Volume]:
    stacks = f"series {first.source.stack_id} and {second.source.stack_id}"
    if first.time_point:
        raise NoFatFraction("after_contrast", f"{stacks} are a later phase of a dynamic series")
    one, other = first.load(), second.load()
    check_pair(kind, one, other)
    if first.protocol[:2] != second.protocol[:2]:
        raise NoFatFraction("different_sequences", f"{stacks} differ in repetition time or flip angle")
    if first.protocol.seconds_from(second.protocol) > ONE_ACQUISITION_S:
        raise NoFatFraction("different_sequences", f"{stacks} were not acquired together")
    return one, other


def _why_no_pair(stacks: Sequence[Stack]) -> NoFatFraction:
    for stack in stacks:
        echoes = [
            other.source.acquisition for other in stacks if other.source.series_uid == stack.source.series_uid
        ]
        times_ms = sorted({echo.echo_time_ms for echo in echoes if echo.echo_time_ms})
        unsuitable = any(role_of(echo) == "unsuitable" for echo in echoes)
        if len(times_ms) > 1 and unsuitable and (field_t := stack.source.acquisition.exact_field_t):
            listed = " and ".join(f"{time:.3g}" for time in times_ms[:2])
            reason = (
                f"echo times of {listed} ms at {field_t:.3g} T are not the first opposed and in-phase echoes"
            )
            return NoFatFraction("echo_times", reason)
    return NoFatFraction(
        "no_pair",
        "no in- and opposed-phase or water and fat pair was found; "
        "name one with --in-phase and --opposed-phase, or --water and --fat",
    )


def _check_same_examination(*images: Volume) -> None:
    if len({image.source.frame_of_reference for image in images} - {None}) > 1:
        raise NoFatFraction("other_frame", "the pair's positions cannot be compared with the scan's")


def _is_one_acquisition(scan: Volume, image: Volume) -> bool:
    if identity := scan.source.series_uid or scan.source.path:
        return identity == (image.source.series_uid or image.source.path)
    return np.array_equal(scan.affine, image.affine) and np.array_equal(scan.array, image.array)
