"""A person's masks, laid on those that a result already has. What they did not touch stays as it was."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from liverflow.anatomy.structures import STRUCTURES
from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Volume
from liverflow.pipeline.completion import with_derived
from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.supplied import checked_liver, with_coverage_judged
from liverflow.readers.exam import names_several
from liverflow.results.outlines import Outlines, grouped
from liverflow.segmentation.lesions import (
    SuppliedLesion,
    read_back,
    redrawn,
    supplied_lesions,
    with_earlier_identities,
)
from liverflow.segmentation.marks import UNCORRECTED
from liverflow.segmentation.regions import LabelMap, Origin, Region, by_group, paint
from liverflow.store.manifest import LabelMeanings

Groups = dict[str, list[Region]]  # a group with no regions is one that the person has emptied
_ADJUSTED = "estimated from shape, and then adjusted by a person"


def layer_of(regions: Sequence[Region], scan: Volume) -> Array:
    """The labels of one group, as its NIfTI file has them."""
    shown = [region for region in regions if region.standing != "dismissed"]
    return paint(next(iter(by_group(shown).values()), []), scan.shape)


@dataclass(frozen=True)
class Corrector:
    scan: Volume
    current: Outlines | None
    automatic: Outlines | None  # the latest that a model has found
    options: Options
    network: Callable[[], Segmenter]  # for the checks; loaded when it is first needed

    def edited(self, groups: Mapping[str, Sequence[Region]]) -> Outlines:
        """The outlines with these groups, which are not yet checked, in place of their own."""
        if not groups.get("liver", self.current):
            raise InputError("The liver's mask is empty. Reject the result, or undo.")
        outlines = self.with_groups(
            {group: self._assessed(group, regions) for group, regions in groups.items()}
        )
        if "liver" not in groups or outlines.liver.origin.kind == "model":
            return outlines
        liver = checked_liver(self.scan, outlines.regions, lambda: self.network().network.outline(self.scan))
        return outlines.with_groups({"liver": [_with_labels(liver, outlines)]})

    def with_groups(self, groups: Groups) -> Outlines:
        """The outlines with these groups as they are. The others follow a new liver."""
        outlines = (self.current or Outlines(tuple(groups["liver"]))).with_groups(groups)
        emptied = {group for group, regions in groups.items() if not regions}
        outlines = replace(outlines, erased=outlines.erased.difference(groups).union(emptied))
        if "liver" not in groups:
            return outlines
        automatic = self.automatic if self.automatic and outlines.liver is self.automatic.liver else None
        outlines = replace(outlines, unsure_mm2=automatic.unsure_mm2 if automatic else None)
        return self.fitted_to_liver(outlines, [group for group in outlines.groups if group not in groups])

    def estimated(self, outlines: Outlines, groups: Sequence[str]) -> Outlines:
        own = [
            group for group in groups if any(region.is_persons for region in outlines.groups.get(group, ()))
        ]
        outlines = replace(
            outlines.with_groups(dict.fromkeys(own, ())), erased=outlines.erased.difference(groups)
        )
        return with_derived(outlines, self.scan, groups)

    def _assessed(self, group: str, regions: Sequence[Region]) -> list[Region]:
        """If the model's own voxels have returned, so have its origin, doubts and interval."""
        automatic = self.automatic.groups.get(group, []) if self.automatic else []
        if regions and _voxels(regions) == _voxels(automatic):
            return automatic
        return [with_coverage_judged(self.scan, region) for region in regions]

    def supplied(self, new: Outlines, *, is_held: bool, is_own_file: bool = False) -> Outlines:
        """A whole new mask. What a person drew by itself stays, unless the mask gives that structure too.

        `is_own_file` says that the mask is the result's own export. If that holds only the liver, it says
        nothing against the structures that came with an earlier mask, so these stay as well.
        """
        if self.current is None:
            return new
        given = {group for group, regions in new.groups.items() if regions[0].origin.is_from_mask}
        keeps_all = is_own_file and given == {"liver"} and not (self.options.labels or self.options.roles)

        def stays(group: str, regions: Sequence[Region]) -> bool:
            came_with_liver = all(region.origin.kind == "supplied" for region in regions)
            return keeps_all or (not came_with_liver and (is_held or group in self.options.structures))

        others = {group: regions for group, regions in self.current.groups.items() if group not in given}
        staying = {group: regions for group, regions in others.items() if stays(group, regions)}
        erased = self.current.erased.difference(given)
        outlines = new.with_groups(
            {group: [self._still_doubted(r) for r in new.groups[group]] for group in given}
        )
        if "lesion" in given:
            outlines = outlines.with_groups(
                {"lesion": with_earlier_identities(self.now("lesion"), new.groups["lesion"])}
            )
        elif "lesion" in staying or "lesion" not in self.current.groups:
            outlines = replace(outlines, lesions_checked=self.current.lesions_checked)
        outlines = replace(outlines.with_groups(staying | dict.fromkeys(erased, ())), erased=erased)
        if names_several(self.options.series):
            outlines = replace(outlines, series=self.current.series)
        if new.liver.checksum != self.current.liver.checksum:
            outlines = self.fitted_to_liver(outlines, list(staying))
        return (
            outlines.with_groups({"liver": [_with_labels(outlines.liver, outlines)]})
            if keeps_all
            else outlines
        )

    def _still_doubted(self, region: Region) -> Region:
        """A doubtful mask that an editor has saved again untouched is no better for that."""
        earlier = [
            each for outlines in (self.current, self.automatic) if outlines for each in outlines.regions
        ]
        doubted = [other for other in earlier if other.status == "doubtful" and other.origin.kind == "model"]
        is_same = any((other.name, other.checksum) == (region.name, region.checksum) for other in doubted)
        return region.doubted(UNCORRECTED) if is_same and region.status != "doubtful" else region

    def fitted_to_liver(self, outlines: Outlines, groups: Sequence[str]) -> Outlines:
        """With these groups made to fit the liver, which is not the one that they were made for."""
        fitted: Groups = {}
        for group in groups:
            regions = outlines.groups[group]
            first = regions[0]
            if not first.structure.is_inside_liver or first.structure.role == "lesion":
                continue  # a lesion is what was seen, wherever the liver's outline runs
            if first.origin.kind == "model" and first.origin.is_estimate:
                fitted[group] = []  # it is estimated anew
            elif any(region.structure.is_union for region in regions):
                filled = self._regions_in({"liver": outlines.liver.mask, group: layer_of(regions, self.scan)})
                fitted[group] = [replace(region, origin=first.origin) for region in filled.get(group, [])]
            else:
                clipped = (_clipped(region, outlines.liver) for region in regions)
                fitted[group] = [region for region in clipped if region.voxel_count]
        emptied = [group for group, regions in fitted.items() if not regions]
        return with_derived(outlines.with_groups(fitted), self.scan, emptied)

    def drawn(self, layers: Mapping[str, Array], *, from_estimate: bool = False) -> Groups:
        """The groups that these arrays of labels change. `from_estimate`: new segments began as one."""
        if "lesion" in layers:
            layers = {
                **layers,
                "lesion": _with_numbers(layers["lesion"], layer_of(self.now("lesion"), self.scan)),
            }
        changed = {
            group: labels
            for group, labels in layers.items()
            if not np.array_equal(labels, layer_of(self.now(group), self.scan))
        }
        if not changed:
            return {}
        liver = changed.get("liver", layer_of(self.now("liver"), self.scan)) != 0
        groups = Groups()
        if (lesions := changed.pop("lesion", None)) is not None:
            before = self.now("lesion")
            groups["lesion"] = redrawn(before, LabelMap(lesions, self.scan.affine), Origin("edited"))
            liver |= (lesions != 0) & (layer_of(before, self.scan) == 0)  # a lesion is liver
        if not liver.any():
            return {"liver": []}
        found = self._regions_in({**changed, "liver": liver})
        groups |= {group: found.get(group, []) for group in changed}
        if _voxels(found["liver"]) != _voxels(self.now("liver")):  # a new lesion may have added to it
            groups["liver"] = found["liver"]
        # Moving one boundary tells nothing of the others, nor even of the rest of that one.
        before = self.now("segments")
        if "segments" in groups and (before[0].origin.is_estimate if before else from_estimate):
            origin = Origin("edited", note=_ADJUSTED, is_estimate=True)
            groups["segments"] = [replace(region, origin=origin) for region in groups["segments"]]
        return groups

    def read(self, path: Path, group: str, reading: LabelMeanings) -> Groups:
        """The groups that a file changes. The liver's file may hold the other structures too."""
        from liverflow.pipeline.labels import supplied_regions

        if group != "liver":
            return self.drawn({group: labels_in(path, self.scan)})
        options = replace(self.options, labels=reading.labels, roles=reading.roles, reviewed_by=None)
        found = {
            name: _numbered(regions)
            for name, regions in grouped(supplied_regions(self.scan, path, options)).items()
        }
        liver = found["liver"][0]
        changed = {
            name: [
                region if name == "liver" or not region.structure.group else _as_edited(region)
                for region in regions
            ]
            for name, regions in found.items()
            if not self._is_untouched(regions, self.now(name), liver)
        }
        if "lesion" in changed:  # they keep their numbers, and those that were dismissed stay so
            changed["lesion"] = read_back(self.now("lesion"), changed["lesion"], Origin("edited"))
        return changed

    def _is_untouched(self, new: Sequence[Region], old: Sequence[Region], liver: Region) -> bool:
        """What lies in the liver was cut or stretched to fit as the file was read, which is no edit of it."""
        if not old or not new[0].structure.is_inside_liver or not self.current:
            return _voxels(new) == _voxels(old)
        shared = liver.mask & self.current.liver.mask
        pieces = [
            [(r.number or r.structure.labels[0], r) for r in each if not r.structure.is_union]
            for each in (new, old)
        ]
        new_labels, old_labels = (paint(each, self.scan.shape) for each in pieces)
        has_grown = new[0].structure.role == "lesion" and bool(((new_labels > 0) & (old_labels == 0)).any())
        return not has_grown and np.array_equal(new_labels[shared], old_labels[shared])

    def now(self, group: str) -> list[Region]:
        """As the exports show it: with a remnant and a graft, if an operation gives them."""
        groups = self.current.groups if self.current else {}
        if (
            group in ("remnant", "graft")
            and group not in groups
            and self.options.resect
            and "segments" in groups
        ):
            numbers = (
                number for number in range(1, 9) if (number in self.options.resect) == (group == "graft")
            )
            return [replace(groups["segments"][0], structure=STRUCTURES[group], values=tuple(numbers))]
        return _numbered(groups.get(group, []))

    def _regions_in(self, layers: Mapping[str, Array]) -> Groups:
        from liverflow.pipeline.labels import supplied_regions

        return grouped(supplied_regions(self.scan, layers, Options()))


