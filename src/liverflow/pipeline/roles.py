"""What each label of a user's mask is: the liver, something in it, another organ, or nothing to measure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from liverflow.anatomy.label_names import Meaning
from liverflow.anatomy.structures import LIVER, STRUCTURES, Structure, label_structure
from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.measurements.contact import contact_areas, union
from liverflow.pipeline.options import Options
from liverflow.readers.masks import DrawnLabel
from liverflow.readers.masks.meanings import meanings_of
from liverflow.readers.masks.pieces import MOST_LABELS
from liverflow.readers.refusals import printable
from liverflow.segmentation.findings import Finding

# Parts of one liver meet along a cut, and a spleen or left kidney lies apart. Two labels are joined if
# this share of the smaller one's surface faces the other.
_LEAST_CONTACT = 0.03
_LEAST_INSIDE = 0.95  # a label with this much of it in the liver cannot change the liver's volume
_MOST_LISTED = 12
_SAY_ROLE = "say what it is with --role."
ADVICE = "choose the liver's labels with --label, or say what each is with --role"


@dataclass(frozen=True)
class Roles:
    structures: Mapping[int, Structure]  # of each label that is not left out
    meanings: Mapping[int, Meaning]
    doubts: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()


def roles_of(drawn: Sequence[DrawnLabel], options: Options, scan: Volume, name: str) -> Roles:
    """By the user's word, or else by each label's type and name. A label without either is liver."""
    given = _given(drawn, options, name)
    meanings = meanings_of(drawn, segments_expected="segments" in options.structures)
    structures = {label: STRUCTURES[role] for label, role in given.items() if role != "ignore"}
    rest = [part for part in drawn if part.label not in given]
    if options.labels is None and LIVER not in structures.values():
        return _unasked(rest, structures, meanings, scan, name)

    for label in {part.label for part in rest} & set(options.labels or ()):
        named = meanings[label].structure
        structures[label] = named if named and named.is_inside_liver else LIVER
    left_out = [part for part in rest if part.label not in structures]
    if options.labels is not None:  # the list leaves out other organs on purpose
        left_out = [part for part in left_out if is_liver(meanings[part.label].structure)]
    message = f"Left out because no role was given: {labels_text(left_out)}." if left_out else None
    return Roles(structures, meanings, notes=(Finding("labels_left_out", message),) if message else ())


def is_liver(structure: Structure | None) -> bool:
    return structure is not None and (structure is LIVER or structure.is_inside_liver)


def labels_text(parts: Iterable[DrawnLabel], *, named: bool = False) -> str:
    """Findings give no names, which may hold the patient's."""
    words = [
        f"{part.label} ({printable(part.name)})" if named and part.name else str(part.label) for part in parts
    ]
    more = f" and {len(words) - _MOST_LISTED} more" if len(words) > _MOST_LISTED else ""
    return f"label {words[0]}" if len(words) == 1 else f"labels {', '.join(words[:_MOST_LISTED])}{more}"


def _given(drawn: Sequence[DrawnLabel], options: Options, name: str) -> dict[int, str]:
    given = {int(label): str(role).strip().lower() for label, role in (options.roles or {}).items()}
    if not drawn:
        raise InputError(f"{name}: the mask is empty")
    missing = {*given, *(options.labels or ())} - {part.label for part in drawn}
    if missing and not options.labels_may_be_absent:
        raise InputError(f"{name}: no voxel has the label {min(missing)}")
    return given


def _unasked(
    rest: Sequence[DrawnLabel],
    structures: dict[int, Structure],
    meanings: Mapping[int, Meaning],
    scan: Volume,
    name: str,
) -> Roles:
    """The user has not said which labels are the liver, so each of the `rest` must be understood."""

    def having(*senses: str) -> list[DrawnLabel]:
        return [part for part in rest if meanings[part.label].sense in senses]

    if organs := having("other_organ"):
        raise InputError(f"{name}: holds more than the liver, in {labels_text(organs, named=True)}; {ADVICE}")
    for part in having("known", "unnamed"):
        structures[part.label] = meanings[part.label].structure or LIVER
    plain = [part for part in rest if structures.get(part.label) is LIVER]
    if len(plain) > MOST_LABELS:
        raise InputError(f"{name}: more than {MOST_LABELS} labels are parts of the liver")
    if apart := _apart(plain, scan):
        raise InputError(f"{name}: may hold other organs, as it has separate {labels_text(apart)}; {ADVICE}")

    doubts, notes, unknown = [], [], having("unknown")
    if len(meanings) == 1 and unknown:
        structures[unknown[0].label] = LIVER
        notes.append(
            Finding("unknown_label", "The mask's only label has a name that liverflow does not know.")
        )
    else:
        liver = [part for part in rest if is_liver(structures.get(part.label))] + having("part")
        if outside := _outside(unknown, liver):
            raise InputError(
                f"{name}: the name of {labels_text(outside, named=True)} is unknown to liverflow; {ADVICE}"
            )
        for place, part in enumerate(having("part", "unknown")):
            structures[part.label] = label_structure(part.first_label, part.title, place)
        if unknown:
            message = f"The name of {labels_text(unknown)} is unknown. It is measured as a part of the liver."
            notes.append(Finding("unknown_label", message))
    if vessels := having("vessel"):
        message = f"The mask names a vessel in {labels_text(vessels)}, which is left out: {_SAY_ROLE}"
        doubts.append(Finding("unclear_label", message))
    if torn := [part for part in rest if meanings[part.label].is_contradicted]:
        message = f"The type of {labels_text(torn)} is the liver, but its name is not: {_SAY_ROLE}"
        doubts.append(Finding("unclear_label", message))
    return Roles(structures, meanings, tuple(doubts), tuple(notes))


def _outside(parts: Sequence[DrawnLabel], liver: Sequence[DrawnLabel]) -> list[DrawnLabel]:
    if not parts or not liver:
        return list(parts)
    whole = union(part.voxels for part in liver)
    mask = whole.on_grid(whole.cropped)
    return [part for part in parts if part.share_in(mask) < _LEAST_INSIDE]


def _apart(parts: Sequence[DrawnLabel], scan: Volume) -> list[DrawnLabel]:
    """The labels that are not joined to the largest one, directly or through others."""
    if len(parts) < 2:
        return []
    from scipy.sparse.csgraph import connected_components

    contact, surface = contact_areas([part.voxels for part in parts], scan.spacing_mm)
    joined = contact >= _LEAST_CONTACT * np.minimum.outer(surface, surface)
    _, component = connected_components(joined, directed=False)
    main = component[np.argmax([part.voxel_count for part in parts])]
    return [part for part, its in zip(parts, component, strict=True) if its != main]
