"""A result that is already in a folder: finding its scan, correcting its masks, and giving a verdict."""

from __future__ import annotations

import getpass
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import to_builtins

from liverflow.errors import ChangedError, InputError, ScanMovedError
from liverflow.imaging.volume import Array, Volume
from liverflow.pipeline.remaking import masks_in, masks_with_liver, recall, redraft, remade, restored
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.verdicts import changes_status, with_standing_verdict, with_verdict
from liverflow.readers import Stack, is_image_file, list_stacks
from liverflow.results.record import Review
from liverflow.results.result import Result, review_given
from liverflow.segmentation.regions import Region
from liverflow.store.contents import Contents
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.identity import follow
from liverflow.store.saving import publish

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
        from liverflow.imaging.phantom import synthetic_abdomen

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


def read_masks(folder: ResultFolder, scan: Volume) -> dict[str, Array]:
    """By group, the labels on the scan's grid, as the folder's files are now. The liver may be empty."""
    contents = _result_in(folder)
    return masks_in(contents, scan, recall(contents, scan)[0])


def save_correction(
    folder: ResultFolder,
    scan: Volume,
    masks: Mapping[str, Array],
    *,
    expected: str,
    structures: Sequence[str] = (),
    reviewer: str | None = None,
    note: str | None = None,
    segmenter: Segmenter | None = None,
) -> Result:
    """Make every output anew, with `masks` in place of those groups. An empty one removes its group.

    `expected` is the folder's `mask_checksum` when the edit began. A `reviewer` accepts the outline.
    `structures` are made besides those that the folder has.
    """
    contents = _unchanged(folder, scan, expected)
    options, lost = recall(contents, scan)
    options = replace(options, structures=(*options.structures, *structures))
    result = remade(contents, scan, options, edits=masks, segmenter=segmenter).with_findings(*lost)
    if reviewer:
        result = with_verdict(result, _review("accepted", reviewer, note, result.liver), options)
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
        liver = restored("liver", masks_with_liver(contents, scan, options)["liver"], record, scan)
        review = _review(verdict, reviewer, note, liver)
        folder.amend(contents.state, review=review and to_builtins(review))
        publish(folder)


def _commit(folder: ResultFolder, draft: Draft) -> None:
    folder.commit(draft, despite_unsaved=True)
    publish(folder)


def _review(verdict: str | None, reviewer: str | None, note: str | None, liver: Region) -> Review | None:
    return review_given(verdict, reviewer or getpass.getuser(), liver, note or None) if verdict else None


def _result_in(folder: ResultFolder) -> Contents:
    if not (contents := folder.look()).record:
        raise InputError(contents.fault or f"{folder.path}: holds no result")
    return contents


def _unchanged(folder: ResultFolder, scan: Volume, expected: str) -> Contents:
    contents = _result_in(folder)
    if contents.mask_checksum != expected or not contents.is_of(scan):
        raise ChangedError(f"{folder.path}: its mask has changed meanwhile")
    return contents
