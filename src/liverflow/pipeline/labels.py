"""What each label of a user's mask is: the liver, something in it, another organ, or nothing to measure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.anatomy.structures import LIVER, STRUCTURES, Structure, label_structure, members
from liverflow.errors import InputError
from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.pipeline.options import Options
from liverflow.readers.masks import Drawn, read_mask
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.regions import LabelMap, Origin, Region, SuppliedLabel, regions_of

OTHER_ORGAN = re.compile(r"spleen|kidney|gall.?bladder|stomach|pancreas|aorta|vena.?cava|\bivc\b", re.I)
VESSEL = re.compile(r"^(?!liver (?!vessel|vein)).*(vein|vessel|arter(y|ies)|\bduct|biliary)|^portal$", re.I)
LESION = re.compile(r"^(liver |hepatic )?(lesion|tumou?r|metastas[ie]s|hcc|cyst|mass)s?( ?\d+)?$", re.I)
# Parts of one liver meet along a cut, and a spleen or left kidney lies apart. Two labels are joined if
# this share of the smaller one's surface faces the other, across a gap no wider than this.
LEAST_CONTACT = 0.03
WIDEST_GAP_MM = 3.0
MOST_DIFFERING = 0.005  # a person's segments differ from the estimate in a tenth of the liver
ADVICE = "choose the liver's labels with --label, or say what each is with --role"
ESTIMATE = re.compile(r"\(.*?(estimate[^,)]*)")  # as our own outputs name a region that is one


def supplied_regions(scan: Volume, mask: object, options: Options) -> list[Region]:
    """The mask's regions, the liver first. They are not yet judged, but for labels that are unclear."""
    if isinstance(mask, Mapping):
        origin = Origin("edited")
        drawn = _edited(mask, scan)
    else:
        origin = Origin("supplied", path=Path(mask) if isinstance(mask, str | PathLike) else None)
        drawn = read_mask(mask, scan)
    roles, doubts = _roles(drawn, options, scan, str(origin.path or "the mask"))
    inside = [part for part in drawn if part.label in roles and _in_liver(roles[part.label])]
    if not inside:
        raise InputError(f"{origin.path or 'the mask'}: none of its labels is the liver")
    counted = _counted(inside, roles, scan)
    liver = _union(counted, scan)
    findings = doubts
    if origin.kind != "edited":  # a reviewer drew structures, and saw no numbers
        findings += _label_findings(counted, liver, [p for p in drawn if p.label not in roles], options)
    status: Status = "doubtful" if doubts and not options.reviewed_by else "ok"
    regions = [Region(LIVER, LabelMap(liver, scan.affine), status, _from(origin, inside), findings=findings)]
    by_structure: dict[Structure, list[Drawn]] = {}
    for part in drawn:
        if part.label in roles:
            by_structure.setdefault(roles[part.label], []).append(part)
    if segments := _segments(by_structure, options, liver, scan, origin):
        regions += segments
        by_structure = {row: parts for row, parts in by_structure.items() if row.group != "segments"}
    if len(plain := by_structure.pop(LIVER, [])) > 1 and not (segments and len(plain) >= 7):
        for place, part in enumerate(part for part in plain if part.voxel_count < np.count_nonzero(liver)):
            by_structure[label_structure(part.label, part.name, place)] = [part]
    for structure, parts in by_structure.items():
        voxels = _union(parts, scan)
        labels = LabelMap(voxels & liver if _in_liver(structure) else voxels, scan.affine)
        regions.append(Region(structure, labels, "ok", _from(origin, parts, noted=True)))
    return regions


def _edited(masks: Mapping[str, Array], scan: Volume) -> list[Drawn]:
    """Each key names a structure and gives its mask, or a group and gives the labels of its file."""
    drawn: list[Drawn] = []
    for name, array in masks.items():
        for row in [STRUCTURES[name]] if name in STRUCTURES else members(name):
            if (
                row.role != "part"
                and (voxels := array != 0 if row.name == name else array == row.labels[0]).any()
            ):
                drawn.append(Drawn(len(drawn) + 1, row.title, LabelMap(voxels, scan.affine)))
    return drawn


