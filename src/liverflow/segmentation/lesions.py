"""Lesions as numbered regions. A number and a tracking UID last through every edit, and are never reused."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from liverflow.anatomy.structures import LESION
from liverflow.errors import InputError
from liverflow.imaging.grid import boxes_meet
from liverflow.segmentation.regions import LabelMap, Origin, Region, Standing, paint_box

LARGEST_NUMBER = 65535  # that a file of 16 bits holds
MOST_LESIONS = 2000
_UID_NAMESPACE = uuid.UUID("b6f0f0a4-52d1-4c0e-9a57-1d3c7e5e8a21")
_TOUCHING = np.ones((3, 3, 3), bool)


class SuppliedLesion(NamedTuple):
    """One label of a user's mask."""

    voxels: LabelMap
    number: int | None  # the one that its name or its file gives it
    origin: Origin
    standing: Standing = "confirmed"
    tracking_uid: str | None = None  # where the file is one of ours


def new_lesion(voxels: LabelMap, number: int, origin: Origin, standing: Standing = "confirmed") -> Region:
    """Its UID comes from its first voxels, so that the same input gives the same one."""
    region = Region(LESION, voxels, "ok", origin, number=number, standing=standing)
    identity = f"{number} {region.checksum} {np.round(voxels.affine, 2).tolist()}"
    return replace(region, tracking_uid=f"2.25.{uuid.uuid5(_UID_NAMESPACE, identity).int}")


def by_value(labels: LabelMap) -> Iterator[tuple[int, LabelMap]]:
    """Each value that the labels hold, with its own voxels."""
    from scipy import ndimage

    for value, box in enumerate(ndimage.find_objects(labels.cropped) if labels.cropped.size else (), start=1):
        if box:
            yield value, labels.part(box, labels.cropped[box] == value)


def pieces_of(voxels: LabelMap) -> list[LabelMap]:
    """The parts that touch nowhere, not even at a corner. The largest comes first."""
    from scipy import ndimage

    voxels = voxels.trimmed()
    if not voxels.cropped.size:
        return []
    numbered, found = ndimage.label(voxels.cropped, _TOUCHING)
    if found > MOST_LESIONS:
        raise InputError(f"the lesions fall into {found} separate pieces, and the limit is {MOST_LESIONS}")
    return sorted((part for _, part in by_value(voxels.relabelled(numbered))), key=lambda p: -p.count(1))


def proposed_lesions(voxels: LabelMap, origin: Origin, known: Sequence[Region] = ()) -> list[Region]:
    """A model's pieces as candidates, but for those that a person has already drawn or dismissed."""
    fresh = (piece for piece in pieces_of(voxels) if not _overlaps_any(piece, known))
    return [new_lesion(p, n, origin, "candidate") for p, n in zip(fresh, free_numbers(known), strict=False)]


def supplied_lesions(parts: Iterable[SuppliedLesion]) -> list[Region]:
    """Each label's largest piece takes the label's number, and its other pieces the next that are free.

    A label with a tracking UID is one lesion already, perhaps joined by a person, and stays whole.
    """
    lesions: dict[int, Region] = {}
    waiting: list[tuple[SuppliedLesion, LabelMap]] = []
    for part in (SuppliedLesion(*each) for each in parts):
        pieces = [part.voxels] if part.tracking_uid else pieces_of(part.voxels)
        if pieces and part.number and part.number <= LARGEST_NUMBER and part.number not in lesions:
            lesions[part.number] = _from_supplied(part, pieces.pop(0), part.number)
        waiting += [(part, piece) for piece in pieces]
    free = (number for number in count(1) if number not in lesions)
    for (part, piece), number in zip(waiting, free, strict=False):
        lesions[number] = _from_supplied(part, piece, number)
    return [lesions[number] for number in sorted(lesions)]


def _from_supplied(part: SuppliedLesion, voxels: LabelMap, number: int) -> Region:
    region = new_lesion(voxels, number, part.origin, part.standing)
    return replace(region, tracking_uid=part.tracking_uid) if part.tracking_uid else region


def redrawn(lesions: Sequence[Region], labels: LabelMap, origin: Origin) -> list[Region]:
    """The lesions after a person's edit of the map of their numbers, dismissed ones included.

    One that was erased is dismissed. A piece that was drawn apart from every lesion is a new one, whatever
    number it was painted with. Reshaping a candidate does not confirm it, and nor does a map from before it
    was dismissed.
    """
    shown = {lesion.number: lesion for lesion in lesions if lesion.standing != "dismissed"}
    after = {lesion.number: replace(lesion, standing="dismissed") for lesion in lesions}
    before, strays = list(shown.values()), []
    for number, voxels in by_value(labels):
        if number in shown:
            if same_voxels(shown[number], voxels):
                after[number] = shown[number]
                continue
            pieces = pieces_of(voxels)
            own = [piece for piece in pieces if _overlaps_any(piece, before)] or pieces[:1]
            after[number] = replace(shown[number], labels=united(own), origin=origin)
            strays += [piece for piece in pieces if piece not in own]
        elif number in after and after[number].origin.kind == "model":
            strays += [piece for piece in pieces_of(voxels) if not same_voxels(after[number], piece)]
        elif number in after:
            strays += pieces_of(voxels)
        else:
            largest, *others = pieces_of(voxels)
            after[number] = new_lesion(largest, number, origin)
            strays += others
    for piece, number in zip(strays, free_numbers(list(after.values())), strict=False):
        after[number] = new_lesion(piece, number, origin)
    return sorted(after.values(), key=lambda lesion: lesion.number or 0)


