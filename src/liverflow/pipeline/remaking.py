"""Making a result again from the masks and options in its folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from liverflow.anatomy.structures import STRUCTURES, finder_of, members
from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Volume
from liverflow.modelfile import Provenance
from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.supplied import covered, run_supplied
from liverflow.pipeline.verdicts import completed_again, findings_in
from liverflow.readers import Study
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import LabelMap, Origin, Region, SuppliedLabel, by_group, paint
from liverflow.store.choices import recalled_options
from liverflow.store.contents import Contents, mask_names
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.saving import draft_of
from liverflow.writers.formats import FILE_NAMES


def recall(contents: Contents, scan: Volume) -> tuple[Options, tuple[Finding, ...]]:
    """The options that the folder's result was made with, and a finding if an image among them is lost."""
    options, lost = recalled_options(contents.record, contents.path, scan.source.path)
    message = f"Not measured again, as the file has moved or changed: {', '.join(lost)}."
    known = {option.name for option in fields(Options)}  # a later release may have more
    options = {name: value for name, value in options.items() if name in known}
    return Options(**options), (Finding("image_moved", message),) if lost else ()


def masks_with_liver(contents: Contents, scan: Volume, options: Options) -> dict[str, Array]:
    """The groups that the liver's own file holds."""
    from liverflow.pipeline.labels import supplied_regions

    if (liver := contents.masks.get("liver", contents.path / mask_names(scan).spare)).exists():
        return _groups(supplied_regions(scan, liver, _reading(contents, options)), scan)
    if contents.record.get("status") != "no_liver":
        raise InputError(f"{contents.path}: holds no mask; make the result again with the format nifti")
    return {"liver": np.zeros(scan.shape, np.uint8)}


def masks_in(contents: Contents, scan: Volume, options: Options) -> dict[str, Array]:
    masks, files = masks_with_liver(contents, scan, options), contents.masks
    is_edited = "liver" in files and files.pop("liver").name in contents.edited
    for group, path in files.items():
        if group in masks and is_edited and path.name not in contents.edited:
            continue  # the edited file holds this group too
        masks[group] = _labels_in(path, scan)
    return masks


def drawn_masks(contents: Contents, scan: Volume) -> dict[str, Array]:
    """The groups besides the liver that the user drew or edited by themselves, and not in a liver's file."""
    regions = contents.record.get("structures", {})
    edited = {name for name, region in regions.items() if region["origin"]["kind"] == "edited"}
    groups = {group for group in contents.users_groups if members(group)[0].name in edited}
    return {
        group: _labels_in(path, scan)
        for group, path in contents.masks.items()
        if group != "liver" and (group in groups or not contents.is_ours(path.name))
    }


def _labels_in(path: Path, scan: Volume) -> Array:
    from liverflow.readers.masks import read_mask

    labels = np.zeros_like(scan.array, np.uint8)
    for part in read_mask(path, scan):
        np.copyto(labels[part.voxels.box], min(part.label, 255), where=part.voxels.cropped)
    return labels


def _groups(regions: Sequence[Region], scan: Volume) -> dict[str, Array]:
    """As the NIfTI files have them."""
    return {group: paint(parts, scan.shape) for group, parts in by_group(regions).items()}


def _reading(contents: Contents, options: Options) -> Options:
    """Labels and roles are those of the user's own file, not of one that liverflow wrote from it."""
    name = contents.masks["liver"].name if "liver" in contents.masks else None
    return (
        options
        if name in contents.record.get("measured_files", ())
        else replace(options, labels=None, roles=None)
    )