def _roles(
    drawn: Sequence[Drawn], options: Options, scan: Volume, name: str
) -> tuple[dict[int, Structure], tuple[Finding, ...]]:
    """The structure of each label that is not ignored: by the user's word, by its name, or else liver."""
    given = {int(label): str(role).strip().lower() for label, role in (options.roles or {}).items()}
    if unknown := set(given.values()) - {*STRUCTURES, "ignore"}:
        raise InputError(
            f"unknown role {min(unknown)!r}: choose liver, lesion, remnant, spleen, ignore or segment_N"
        )
    if not drawn:
        raise InputError(f"{name}: the mask is empty")
    if missing := {*given, *(options.labels or ())} - {part.label for part in drawn}:
        raise InputError(f"{name}: no voxel has the label {min(missing)}")
    roles = {label: STRUCTURES[role] for label, role in given.items() if role != "ignore"}
    rest = [part for part in drawn if part.label not in given]
    if options.labels is not None or LIVER in roles.values():
        for part in (part for part in rest if part.label in (options.labels or ())):
            named = _named(part.name)
            roles[part.label] = named if named and _in_liver(named) else LIVER
        return roles, ()
    if organs := [part for part in rest if not _named(part.name) and OTHER_ORGAN.search(part.name or "")]:
        raise InputError(f"{name}: holds more than the liver, in {_listed(organs)}; {ADVICE}")
    vessels = [part for part in rest if not _named(part.name) and VESSEL.search(part.name or "")]
    roles |= {part.label: _named(part.name) or LIVER for part in rest if part not in vessels}
    if apart := _apart([part for part in rest if roles.get(part.label) is LIVER], scan):
        raise InputError(f"{name}: may hold other organs, as it has separate {_listed(apart)}; {ADVICE}")
    if not vessels:
        return roles, ()
    message = f"The mask names a vessel in {_listed(vessels)}, which is left out: say what it is with --role."
    return roles, (Finding("unclear_label", message),)


def _named(name: str | None) -> Structure | None:
    """The structure of this title. Slicer calls any new segment "Segment_1", so digits name none."""
    words = re.sub(r"\(.*\)", "", name or "").replace("_", " ").strip().lower()
    if LESION.match(words):
        return STRUCTURES["lesion"]
    return next(
        (row for row in STRUCTURES.values() if words in (row.title.lower(), row.code[2].lower())), None
    )


def _in_liver(structure: Structure) -> bool:
    return structure is LIVER or structure.is_inside_liver


def _counted(inside: Sequence[Drawn], roles: Mapping[int, Structure], scan: Volume) -> list[Drawn]:
    """The labels that make up the liver. A lobe or remnant drawn on top of it cannot add to it.

    Otherwise what a user erased from the liver would come back through the segments laid over it.
    """
    plain = _union([part for part in inside if roles[part.label] is LIVER], scan)

    def on_top(part: Drawn) -> bool:
        covered = int(np.count_nonzero(plain[part.voxels.box] & part.voxels.cropped))
        return roles[part.label].role not in ("organ", "lesion") and covered > 0.1 * part.voxel_count

    return [part for part in inside if not on_top(part)]


def _label_findings(
    counted: Sequence[Drawn], liver: Mask, ignored: Sequence[Drawn], options: Options
) -> tuple[Finding, ...]:
    findings = []
    if len(counted) > 1:
        message = f"The liver is taken to be {_listed(counted)} together."
        if sum(part.voxel_count for part in counted) > np.count_nonzero(liver):
            message += " They overlap, so their volumes add up to more than the liver's."
        findings.append(Finding("several_labels", message))
    unnamed = [part for part in ignored if part.label not in (options.roles or {})]
    if unnamed and options.labels is None and "liver" in (options.roles or {}).values():
        findings.append(Finding("labels_left_out", f"No role was given to {_listed(unnamed)}: not measured."))
    return tuple(findings)


