"""The lesions of an open case, on the grid that the page shows, and what a reviewer can do to them.

Each function gives the lesions that change, whole. One that loses its last voxel is dismissed instead.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.grid import Box, boxes_meet, widened
from liverflow.imaging.volume import Array, Volume
from liverflow.segmentation.lesions import MOST_LESIONS, free_numbers, new_lesion, pieces_of, united
from liverflow.segmentation.regions import LabelMap, Origin, Region

Lesions = Mapping[int, Region]  # by number, the dismissed ones too
DRAWN = Origin("edited")


def shown(lesions: Lesions) -> list[Region]:
    return [lesion for lesion in lesions.values() if lesion.standing != "dismissed"]


def lesion_at(lesions: Lesions, voxel: Array) -> Region | None:
    box = tuple(slice(index, index + 1) for index in voxel.tolist())
    return next((lesion for lesion in _near(lesions, box) if lesion.within(box).any()), None)


def _near(lesions: Lesions, box: Box) -> list[Region]:
    return [lesion for lesion in shown(lesions) if boxes_meet(lesion.box, box)]


def reshaped(lesion: Region, voxels: LabelMap) -> Region:
    """It is then a person's, and still names any model that began it."""
    if not voxels.count(1):
        return replace(lesion, standing="dismissed")
    return replace(lesion, labels=voxels.trimmed(), origin=Origin("edited", lesion.origin.model))


def free_part(lesions: Lesions, voxels: LabelMap) -> LabelMap:
    """What no lesion holds yet."""
    free = voxels.cropped.copy()
    for lesion in _near(lesions, voxels.box):
        free &= ~lesion.within(voxels.box)
    return voxels.relabelled(free)


def created(lesions: Lesions, parts: Iterable[LabelMap], origin: Origin = DRAWN) -> list[Region]:
    """What a person draws is confirmed."""
    numbered = zip(parts, free_numbers(lesions.values()), strict=False)
    new = [new_lesion(part.trimmed(), number, origin) for part, number in numbered if part.count(1)]
    if len(shown(lesions)) + len(new) > MOST_LESIONS:
        raise InputError(f"A result holds at most {MOST_LESIONS} lesions.")
    return new


def added(lesions: Lesions, voxels: LabelMap, selected: int | None = None) -> list[Region]:
    """Paint goes to the lesion that it touches, the selected one first. Elsewhere it is a new one."""
    from scipy import ndimage

    if not (free := free_part(lesions, voxels)).count(1):
        return []
    box = widened(voxels.box, 1, voxels.shape)
    reach = ndimage.maximum_filter(voxels.within(box), 3)
    contact = {lesion: np.count_nonzero(lesion.within(box) & reach) for lesion in _near(lesions, box)}
    touched = [lesion for lesion, count in contact.items() if count]
    if not touched:
        return created(lesions, [free])
    lesion = max(touched, key=lambda each: (each.number == selected, contact[each]))
    return [reshaped(lesion, united([lesion.labels, free]))]


def erased(lesions: Lesions, voxels: LabelMap) -> list[Region]:
    changed = []
    for lesion in _near(lesions, voxels.box):
        if (lost := lesion.cropped & voxels.within(lesion.box)).any():
            changed.append(reshaped(lesion, lesion.labels.relabelled(lesion.cropped & ~lost)))
    return changed


def painted_in_one_colour(lesions: Lesions, patch: LabelMap) -> list[Region]:
    """`patch` holds 1 where lesions are erased, and 2 where they are added."""
    changed = erased(lesions, patch.relabelled(patch.cropped == 1))
    for piece in pieces_of(patch.relabelled(patch.cropped == 2)):
        changed += added(with_changes(lesions, changed), piece)
    return changed


def renumbered(lesions: Lesions, edited: Sequence[Region]) -> list[Region]:
    """An earlier edit's lesions, on saved ones that may have changed since and taken their numbers."""
    numbers = {lesion.tracking_uid: number for number, lesion in lesions.items()}
    free = free_numbers([*lesions.values(), *edited])
    return [
        replace(
            each,
            number=numbers.get(each.tracking_uid) or (next(free) if each.number in lesions else each.number),
        )
        for each in edited
    ]


def joined(first: Region, second: Region) -> list[Region]:
    """The lower number stays. It is confirmed if either was, and follows what either did."""
    kept, gone = sorted((first, second), key=lambda lesion: lesion.number or 0)
    origin = Origin("edited", kept.origin.model or gone.origin.model)
    stated = [lesion.follows for lesion in (kept, gone) if lesion.follows is not None]
    whole = replace(
        kept,
        labels=united([kept.labels, gone.labels]),
        origin=origin,
        standing="confirmed" if "confirmed" in (kept.standing, gone.standing) else "candidate",
        follows=tuple(dict.fromkeys(stated[0] + stated[1])) if len(stated) == 2 else None,
    )
    return [whole, replace(gone, standing="dismissed")]


def split(lesions: Lesions, scan: Volume, line: Array, axis: int) -> list[Region]:
    """The lesion that a line crosses, cut along it through every slice. The larger side keeps the number.

    `line` is two voxels in a plane across `axis`. A mere click takes a lesion's separate pieces apart.
    """
    steps = np.rint(np.linspace(line[0], line[1], 200)).astype(int)
    crossed = [lesion for voxel in np.unique(steps, axis=0) if (lesion := lesion_at(lesions, voxel))]
    if not crossed:
        raise InputError("Drag a line across the lesion that you want to split.")
    lesion = max(crossed, key=crossed.count)
    if (steps[0] == steps[-1]).all():
        parts = pieces_of(lesion.labels)
    else:
        normal = np.cross((line[1] - line[0]) * scan.spacing_mm, np.eye(3)[axis]) * scan.spacing_mm
        side = (
            sum(
                (along - at) * part
                for along, at, part in zip(np.ogrid[lesion.box], line[0], normal, strict=True)
            )
            > 0
        )
        halves = (lesion.labels.relabelled(lesion.cropped & each) for each in (side, ~side))
        parts = sorted((half for half in halves if half.count(1)), key=lambda half: -half.count(1))
    if len(parts) < 2:
        raise InputError("That leaves the lesion in one piece. Drag a line across it.")
    larger = reshaped(lesion, parts[0])
    return [
        larger,
        *(replace(new, standing=lesion.standing) for new in created(lesions, parts[1:], larger.origin)),
    ]


def with_changes(lesions: Lesions, changed: Sequence[Region]) -> dict[int, Region]:
    return {**lesions, **{lesion.number or 0: lesion for lesion in changed}}