def remade(
    contents: Contents,
    scan: Volume,
    options: Options,
    *,
    edits: Mapping[str, Array] | None = None,
    study: Path | Study | None = None,
    segmenter: Segmenter | None = None,
) -> Result:
    """The result of the folder's masks as they are now, with `edits` on top, and before any verdict."""
    from liverflow.pipeline.labels import supplied_regions

    files, record = contents.masks, contents.record
    changed = {contents.group_of(name) for name in contents.edited}
    if len(twice := [name for name in contents.edited if contents.group_of(name) == "liver"]) > 1:
        raise InputError(f"{contents.path.name}: {' and '.join(twice)} are both edited; move one away")
    own = "liver" in files and not contents.is_ours(files["liver"].name)
    if own and not edits and all(group == "liver" or _came_with_liver(contents, group) for group in files):
        return run_supplied(
            scan, files["liver"], _reading(contents, options), study=study, segmenter=segmenter
        )

    masks = masks_in(contents, scan, options)
    for group, array in (edits or {}).items():
        if group not in masks or not np.array_equal(array, masks[group]):
            changed.add(group)
            masks[group] = array
    users = {group: masks[group] for group in ("liver", *changed, *contents.users_groups) if group in masks}
    plain = replace(options, labels=None, roles=None)
    drawn = supplied_regions(scan, users, plain) if masks["liver"].any() or "liver" in changed else []
    if "liver" in changed or (drawn and drawn[0].voxel_count != np.count_nonzero(masks["liver"])):
        return run_supplied(scan, users, plain, study=study, segmenter=segmenter)

    # The liver is as it was, and keeps its origin and its status.
    regions = {"liver": restored("liver", masks["liver"], {**record, **record.get("unreviewed", {})}, scan)}
    for name, described in record.get("structures", {}).items():
        if described["role"] == "organ" and name not in changed and name in masks:
            regions[name] = restored(name, masks[name], described, scan)
    for region in drawn:
        regions.setdefault(region.name, covered(scan, region))
    result = Result(
        scan, regions, find_probability=lambda: (segmenter or Segmenter()).outline(scan).probability()
    )
    if lacking := [name for name in options.structures if not finder_of(name) and name not in regions]:
        found = (segmenter or Segmenter()).outline(scan, lacking).regions
        result = result.with_regions(*(found[name] for name in lacking if name in found))
    return completed_again(result, options, study)


def _came_with_liver(contents: Contents, group: str) -> bool:
    """Whether measuring the liver's own file again gives this group back."""
    name, liver = contents.masks[group].name, contents.masks["liver"].name
    holds_all = liver in (
        *contents.record.get("measured_files", ()),
        FILE_NAMES["seg"],
        FILE_NAMES["segnrrd"],
    )
    return contents.is_ours(name) and (holds_all or group not in contents.users_groups)


def restored(name: str, mask: Array, described: Mapping[str, Any], scan: Volume) -> Region:
    made = described.get("origin") or {"kind": "supplied" if described["mask_supplied"] else "model"}
    model = made.get("model", described.get("model"))
    labels = tuple(SuppliedLabel(**label) for label in made.get("labels", ()))
    interval, volume = described.get("volume_interval_ml"), described["volume_ml"]
    factors = described.get("factors") or (interval and volume and [end / volume for end in interval])
    return Region(
        STRUCTURES[name],
        LabelMap(mask != 0, scan.affine),
        described["status"],
        Origin(
            made["kind"],
            model and Provenance(**model),
            labels=labels,
            note=made.get("note"),
            is_estimate=bool(made.get("note")),
        ),
        findings=findings_in(described),
        volume_factors=(factors[0], factors[1]) if factors else None,
    )


def agreeing_files(result: Result, contents: Contents, stored: Mapping[str, Array]) -> dict[str, Path]:
    """The user's own files among the `stored` groups that hold just what the result has."""
    own = {g: path for g, path in contents.masks.items() if g in stored and not contents.is_ours(path.name)}
    now = _groups(result.found, result.scan) if own else {}
    return {path.name: path for g, path in own.items() if np.array_equal(stored[g], now.get(g, ()))}


def redraft(result: Result, folder: ResultFolder, contents: Contents, options: Options) -> Draft:
    """For a result that has taken the folder's masks into account. A user's file that agrees stays."""
    kept = {}
    if not all(contents.is_ours(path.name) for path in contents.masks.values()):
        with suppress(InputError):
            kept = agreeing_files(result, contents, masks_in(contents, result.scan, options))
    corrected = any(region.origin.kind != "model" for region in result.found)
    formats = (*options.formats, *["nifti"] * corrected)
    result = replace(result, options=_reading(contents, options))
    draft = draft_of(result, folder, contents, formats=formats, identify=options.identify, kept=kept)
    if "shipped_model" in contents.record:
        draft = replace(draft, record={**draft.record, "shipped_model": contents.record["shipped_model"]})
    return replace(draft, basis=contents.state)
