"""Runs from files to files. What cannot be written is refused before any work is done."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from liverflow.errors import ChangedError, InputError, OutputError
from liverflow.imaging.volume import Volume
from liverflow.pipeline.choices import Choices, with_earlier_options
from liverflow.pipeline.locating import is_second_choice, stack_of
from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.series import SeriesOnOffer, offer_of
from liverflow.pipeline.stored import SegmenterLoader, Stored, commit, load, started_anew
from liverflow.pipeline.supplied import run_supplied
from liverflow.readers import list_stacks, read
from liverflow.readers.exam import names_several
from liverflow.readers.stack import Progress
from liverflow.results.exam import SERIES_FOLDER
from liverflow.results.result import Result
from liverflow.store.contents import Contents
from liverflow.store.copies import Copy, counting_for, deeds_in
from liverflow.store.folder import ResultFolder
from liverflow.store.history import History
from liverflow.store.identity import image_checksum
from liverflow.store.manifest import LabelMeanings
from liverflow.store.names import mask_name
from liverflow.system.files import writing
from liverflow.system.user import login_name
from liverflow.writers.formats import FILE_NAMES, check_scan, planned_files


def scan_for(
    scan: object,
    mask: object,
    series: str | None,
    directory: Path | None = None,
    progress: Progress | None = None,
) -> Volume:
    """Of a study: the series that is named, or that the folder's result is of, or that the mask lies on."""
    from liverflow.readers.masks.locating import scan_for_mask

    if names_several(series):
        raise InputError("a mask is measured on one series: name that one, or leave the series out")
    if isinstance(scan, Volume):
        return read(scan, series=series)
    stacks = list_stacks(scan, progress=progress)
    is_open = directory and series is None and len(stacks) > 1
    own = stack_of(ResultFolder(directory).look(), stacks) if directory and is_open else None
    return own or scan_for_mask(mask, stacks, series)


def segment_to_folder(segmenter: Segmenter, scan: object, directory: Path, options: Options) -> Result:
    """Returns the result that counts there afterwards: a person's, if they have corrected or judged it."""
    offer = scan if isinstance(scan, SeriesOnOffer) else offer_of(scan, options.series)
    own = None  # the series that the folder's result is of, where another may take its place
    if offer.may_replace and offer.others:
        with writing(directory):
            contents = ResultFolder(directory).look()
        own = offer.scan if contents.is_of(offer.scan) else None
        if not own and (contents.deeds or is_second_choice(contents)):
            own = stack_of(contents, offer.others)
        if own and contents.deeds:
            offer = SeriesOnOffer(own, offer.stacks)
    check_writable(own or offer.scan, directory, options)
    return save(segmenter.run(offer, options), directory, options, network=lambda: segmenter, replaced=own)[0]


def measure_to_folder(
    scan: object, mask: Path, directory: Path, options: Options, *, threads: int | None = None
) -> Result:
    """`measure`, from files to files. The mask's own file is never written to."""
    volume = scan_for(scan, mask, options.series, directory)
    contents = check_writable(volume, directory, options, mask)
    earlier = contents.history.options or (contents.record and contents.record.options)
    if contents.is_listed and earlier:  # or its row would lose what the others have
        options = with_earlier_options(
            options, Choices.recalled(earlier, contents, volume.source.path).options
        )
    return save(run_supplied(volume, mask, options, threads=threads), directory, options)[0]


def save(
    result: Result,
    directory: Path,
    options: Options,
    *,
    network: SegmenterLoader | None = None,
    replaced: Volume | None = None,
) -> tuple[Result, list[Path]]:
    """Add a result that was just made with `options` to the folder's history.

    `replaced` is another series of its study, whose result may go unless a person has worked on it.
    """
    mask = result.liver.origin.path
    files = tuple(filter(None, [image_checksum(mask)])) if mask else ()

    def change(stored: Stored) -> Stored:
        earlier = stored.history.options
        identify = options.identify or bool(stored.folder.home and earlier and earlier.identify)
        stored = stored.with_options(replace(options, identify=identify))
        if not result.liver.origin.is_from_mask:
            return stored.with_result(result)
        return stored.with_result(result, by=options.reviewed_by or login_name(), files=files)

    return _commit_in_turn(
        result.scan, directory, options, change, mask=mask, network=network, replaced=replaced
    )