def labels_in(path: Path, scan: Volume) -> Array:
    from liverflow.readers.masks import read_mask

    parts = read_mask(path, scan)
    labels = np.zeros_like(scan.array, np.min_scalar_type(max((part.label for part in parts), default=0)))
    for part in parts:
        labels[part.voxels.box][part.voxels.cropped] = part.label
    return labels


def _numbered(regions: list[Region]) -> list[Region]:
    """Lesions that came as one mask, each with a number."""
    if [region.name for region in regions] != ["lesion"]:
        return regions
    return supplied_lesions([SuppliedLesion(regions[0].labels, None, regions[0].origin)])


def _with_numbers(drawn: Array, before: Array) -> Array:
    """Where all lesions were drawn in one colour, each piece takes the number of the lesion that it was."""
    if drawn.max() != 1 or before.max() <= 1:
        return drawn.view(np.uint8) if drawn.dtype == bool else drawn
    from scipy import ndimage

    pieces, _ = ndimage.label(drawn, np.ones((3, 3, 3)))
    numbers = before * (drawn != 0)
    for piece, box in enumerate(ndimage.find_objects(pieces), start=1):
        own = pieces[box] == piece
        numbers[box][own & (numbers[box] == 0)] = numbers[box][own].max() or 1
    return np.asarray(numbers)


def _voxels(regions: Sequence[Region]) -> dict[str, tuple[str, str]]:
    return {r.name: (r.checksum, r.standing) for r in regions if r.voxel_count and not r.structure.is_union}


def _as_edited(region: Region) -> Region:
    """So that it counts as drawn by itself, and outlasts the next mask of the liver."""
    return replace(region, origin=replace(region.origin, kind="edited"))


def _clipped(region: Region, liver: Region) -> Region:
    labels = region.labels.relabelled(region.cropped & liver.within(region.box))
    return replace(region, labels=labels, values=(1,))


def _with_labels(liver: Region, outlines: Outlines) -> Region:
    """The user's own labels, as they are now, are the parts that the liver is said to be made of."""
    if not any(region.structure.name not in STRUCTURES for region in outlines.regions):
        return liver
    parts = [r for r in outlines.regions if r.structure.is_inside_liver and len(r.origin.labels) == 1]
    labels = tuple(replace(part.origin.labels[0], voxel_count=part.voxel_count) for part in parts)
    return replace(liver, origin=replace(liver.origin, labels=labels))
