"""From the labels of a user's mask to regions."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.anatomy.label_names import Meaning
from liverflow.anatomy.operations import numerals
from liverflow.anatomy.structures import LESION, LIVER, STRUCTURES, Structure, label_structure, members
from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.measurements.contact import painted_masks, union
from liverflow.pipeline.options import Options
from liverflow.pipeline.roles import ADVICE, is_liver, labels_text, roles_of
from liverflow.readers.masks import DrawnLabel, Legend, read_mask
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.lesions import SuppliedLesion, pieces_of, supplied_lesions
from liverflow.segmentation.marks import UNCORRECTED, Mark
from liverflow.segmentation.regions import LabelMap, Origin, Region, SuppliedLabel, regions_of
from liverflow.store.mask_file import candidate_numbers

MOST_DIFFERING = 0.005  # a person's segments differ from the estimate in a tenth of the liver
MOST_IN_NO_SEGMENT = 0.02
ESTIMATE = re.compile(r"\(.*?(estimate[^,)]*)")  # as our own outputs name a region that is one
ByStructure = dict[Structure, list[DrawnLabel]]


def supplied_regions(scan: Volume, mask: object, options: Options) -> list[Region]:
    """The mask's regions, the liver first. They are not yet judged, but for the file's own doubts."""
    if isinstance(mask, Mapping):
        origin = Origin("edited")
        drawn = _edited(mask, scan)
    else:
        origin = Origin("supplied", path=Path(mask) if isinstance(mask, str | PathLike) else None)
        drawn = read_mask(mask, scan)
    name = str(origin.path or "the mask")
    roles = roles_of(drawn, options, scan, name)
    by_structure: ByStructure = {}
    for part in drawn:
        if part.label in roles.structures:
            by_structure.setdefault(roles.structures[part.label], []).append(part)
    inside = [part for part in drawn if is_liver(roles.structures.get(part.label))]
    if all(roles.structures[part.label].role == "lesion" for part in inside):
        raise InputError(f"{name}: none of its labels is the liver; {ADVICE}")

    counted = _counted(inside, roles.structures)
    voxels = union(part.voxels for part in counted)
    findings = roles.doubts
    if origin.kind != "edited":  # a reviewer drew structures, and saw no numbers
        findings += _several_labels(counted, voxels) + roles.notes
    status: Status = "doubtful" if roles.doubts and not options.reviewed_by else "ok"
    liver = Region(LIVER, voxels, status, _from(origin, inside), findings=findings)
    regions = [liver, *_others(by_structure, liver, scan, options, origin)]
    lesions = _lesions(by_structure.get(LESION, []), roles.meanings, origin)
    # An editor may have dropped the marks, which the record of a result's folder makes up for.
    proposed = candidate_numbers(origin.path) if lesions and origin.path else set()
    regions += [replace(each, standing="candidate") if each.number in proposed else each for each in lesions]
    marks = {mark.name: mark for part in drawn for mark in part.legend.marks}
    return _recognised(regions, marks, options) if marks else regions


def _edited(masks: Mapping[str, Array], scan: Volume) -> list[DrawnLabel]:
    """Each key names a structure and gives its mask, or a group and gives the labels of its file."""
    drawn: list[DrawnLabel] = []
    for name, array in masks.items():
        rows = [STRUCTURES[name]] if name in STRUCTURES else members(name)
        for row in rows:
            if row.role == "part":
                continue
            voxels = array != 0 if row.name == name else array == row.labels[0]
            if voxels.any():
                drawn.append(
                    DrawnLabel(len(drawn) + 1, Legend(row.title, row.code), LabelMap(voxels, scan.affine))
                )
    return drawn


def _counted(inside: Sequence[DrawnLabel], roles: Mapping[int, Structure]) -> list[DrawnLabel]:
    """The labels that make up the liver. A lobe or remnant drawn on top of it cannot add to it.

    Otherwise what a user erased from the liver would come back through the segments laid over it.
    """
    if not (plain := [part.voxels for part in inside if roles[part.label] is LIVER]):
        return list(inside)
    whole = union(plain)
    mask = whole.on_grid(whole.cropped)

    def adds(part: DrawnLabel) -> bool:
        if roles[part.label] is LESION:
            return part.share_in(mask) < 1
        return roles[part.label] is LIVER or part.share_in(mask) <= 0.1

    return [part for part in inside if adds(part)]


def _several_labels(counted: Sequence[DrawnLabel], liver: LabelMap) -> tuple[Finding, ...]:
    if len(counted) < 2:
        return ()
    message = f"The liver is taken to be {labels_text(counted)} together."
    if sum(part.voxel_count for part in counted) > liver.count(1):
        message += " They overlap, so their volumes add up to more than the liver's."
    return (Finding("several_labels", message),)


def _others(
    by_structure: ByStructure, liver: Region, scan: Volume, options: Options, origin: Origin
) -> list[Region]:
    mask = liver.mask
    regions = _segments(by_structure, options, liver, scan, origin)
    rest = {row: parts for row, parts in by_structure.items() if not (regions and row.group == "segments")}
    if len(plain := rest.pop(LIVER, [])) > 1 and not (regions and len(plain) >= 7):
        for place, part in enumerate(part for part in plain if part.voxel_count < liver.voxel_count):
            rest[label_structure(part.label, part.name, place)] = [part]

    def region_of(structure: Structure, parts: Sequence[DrawnLabel], number: int | None = None) -> Region:
        voxels = union(part.voxels for part in parts)
        if structure.is_inside_liver:
            voxels = voxels.relabelled(voxels.cropped & mask[voxels.box])
        return Region(structure, voxels, "ok", _from(origin, parts, noted=True), number=number)

    for structure, parts in rest.items():
        if structure.role == "territory" and len(parts) > 1:
            regions += [region_of(structure, [part], part.first_label) for part in parts]
        elif structure is not LESION:
            regions.append(region_of(structure, parts))
    return regions


def _lesions(parts: Sequence[DrawnLabel], meanings: Mapping[int, Meaning], origin: Origin) -> list[Region]:
    """Each keeps the number in its name, or else its label, and its tracking UID."""
    supplied, uids = [], set[str]()
    for part in parts:
        mark = part.legend.marks[0] if part.legend.marks else None
        is_candidate = "(candidate" in (part.name or "") or (mark and mark.standing == "candidate")
        uid = mark.tracking_uid if mark else _uid_of_one_lesion(part)
        supplied.append(
            SuppliedLesion(
                part.voxels,
                meanings[part.label].number or (part.first_label if len(parts) > 1 else None),
                _from(origin, [part]),
                "candidate" if is_candidate else "confirmed",
                None if uid in uids else uid,  # an editor copies it along with a segment
            )
        )
        uids.add(uid or "")
    return supplied_lesions(supplied)


def lesions_in(path: Path, scan: Volume) -> list[Region]:
    """Of a file that holds nothing else."""
    parts = read_mask(path, scan)
    return _lesions(parts, {part.label: Meaning("known", LESION) for part in parts}, Origin("supplied"))


def _uid_of_one_lesion(part: DrawnLabel) -> str | None:
    """Other programs give one UID to a segment that holds all lesions."""
    uid = part.legend.tracking_uid or ""
    return uid if re.fullmatch(r"[0-9.]{1,64}", uid) and len(pieces_of(part.voxels)) == 1 else None


def _segments(
    by_structure: ByStructure, options: Options, liver: Region, scan: Volume, origin: Origin
) -> list[Region]:
    """Couinaud's segments, lobes and sections, if the mask has at least seven of the eight segments.

    They are named so; or the liver's labels are 1 to 8, and were asked for or are liverflow's own estimate.
    """
    numbered = [
        (row.labels[0], p) for row, parts in by_structure.items() if row.role == "segment" for p in parts
    ]
    plain = by_structure.get(LIVER, [])
    are_meant = bool(numbered) or "segments" in options.structures
    if not numbered and all(part.label <= 8 for part in plain):
        numbered = [(part.label, part) for part in plain]
    absent = set(range(1, 9)) - {number for number, _ in numbered}
    if len(absent) > 1:
        return []
    labels = np.zeros_like(scan.array, np.uint8)
    box, drawn = painted_masks([(number, part.voxels) for number, part in numbered])
    labels[box] = drawn
    labels = labels[liver.box] * liver.cropped
    origin = replace(_from(origin, [part for _, part in numbered], noted=True), labels=())

    is_marked = all(_mark_fits(part) for _, part in numbered)
    if origin.kind == "supplied" and not is_marked and (own := _own_estimate(labels, liver, scan)):
        if np.array_equal(labels, own.labels.cropped * (labels != 0)):
            return regions_of("segments", own.labels, "ok", replace(own.origin, path=origin.path))
        origin = replace(origin, note=own.origin.note, is_estimate=True)
    if not are_meant and not origin.is_estimate:
        return []
    uncovered = liver.cropped & (labels == 0)
    if absent and origin.kind == "supplied":
        _check_absent(absent, uncovered, by_structure, liver, origin)
    if uncovered.any():  # as where a lesion has a label of its own
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(labels == 0, scan.spacing_mm, False, return_indices=True)
        labels = labels[tuple(nearest)] * liver.cropped
    return regions_of("segments", liver.labels.relabelled(labels), "ok", origin)


def _check_absent(
    absent: set[int], uncovered: Mask, by_structure: ByStructure, liver: Region, origin: Origin
) -> None:
    """A segment may have been resected. But if a piece of liver is left over, that is likely to be it."""
    lesions = [part for row, parts in by_structure.items() if row.role == "lesion" for part in parts]
    share = (np.count_nonzero(uncovered) - sum(part.voxel_count for part in lesions)) / liver.voxel_count
    if share > MOST_IN_NO_SEGMENT:
        raise InputError(
            f"{origin.path or 'the mask'}: has no segment {numerals(absent)}, and {100 * share:.0f} % of the "
            f"liver is in no segment; say which label it is, as in --role 9=segment_{min(absent)}"
        )


def _own_estimate(labels: Array, liver: Region, scan: Volume) -> Region | None:
    """Where a file has lost its marks, liverflow's own segments are still known by their voxels."""
    from liverflow.pipeline.segments import estimate

    own = estimate(scan, liver)[0]
    differing = np.count_nonzero((own.labels.cropped != labels) & (labels != 0))
    return own if differing <= MOST_DIFFERING * np.count_nonzero(labels) else None