def with_later_decisions(lesions: Sequence[Region], supplied: Sequence[Region]) -> list[Region]:
    """A file's lesions, with what a person has decided in `lesions` since it was written.

    The file shows its age by a candidate that has been confirmed or dismissed. It then says nothing against
    the confirmed lesions that it lacks.
    """
    decided = {lesion.number: lesion for lesion in lesions if lesion.standing != "candidate"}

    def decision_on(new: Region) -> Region | None:
        old = decided.get(new.number)
        return old if old and new.standing == "candidate" and _overlaps_any(new.labels, [old]) else None

    if not any(map(decision_on, supplied)):
        return list(supplied)
    current, free = [], free_numbers([*lesions, *supplied])
    for new in supplied:
        if old := decision_on(new):
            is_reshaped = old.standing == "confirmed" and new.origin.kind != "model"
            current.append(replace(new, standing="confirmed") if is_reshaped else old)
        elif new.number in decided and not _overlaps_any(new.labels, [decided[new.number]]):
            current.append(replace(new, number=next(free)))
        else:
            current.append(new)
    numbers = {lesion.number for lesion in current}
    current += [old for number, old in decided.items() if number not in numbers]
    return [lesion for lesion in current if lesion.standing != "dismissed"]


def read_back(lesions: Sequence[Region], supplied: Sequence[Region], origin: Origin) -> list[Region]:
    """As `redrawn`, for a file that says which of its lesions are candidates. Those stay so."""
    if not (supplied := with_later_decisions(lesions, supplied)):
        return [replace(lesion, standing="dismissed") for lesion in lesions]
    box, numbers = paint_box([(lesion.number or 1, lesion) for lesion in supplied])
    grid = supplied[0].labels
    after = redrawn(lesions, LabelMap.of_box(numbers, box, grid.shape, grid.affine), origin)
    return still_candidates(after, lesions, supplied)


def still_candidates(
    after: Sequence[Region], before: Sequence[Region], read: Sequence[Region]
) -> list[Region]:
    """A new lesion is a candidate if it was one in the file that was `read`."""
    known = {lesion.number for lesion in before}
    candidates = [lesion for lesion in read if lesion.standing == "candidate"]
    return [
        replace(lesion, standing="candidate")
        if lesion.number not in known and _overlaps_any(lesion.labels, candidates)
        else lesion
        for lesion in after
    ]


def with_earlier_identities(earlier: Sequence[Region], supplied: Sequence[Region]) -> list[Region]:
    """Lesions that a mask supplies anew. Each takes the identity of the earlier one that it overlaps most.

    Its number stays too, unless the mask has several labels for lesions, and so numbers them itself.
    """
    supplied = with_later_decisions(earlier, supplied)
    overlaps = [
        (np.count_nonzero(old.within(new.box) & new.cropped), place, old)
        for place, new in enumerate(supplied)
        for old in earlier
        if old.standing != "dismissed" and boxes_meet(old.box, new.box)
    ]
    own_uids = {new.tracking_uid for new in supplied}
    was: dict[int, Region] = {}
    for shared, place, old in sorted(overlaps, key=lambda each: -each[0]):
        is_anothers = old.tracking_uid in own_uids and old.tracking_uid != supplied[place].tracking_uid
        if shared and not is_anothers and place not in was and old not in was.values():
            was[place] = old
    is_one_label = len({tuple(part.label for part in new.origin.labels) for new in supplied}) == 1
    free, lesions = free_numbers(earlier), []
    for place, new in enumerate(supplied):
        if old_one := was.get(place):
            new = replace(new, tracking_uid=old_one.tracking_uid, follows=old_one.follows)
        if is_one_label and earlier:
            new = replace(new, number=old_one.number if old_one else next(free))
        lesions.append(new)
    taken = {each for lesion in lesions for each in (lesion.number, lesion.tracking_uid)}
    gone = [old for old in earlier if taken.isdisjoint((old.number, old.tracking_uid))]
    lesions += [replace(old, standing="dismissed") for old in gone]
    return sorted(lesions, key=lambda lesion: lesion.number or 0)


def free_numbers(lesions: Iterable[Region]) -> Iterator[int]:
    return count(max((lesion.number or 0 for lesion in lesions), default=0) + 1)


def same_voxels(lesion: Region, voxels: LabelMap) -> bool:
    return lesion.voxel_count == voxels.count(1) and np.array_equal(lesion.within(voxels.box), voxels.cropped)


def united(parts: Sequence[LabelMap]) -> LabelMap:
    """The voxels that are in any of these, which lie on one grid."""
    box, union = paint_box([(1, Region(LESION, part, "ok", Origin("edited"))) for part in parts])
    return LabelMap.of_box(union.view(bool), box, parts[0].shape, parts[0].affine)


def _overlaps_any(voxels: LabelMap, lesions: Iterable[Region]) -> bool:
    near = (lesion for lesion in lesions if boxes_meet(lesion.box, voxels.box))
    return any((lesion.within(voxels.box) & voxels.cropped).any() for lesion in near)
