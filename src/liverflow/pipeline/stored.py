"""A result that is already in a folder: finding its scan, correcting its masks, and giving a verdict."""

from __future__ import annotations

import getpass
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from liverflow.errors import ChangedError, InputError, ScanMovedError
from liverflow.findings import Finding
from liverflow.modelfile import Provenance
from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.supplied import run_supplied
from liverflow.pipeline.verdicts import changes_status, completed_again, with_standing_verdict, with_verdict
from liverflow.readers import Stack, Study, is_image_file, list_stacks
from liverflow.regions import LabelMap, Origin, Region, SuppliedLabel, by_group, paint
from liverflow.result import Result, Review
from liverflow.store.choices import recalled_options
from liverflow.store.folder import SPARE, Contents, Draft, ResultFolder
from liverflow.store.identity import follow
from liverflow.store.saving import draft_of, publish
from liverflow.structures import STRUCTURES, finder_of
from liverflow.volume import Array, Volume

VERDICTS = ("accepted", "rejected", "skipped")


def find_scan(folder: ResultFolder, at: Path | None = None) -> Volume:
    """The scan of the folder's result, known by its content. `at` is that scan, or a folder that holds it."""
    contents = _result_in(folder)
    tried = set()
    for path in _places(folder, contents, at):
        if path not in tried and path.exists():
            tried.add(path)
            with suppress(InputError):
                # A batch calls a study by its first file, if its folder holds others too.
                loose = path.is_file() and not is_image_file(path) and path.suffix.lower() != ".zip"
                if scan := stack_of(contents, list_stacks(path.parent if loose else path)):
                    return replace(
                        scan,
                        source=replace(scan.source, name=contents.record["input"] if folder.home else None),
                    )
    if contents.record["synthetic"]:
        from liverflow.phantom import synthetic_abdomen

        if contents.is_of(scan := synthetic_abdomen()[0]):
            return scan
    raise ScanMovedError(
        f"{folder.path}: its scan has moved or changed" + (f", and is not in {at}" if at else "")
    )


def _places(folder: ResultFolder, contents: Contents, at: Path | None) -> Iterator[Path]:
    from liverflow.store.collection import Collection

    name = Path(contents.record["input"] or "")
    if at and folder.home:
        yield from Collection(folder.home).scan_paths(folder, at)
    if at and name.parts:
        yield at / name.name
    if at and not (folder.home and at.is_dir() and name.name != at.name):  # a whole ROOT is too much to read
        yield at
    yield from follow(contents.record.get("trails", {}).get("scan", ()), folder.path)
    if folder.home:
        yield from Collection(folder.home).scan_paths(folder, None)
    elif name.parts:  # as the first release wrote it, or lying beside its result
        yield from (place / name for place in (Path(), *folder.path.absolute().parents))


def stack_of(contents: Contents, stacks: Sequence[Stack]) -> Volume | None:
    """The stack that the folder's result was made from, if it is among these."""
    if not contents.record:
        return None
    stored = contents.record["stack"]
    alike = [
        stack for stack in stacks if sorted(stack.shape) == sorted(stored["shape"]) and not stack.refusal
    ]
    if same_series := [stack for stack in alike if stack.source.series_uid == stored["series_uid"]]:
        alike = same_series
    alike.sort(key=lambda stack: stack.source.stack_id != stored["id"])
    return next(filter(contents.is_of, (stack.load() for stack in alike)), None)


def recall(contents: Contents, scan: Volume) -> tuple[Options, tuple[Finding, ...]]:
    """The options that the folder's result was made with, and a finding if an image among them is lost."""
    options, lost = recalled_options(contents.record, contents.path, scan.source.path)
    message = f"Not measured again, as the file has moved or changed: {', '.join(lost)}."
    return Options(**options), (Finding("image_moved", message),) if lost else ()


def read_masks(folder: ResultFolder, scan: Volume) -> dict[str, Array]:
    """By group, the labels on the scan's grid, as the folder's files are now. The liver may be empty."""
    contents = _result_in(folder)
    return _masks(contents, scan, recall(contents, scan)[0])


def _masks(contents: Contents, scan: Volume, options: Options) -> dict[str, Array]:
    from liverflow.pipeline.labels import supplied_regions
    from liverflow.readers.masks import read_mask

    files = contents.masks
    masks = {"liver": np.zeros(scan.shape, np.uint8)}
    if (liver := files.pop("liver", contents.path / SPARE)).exists():
        masks = _groups(supplied_regions(scan, liver, _reading(contents, options)), scan)
    elif contents.record.get("status") != "no_liver":
        raise InputError(f"{contents.path}: holds no mask; make the result again with the format nifti")
    for group, path in files.items():
        masks[group] = np.zeros(scan.shape, np.uint8)
        for part in read_mask(path, scan):
            masks[group][part.voxels.box][part.voxels.cropped] = min(part.label, 255)
    return masks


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