def save_copy(scan: Volume, history: History, directory: Path, options: Options) -> list[Path]:
    """Write a loaded result with its whole history, unless the folder's own history extends that."""

    def change(stored: Stored) -> Stored:
        own, loaded = (
            Copy(directory, deeds_in(stored.history)),
            Copy(Path("the loaded result"), deeds_in(history)),
        )
        if not stored.history.revisions or counting_for(own, [loaded]) == loaded.path:
            stored = replace(stored, history=history)
        return stored.with_options(options)

    return _commit_in_turn(scan, directory, options, change)[1]


def _commit_in_turn(
    scan: Volume,
    directory: Path,
    options: Options,
    change: Callable[[Stored], Stored],
    *,
    mask: Path | None = None,
    network: SegmenterLoader | None = None,
    replaced: Volume | None = None,
) -> tuple[Result, list[Path]]:
    """Load, change and commit; and again if another run has come between. `mask` is the user's own file."""
    folder = ResultFolder(directory)
    while True:
        contents = check_writable(scan, directory, options, mask, replaced)
        if contents.has_result and not contents.is_of(scan):
            stored = started_anew(folder, contents, scan, network or Segmenter)
        else:
            given = dict.fromkeys(
                _names_of(mask, contents), LabelMeanings(options.labels, dict(options.roles or {}))
            )
            stored = load(folder, scan, contents=contents, network=network, given=given)
        try:
            return commit(change(stored))
        except ChangedError:
            continue


def check_writable(
    scan: Volume, directory: Path, options: Options, mask: Path | None = None, replaced: Volume | None = None
) -> Contents:
    """Refuse a folder that cannot take a result of this scan without loss. Creates nothing."""
    check_scan(scan, options.formats)
    with writing(directory):
        there = next(p for p in (directory, *directory.absolute().parents) if p.is_symlink() or p.exists())
        if not there.is_dir():
            raise OutputError(f"{directory}: cannot be written: {there} is not a folder")
        if not os.access(there, os.W_OK | os.X_OK):
            raise OutputError(f"{directory}: cannot be written: no permission to write in {there}")
        contents = ResultFolder(directory).look()
        may_go = _is_old_demo(contents, scan) or (
            replaced and not contents.deeds and contents.is_of(replaced)
        )
        if contents.has_result and not contents.is_of(scan) and not may_go:
            series = contents.record and contents.record.stack.id
            raise OutputError(
                f"{directory}: holds the result of another scan{f' (series {series})' if series else ''}, "
                "which is not overwritten; choose another output folder"
            )
        of_other_series = [name for name in contents.names if name.startswith(f"{SERIES_FOLDER}/")]
        contents.check([*_planned(scan, options), *of_other_series], given=_names_of(mask, contents))
    return contents


def _is_old_demo(contents: Contents, scan: Volume) -> bool:
    """The synthetic scan differs between releases."""
    return (
        scan.source.synthetic and bool(contents.record and contents.record.synthetic) and not contents.deeds
    )


def _planned(scan: Volume, options: Options) -> list[str]:
    names = planned_files(options.formats, options.structures)
    if options.fat_fraction:
        names.append(FILE_NAMES["fat_fraction"])
    return [mask_name(scan) if name == FILE_NAMES["nifti"] else name for name in names]


def _names_of(mask: Path | None, contents: Contents) -> list[str]:
    """The outputs' names under which the supplied mask itself lies in the folder."""
    if not mask or not mask.exists():
        return []
    return [
        name for name in contents.names if (path := contents.path / name).exists() and mask.samefile(path)
    ]
