"""The stacks in a folder, a zip, a study or around one file, best first."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from pydicom import Dataset

from liverflow.errors import InputError
from liverflow.imaging.volume import DicomFrame, Source, Volume
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.dicom.files import files_in_folder, files_in_zip, is_zip, one_file
from liverflow.readers.dicom.frames import Frame, Instance, tiling_refusal
from liverflow.readers.dicom.geometry import Geometry, geometry_of, step_conflict
from liverflow.readers.dicom.grouping import grouped, into_series, split_series
from liverflow.readers.dicom.header import read_header
from liverflow.readers.dicom.pixels import missing_decoder, pixel_digest, read_voxels
from liverflow.readers.dicom.survey import DamagedFile, name_pattern, survey, without_warnings
from liverflow.readers.ranking import RankingFacts, demerits
from liverflow.readers.refusals import check_affine, check_size, modality_refusal, printable, refusing
from liverflow.readers.space import plane_of
from liverflow.readers.stack import Progress, Protocol, Stack, Study

_MANY_LONE_SLICES = 3


@dataclass(frozen=True)
class _Candidate:
    geometry: Geometry
    traits: tuple[str, ...]
    damage: DamagedFile | None
    rank: tuple[object, ...]
    time_point: int

    @property
    def typical(self) -> Frame:
        return self.geometry.typical


@without_warnings()
def dicom_stacks(scan: Path | Study, progress: Progress | None) -> list[Stack]:
    root = scan.folder if isinstance(scan, Study) else scan
    frames, damages = _gather(scan, progress)
    if not frames:
        _refuse_empty(root, damages)
    digest = cache(partial(pixel_digest, root=root))
    candidates = [
        candidate
        for series in into_series(frames)
        for candidate in _candidates(series, damages, lambda frame: (digest(frame.instance), frame.index))
    ]
    candidates.sort(key=lambda each: (each.typical.series.number or 0, str(each.typical.series)))
    if len(candidates) >= _MANY_LONE_SLICES and all(len(each.geometry.frames) == 1 for each in candidates):
        candidates = _with_lone_uids_named(candidates)
    has_maps = any(each.typical.kind.quantity for each in candidates)
    stacks = [
        (
            candidate.rank,
            _stack(candidate, f"{number}.{place}" if len(alike) > 1 else str(number), root, has_maps),
        )
        for number, alike in grouped(candidates, lambda each: each.typical.series.number or 0).items()
        for place, candidate in enumerate(alike, 1)
    ]
    return [stack for _, stack in sorted(stacks, key=lambda ranked: ranked[0])]


def _gather(scan: Path | Study, progress: Progress | None) -> tuple[list[Frame], list[DamagedFile]]:
    if isinstance(scan, Study):
        files = [
            file
            for path in scan.files
            for file in (files_in_zip(path, scan.members) if is_zip(path) else [one_file(path)])
        ]
        return _sorted_out(survey(files, progress))
    if is_zip(scan):
        return _sorted_out(survey(files_in_zip(scan), progress))
    if scan.is_dir() or scan.name.upper() == "DICOMDIR":
        return _sorted_out(survey(list(files_in_folder(scan if scan.is_dir() else scan.parent)), progress))
    own, damages = _sorted_out(survey([one_file(scan)], None))
    if not own or (len(own) > 1 and "ConcatenationUID" not in (own[0].instance.dataset or ())):
        return own, damages
    beside = [file for file in files_in_folder(scan.parent, nested=False) if file.path != scan]
    frames, damages = _sorted_out(survey(beside, progress))
    return next(series for series in into_series(own + frames) if own[0] in series), damages


def _sorted_out(found: Iterator[list[Frame] | DamagedFile]) -> tuple[list[Frame], list[DamagedFile]]:
    frames, damages = [], []
    for item in found:
        if isinstance(item, DamagedFile):
            damages.append(item)
        else:
            frames += item
    intact = {frame.instance.uid for frame in frames} - {""} if damages else set()
    return frames, [damage for damage in damages if damage.instance_uid not in intact]


def _refuse_empty(root: Path, damages: list[DamagedFile]) -> None:
    for damage in damages:
        if damage.file.location == root and (damage.is_dicom or damage.unreadable):
            raise InputError(f"{root}: {damage.reason}")
        if damage.was_a_slice and damage.file.location != root:
            raise InputError(f"{root}: {damage.file.name_under(root)} {damage.reason}")
    if root.is_dir() or is_zip(root):
        raise InputError(f"{root}: holds no DICOM slices; give an image file or a zip by its own name")
    raise InputError(f"{root}: is not a DICOM slice, a zip, or a NIfTI, NRRD or MetaImage file")


def _candidates(
    frames: list[Frame], damages: list[DamagedFile], pixels_of: Callable[[Frame], Hashable]
) -> Iterator[_Candidate]:
    geometries = [geometry_of(part.frames, part.doubt) for part in split_series(frames, pixels_of)]
    is_diffusion = any(geometry.typical.labels.is_diffusion for geometry in geometries)
    damage = _damage_among(frames, damages)
    for shared, alike in grouped(geometries, lambda each: _traits(each.typical, is_diffusion)).items():
        by_look = grouped(
            alike, lambda each: (plane_of(each.affine), each.typical.kind, each.typical.series.number)
        )
        for repeats in by_look.values():
            for index, geometry in enumerate(repeats):
                traits = shared + ((f"{index + 1} of {len(repeats)}",) if len(repeats) > 1 else ())
                rank = demerits(_facts(geometry, is_diffusion, index))
                yield _Candidate(geometry, traits, damage, rank, index)


def _facts(geometry: Geometry, is_diffusion: bool, time_point: int) -> RankingFacts:
    frame, labels = geometry.typical, geometry.typical.labels
    return RankingFacts(
        modality=frame.series.modality,
        kind=frame.kind,
        acquisition=labels.acquisition,
        description=labels.description,
        body_part=labels.body_part,
        plane=plane_of(geometry.affine),
        slice_count=len(geometry.frames),
        slice_step_mm=float(np.linalg.norm(geometry.affine[:3, 2])),
        repetition_time_ms=labels.repetition_time_ms,
        weighting=labels.weighting,
        is_diffusion=is_diffusion,
        b_value=frame.contrast.b_value,
        kernel=labels.kernel,
        time_point=time_point,
    )


def _with_lone_uids_named(candidates: list[_Candidate]) -> list[_Candidate]:
    if len({each.typical.series.uid for each in candidates}) < len(candidates):
        return candidates
    fault = "has one slice: each file has a series UID of its own, and no series number joins them"
    return [replace(each, geometry=replace(each.geometry, fault=fault)) for each in candidates]


def _damage_among(frames: list[Frame], damages: list[DamagedFile]) -> DamagedFile | None:
    """A damaged file that belongs to this series, or may: a lost end slice leaves no gap to show it."""
    if not damages:
        return None
    files = {frame.instance.file for frame in frames}
    folders, patterns = {file.location.parent for file in files}, set(map(name_pattern, files))
    uids = {frame.series.uid for frame in frames}
    for damage in damages:
        if damage.series and (uid := damage.series.uid):
            cut_to_it = damage.series_uid_cut_short and any(own.startswith(uid) for own in uids)
            by_number = len(uids) > 2 and damage.series.number in (None, frames[0].series.number)
            if uid in uids or cut_to_it or (by_number and damage.folder in folders):
                return damage
        elif damage.folder in folders if damage.is_dicom else damage.name_pattern in patterns:
            return damage
    return None


def _traits(frame: Frame, is_diffusion: bool) -> tuple[str, ...]:
    kind, contrast = frame.kind, frame.contrast
    traits = [
        frame.series.modality != "MR" and printable(frame.series.modality),
        kind.component != "magnitude" and kind.component,
        kind.dixon_type and kind.dixon_type.replace("_", "-"),
        kind.derivation,
        kind.is_localiser and "localiser",
        frame.labels.acquisition.after_contrast and "after contrast",
        contrast.echo_time_ms and f"TE {contrast.echo_time_ms:.3g} ms",
        is_diffusion and contrast.b_value is not None and f"b {contrast.b_value:g}",
    ]
    return tuple(trait for trait in traits if isinstance(trait, str))


def _stack(candidate: _Candidate, stack_id: str, root: Path, study_has_maps: bool) -> Stack:
    geometry, typical = candidate.geometry, candidate.typical
    kind = typical.kind
    source = Source(
        path=root,
        stack_id=stack_id,
        series_number=typical.series.number,
        series_uid=typical.series.uid or None,
        description=typical.labels.description or None,
        acquisition=typical.labels.acquisition,
        patient=typical.labels.patient,
        frame_of_reference=typical.frame_of_reference or None,
        size_conflict=step_conflict(geometry),
        # The echoes that a map is made from are often described by its name.
        derivation=None if kind.derivation == "map" and not kind.surely_derived else kind.derivation,
        uncorrected=typical.labels.uncorrected,
        quantity=kind.quantity,
        units=typical.scale.units,
        study_has_maps=study_has_maps,
        slice_thickness_mm=typical.thickness_mm if typical.thickness_mm > 0 else None,
        units_assumed=typical.scale.assumed,
    )
    shape = (typical.instance.layout.columns, typical.instance.layout.rows, len(geometry.frames))
    return Stack(
        source=source,
        shape=shape,
        spacing_mm=tuple(np.linalg.norm(geometry.affine[:3, :3], axis=0).tolist()),
        plane=plane_of(geometry.affine),
        read_voxels=partial(_load, geometry, source, root),
        traits=candidate.traits,
        fault=_fault(candidate, f"series {stack_id}", shape, root),
        modality=typical.series.modality,
        study_uid=typical.series.study_uid,
        patient_key=typical.series.patient_key,
        kind=kind,
        time_point=candidate.time_point,
        images=tuple((frame.instance.uid, _frame_number(frame)) for frame in geometry.frames),
        protocol=Protocol(
            typical.labels.repetition_time_ms,
            typical.contrast.flip_angle,
            min(frame.timing.acquired for frame in geometry.frames),
        ),
    )


def _fault(candidate: _Candidate, name: str, shape: tuple[int, ...], root: Path) -> str | None:
    typical, geometry = candidate.typical, candidate.geometry
    if refusal := modality_refusal(typical.series.modality):
        return f"{name} {refusal}"
    if typical.kind.tiled_by:
        return f"{name} {tiling_refusal(typical.kind)}"
    try:
        check_size(name, shape)
        check_size(
            name, (*shape[:2], max(frame.instance.layout.number_of_frames for frame in geometry.frames))
        )
        if not geometry.fault:
            check_affine(name, geometry.affine)
    except InputError as error:
        return str(error)
    for instance in dict.fromkeys(frame.instance for frame in geometry.frames):
        if instance.layout.bits_allocated not in (8, 16, 32):
            return (
                f"{name}: {instance.file.name_under(root)} has {instance.layout.bits_allocated} bits a pixel"
            )
        if instance.cut_short:
            return f"{name}: {instance.file.name_under(root)} is cut short"
    for syntax in {frame.instance.place.syntax for frame in geometry.frames}:
        if syntax_name := missing_decoder(syntax):
            return f"{name}: there is no decoder for its transfer syntax, {syntax_name}"
    if candidate.damage:
        return f"{name}: {candidate.damage.file.name_under(root)} {candidate.damage.reason}"
    return geometry.fault and f"{name} {geometry.fault}"


def _load(geometry: Geometry, source: Source, root: Path) -> Volume:
    with without_warnings(), refusing(root, "DICOM"):
        array = read_voxels(geometry.frames, root)
        instances = dict.fromkeys(frame.instance for frame in geometry.frames)
        datasets = {instance: _dataset(instance) for instance in instances}
        patient_name = Attributes.of(datasets[geometry.typical.instance]).text("PatientName")
    dicom_frames = tuple(
        DicomFrame(datasets[frame.instance], _frame_number(frame), frame.instance_number)
        for frame in geometry.frames
    )
    source = replace(source, dicom_frames=dicom_frames, patient_name=patient_name)
    is_ct = geometry.typical.series.modality == "CT" and source.derivation != "map"
    return Volume(array, geometry.affine, source, is_ct)


def _frame_number(frame: Frame) -> int | None:
    return frame.index + 1 if frame.instance.multi_frame else None


def _dataset(instance: Instance) -> Dataset:
    if instance.dataset is not None:
        return instance.dataset
    header = read_header(instance.file)
    if header is None or header.pixels != instance.place:
        raise InputError(f"{instance.file.location}: changed while it was being read")
    return header.dataset