def _from(origin: Origin, parts: Sequence[DrawnLabel], *, noted: bool = False) -> Origin:
    estimate = ESTIMATE.search(parts[0].name or "") if noted else None
    labels = tuple(SuppliedLabel(part.label, part.name, part.voxel_count) for part in parts)
    return replace(origin, labels=labels, note=estimate[1] if estimate else None, is_estimate=bool(estimate))


def _mark_fits(part: DrawnLabel) -> bool:
    marks = part.legend.marks
    return bool(marks) and marks[0].fits(Region(LIVER, part.voxels, "ok", Origin("supplied")))


def _recognised(regions: Sequence[Region], marks: Mapping[str, Mark], options: Options) -> list[Region]:
    """A region that liverflow wrote, and nobody has changed, has the origin that it had, and its doubt."""

    def fitting(region: Region) -> Mark | None:
        mark = marks.get(region.name)
        return mark if mark and mark.fits(region) else None

    # The segments divide the liver between them, so they are known again together or not at all.
    segments = [fitting(each) for each in regions if each.structure.role == "segment" and each.voxel_count]
    of_segments = segments[0] if segments and all(segments) else None
    known = []
    for region in regions:
        is_of_segments = segments and region.structure.group == "segments"
        if mark := of_segments if is_of_segments else fitting(region):
            region = replace(region, origin=mark.restoring(region.origin), volume_factors=mark.volume_factors)
            is_vouched_for = region.structure is LIVER and options.reviewed_by
            if mark.status == "doubtful" and not region.structure.is_inside_liver and not is_vouched_for:
                region = region.doubted(UNCORRECTED)
        known.append(region)
    return known