def save_correction(
    folder: ResultFolder,
    scan: Volume,
    masks: Mapping[str, Array],
    *,
    expected: str,
    reviewer: str | None = None,
    segmenter: Segmenter | None = None,
) -> Result:
    """Make every output anew, with `masks` in place of those groups. An empty one removes its group.

    `expected` is the folder's `mask_checksum` when the edit began. A `reviewer` accepts the outline.
    """
    contents = _unchanged(folder, scan, expected)
    options, lost = recall(contents, scan)
    result = remade(contents, scan, options, edits=masks, segmenter=segmenter).with_findings(*lost)
    if reviewer:
        result = with_verdict(result, _review("accepted", reviewer, None, result.liver), options)
    else:
        result = with_standing_verdict(result, contents, options)
    _commit(folder, redraft(result, folder, contents, options))
    return result


def give_verdict(
    folder: ResultFolder,
    verdict: str | None,
    *,
    reviewer: str | None = None,
    note: str | None = None,
    expected: str,
    scan: Volume | None = None,
) -> None:
    """Record one of `VERDICTS`, or withdraw the last. The outputs are made anew if the status changes."""
    if verdict not in (None, *VERDICTS):
        raise InputError(f"unknown verdict {verdict!r}: choose from {', '.join(VERDICTS)}")
    scan = scan or find_scan(folder)
    contents = _unchanged(folder, scan, expected)
    options, lost = recall(contents, scan)
    record = contents.record
    if contents.edited or "unreviewed" in record or changes_status(verdict, record["status"]):
        result = remade(contents, scan, options).with_findings(*lost)
        result = with_verdict(result, _review(verdict, reviewer, note, result.liver), options)
        _commit(folder, redraft(result, folder, contents, options))
    else:
        liver = _restored("liver", _masks(contents, scan, options)["liver"], record, scan)
        review = _review(verdict, reviewer, note, liver)
        folder.amend(contents.state, review=review and asdict(review))
        publish(folder)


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

    masks = _masks(contents, scan, options)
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
    regions = {"liver": _restored("liver", masks["liver"], {**record, **record.get("unreviewed", {})}, scan)}
    for name, described in record.get("structures", {}).items():
        if described["role"] == "organ" and name not in changed and name in masks:
            regions[name] = _restored(name, masks[name], described, scan)
    for region in drawn:
        regions.setdefault(region.name, region)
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
    from_it = group not in contents.users_groups or liver in contents.record.get("measured_files", ())
    return contents.is_ours(name) and from_it


def _restored(name: str, mask: Array, described: Mapping[str, Any], scan: Volume) -> Region:
    made = described.get("origin") or {"kind": "supplied" if described["mask_supplied"] else "model"}
    model = made.get("model", described.get("model"))
    labels = tuple(SuppliedLabel(**label) for label in made.get("labels", ()))
    interval, volume = described.get("volume_interval_ml"), described["volume_ml"]
    factors = described.get("factors") or (interval and [end / volume for end in interval])
    return Region(
        STRUCTURES[name],
        LabelMap(mask != 0, scan.affine),
        described["status"],
        Origin(made["kind"], model and Provenance(**model), labels=labels, note=made.get("note")),
        findings=tuple(
            Finding(each["code"], each["message"], (at := each.get("position_mm")) and tuple(at))
            for each in described["findings"]
        ),
        volume_factors=(factors[0], factors[1]) if factors else None,
    )


def redraft(result: Result, folder: ResultFolder, contents: Contents, options: Options) -> Draft:
    """For a result that has taken the folder's masks into account. A user's file that agrees stays."""
    kept = {}
    if users := {group: path for group, path in contents.masks.items() if not contents.is_ours(path.name)}:
        with suppress(InputError):
            stored, now = _masks(contents, result.scan, options), _groups(result.found, result.scan)
            kept = {path.name: path for g, path in users.items() if np.array_equal(stored[g], now.get(g, ()))}
    corrected = any(region.origin.kind != "model" for region in result.found)
    formats = (*options.formats, *["nifti"] * corrected)
    result = replace(result, options=_reading(contents, options))
    draft = draft_of(result, folder, contents, formats=formats, identify=options.identify, kept=kept)
    if "shipped_model" in contents.record:
        draft = replace(draft, record={**draft.record, "shipped_model": contents.record["shipped_model"]})
    return replace(draft, basis=contents.state)


def _commit(folder: ResultFolder, draft: Draft) -> None:
    folder.commit(draft, despite_unsaved=True)
    publish(folder)


def _review(verdict: str | None, reviewer: str | None, note: str | None, liver: Region) -> Review | None:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return (
        Review(verdict, reviewer or getpass.getuser(), now, liver.checksum, note or None) if verdict else None
    )


def _result_in(folder: ResultFolder) -> Contents:
    if not (contents := folder.look()).record:
        raise InputError(contents.fault or f"{folder.path}: holds no result")
    return contents


def _unchanged(folder: ResultFolder, scan: Volume, expected: str) -> Contents:
    contents = _result_in(folder)
    if contents.mask_checksum != expected or not contents.is_of(scan):
        raise ChangedError(f"{folder.path}: its mask has changed meanwhile")
    return contents
