"""What a person may do to a stored result, besides editing its masks."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from liverflow.anatomy.structures import STRUCTURES, group_called
from liverflow.errors import InputError
from liverflow.pipeline.corrections import labels_in, layer_of
from liverflow.pipeline.stored import Stored
from liverflow.results.revisions import IgnoredFilesChange, MasksChange, Revision
from liverflow.segmentation.lesions import still_candidates
from liverflow.store.contents import Contents
from liverflow.store.identity import image_checksum
from liverflow.store.manifest import LabelMeanings
from liverflow.store.rules import NewMasks


def revisions_in(contents: Contents) -> tuple[Revision, ...]:
    """It needs no scan."""
    contents.require_result()
    return contents.history_of(None).revisions


def restored(stored: Stored, number: int, groups: Sequence[str] = (), *, by: str) -> Stored:
    """With the masks of an earlier revision: all of them, or those of some groups of structures."""
    revisions = stored.history.revisions
    if not 1 <= number <= len(revisions):
        raise InputError(f"{stored.folder.path}: has no revision {number}; it has {len(revisions)}")
    changes = [each.change for each in revisions[:number] if isinstance(each.change, MasksChange)]
    is_its_own = isinstance(revisions[number - 1].change, MasksChange)
    digest = None
    if changes:
        digest = changes[-1].brought if is_its_own else changes[-1].current
    if not (outlines := stored.outlines_at(digest)):
        raise InputError(f"{stored.folder.path}: revision {number} has no masks")
    if groups := list(map(group_called, groups)):
        now = stored.require_outlines()
        if unknown := set(groups).difference(outlines.groups, now.groups):
            raise InputError(f"{stored.folder.path}: has no {min(unknown)}, now or in revision {number}")
        chosen = {group: outlines.groups.get(group, []) for group in groups}
        outlines = stored.corrector.fitted_to_liver(stored.corrector.with_groups(chosen), groups)
    return stored.apply(NewMasks(outlines, "restored", restores=number), by=by)


def with_files_as_masks(stored: Stored, files: Sequence[Path], group: str, *, by: str) -> Stored:
    """With the user's files as that group's mask. Lesions are added to those that the result has."""
    group = group_called(group)
    known = [name for name in dict.fromkeys(row.group for row in STRUCTURES.values()) if name]
    if group not in known:
        raise InputError(f"unknown structure {group!r}: choose from {','.join(known)}")
    corrector = stored.corrector
    if group == "liver" and len(files) == 1:
        groups = corrector.read(files[0], group, LabelMeanings())
    else:
        layers = [labels_in(path, stored.scan) for path in files]
        now = stored.require_outlines().groups.get(group, [])
        if now and now[0].structure.role == "lesion":
            layers.append(layer_of(now, stored.scan))
        groups = corrector.drawn({group: np.maximum.reduce(layers)})
        if "lesion" in groups:
            from liverflow.pipeline.labels import lesions_in

            read = [lesion for path in files for lesion in lesions_in(path, stored.scan)]
            groups["lesion"] = still_candidates(groups["lesion"], now, read)
    return (
        stored.with_edits(groups, by=by, files=_checksums(files))
        if groups
        else with_files_ignored(stored, files, by=by)
    )


def with_lesions_decided(
    stored: Stored, confirm: Collection[int], dismiss: Collection[int], *, by: str
) -> Stored:
    """A dismissed lesion is brought back by restoring a revision, as others may have taken its place."""
    lesions = stored.corrector.now("lesion")
    shown = {lesion.number for lesion in lesions if lesion.standing != "dismissed"}
    if unknown := [number for number in (*confirm, *dismiss) if number not in shown]:
        raise InputError(f"{stored.folder.path}: has no lesion {unknown[0]!r}")
    if twice := set(confirm).intersection(dismiss):
        raise InputError(f"lesion {min(twice)} cannot be both confirmed and dismissed")
    decided = []
    for lesion in lesions:
        if lesion.number in confirm:
            lesion = replace(lesion, standing="confirmed")
        elif lesion.number in dismiss:
            lesion = replace(lesion, standing="dismissed")
        decided.append(lesion)
    if [lesion.standing for lesion in decided] == [lesion.standing for lesion in lesions]:
        return stored
    return stored.with_edits({"lesion": decided}, by=by)


def with_files_ignored(stored: Stored, files: Sequence[Path], *, by: str) -> Stored:
    return stored.apply(IgnoredFilesChange(_checksums(files)), by=by)


def _checksums(files: Sequence[Path]) -> tuple[str, ...]:
    checksums = []
    for path in files:
        if not (checksum := image_checksum(path)):
            raise InputError(f"{path}: no such file")
        checksums.append(checksum)
    return tuple(checksums)