def _segments(
    by_structure: Mapping[Structure, list[Drawn]], options: Options, liver: Mask, scan: Volume, origin: Origin
) -> list[Region]:
    """Couinaud's segments, lobes and sections, if the mask has at least seven of the eight segments.

    They are named so; or the liver's labels are 1 to 8, and were asked for or are liverflow's own estimate.
    Segment III may be absent.
    """
    numbered = [
        (row.labels[0], p) for row, parts in by_structure.items() if row.role == "segment" for p in parts
    ]
    plain = by_structure.get(LIVER, [])
    are_meant = bool(numbered) or "segments" in options.structures
    if not numbered and all(part.label <= 8 for part in plain):
        numbered = [(part.label, part) for part in plain]
    if len({number for number, _ in numbered}) < 7:
        return []
    labels = _painted(numbered, scan)
    box = bounding_box(liver)
    if (liver[box] & (labels[box] == 0)).any():  # as where a lesion has a label of its own
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(labels[box] == 0, scan.spacing_mm, False, return_indices=True)
        labels[box] = labels[box][tuple(nearest)]
    origin = replace(_from(origin, [part for _, part in numbered], noted=True), labels=())
    segments = LabelMap(labels * liver, scan.affine)
    if origin.kind == "supplied" and not origin.is_estimate:
        note = _note_of_estimate(segments, liver, scan)
        origin = replace(origin, note=note, is_estimate=note is not None)
    return regions_of("segments", segments, "ok", origin) if are_meant or origin.is_estimate else []


def _note_of_estimate(segments: LabelMap, liver: Mask, scan: Volume) -> str | None:
    """NIfTI names no labels, so liverflow's own are known by their voxels."""
    from liverflow.pipeline.segments import estimate

    own = estimate(scan, Region(LIVER, LabelMap(liver, scan.affine), "ok", Origin("supplied")))[0]
    differing = np.count_nonzero(own.labels.cropped != segments.cropped)
    return own.origin.note if differing <= MOST_DIFFERING * np.count_nonzero(segments.cropped) else None


def _from(origin: Origin, parts: Sequence[Drawn], *, noted: bool = False) -> Origin:
    estimate = ESTIMATE.search(parts[0].name or "") if noted else None
    labels = tuple(SuppliedLabel(part.label, part.name, part.voxel_count) for part in parts)
    return replace(origin, labels=labels, note=estimate[1] if estimate else None, is_estimate=bool(estimate))


def _painted(numbered: Iterable[tuple[int, Drawn]], scan: Volume) -> Array:
    """Where labels overlap, the smaller one shows."""
    labels = np.zeros_like(scan.array, np.uint8)
    for number, part in sorted(numbered, key=lambda pair: -pair[1].voxel_count):
        np.copyto(labels[part.voxels.box], number, where=part.voxels.cropped)
    return labels


def _union(parts: Iterable[Drawn], scan: Volume) -> Mask:
    return _painted(((1, part) for part in parts), scan).view(bool)


def _listed(parts: Iterable[Drawn]) -> str:
    numbers = [str(part.label) for part in parts]
    return f"label {numbers[0]}" if len(numbers) == 1 else f"labels {', '.join(numbers)}"


def _apart(parts: Sequence[Drawn], scan: Volume) -> list[Drawn]:
    """The labels that are not joined to the largest one, directly or through others."""
    if len(parts) < 2:
        return []
    from scipy.sparse.csgraph import connected_components

    contact = _contact(_painted(enumerate(parts, 1), scan), len(parts) + 1, scan.spacing_mm)
    surface = contact.sum(axis=1)
    joined = contact[1:, 1:] >= LEAST_CONTACT * np.minimum.outer(surface[1:], surface[1:])
    _, component = connected_components(joined, directed=False)
    main = component[np.argmax([part.voxel_count for part in parts])]
    return [part for part, its in zip(parts, component, strict=True) if its != main]


def _contact(labels: Array, count: int, spacings_mm: Array) -> Array:
    """The area between every two labels. The background comes first."""
    numbered = labels[bounding_box(labels != 0)].astype(np.uint16)
    contact = np.zeros(count * count)
    for axis, spacing_mm in enumerate(spacings_mm):
        step = int(WIDEST_GAP_MM / spacing_mm) + 1
        layers = np.pad(np.moveaxis(numbered, axis, 0), [(step, step), (0, 0), (0, 0)])
        here, there = layers[:-step], layers[step:]
        pairs = (here * np.uint16(count) + there)[here != there]
        contact += np.bincount(pairs, minlength=count * count) / (step * spacing_mm)
    one_way = contact.reshape(count, count)
    return one_way + one_way.T
