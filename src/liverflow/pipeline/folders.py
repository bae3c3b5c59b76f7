"""Runs from files to files. What cannot be written is refused before any work is done."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from liverflow.imaging.volume import Array, Volume
from liverflow.pipeline.options import Options
from liverflow.pipeline.remaking import agreeing_files, drawn_masks, recall
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.stored import stack_of
from liverflow.pipeline.supplied import run_supplied
from liverflow.pipeline.verdicts import with_standing_verdict
from liverflow.readers import Stack, choose, list_stacks, read
from liverflow.readers.stack import Progress
from liverflow.results.result import Result
from liverflow.store.contents import Contents
from liverflow.store.folder import ResultFolder
from liverflow.store.saving import check_writable, save


def scan_for(directory: Path, scan: object, series: str | None, progress: Progress | None = None) -> Volume:
    """Of a study, the stack that the folder's result was made from, unless `series` names one."""
    return choose_for(ResultFolder(directory).look(), list_stacks(scan, progress=progress), series)


def choose_for(contents: Contents, stacks: Sequence[Stack], series: str | None) -> Volume:
    own = stack_of(contents, stacks) if series is None and len(stacks) > 1 else None
    return own or choose(stacks, series).load()


def segment_to_folder(segmenter: Segmenter, scan: object, directory: Path, options: Options) -> Result:
    volume = read(scan, series=options.series)
    check_writable(
        volume,
        directory,
        formats=options.formats,
        structures=options.structures,
        fat_fraction=bool(options.fat_fraction),
    )
    return _saved(segmenter.run(volume, options), directory, options, {})


def measure_to_folder(
    scan: object, mask: Path, directory: Path, options: Options, *, threads: int | None = None
) -> Result:
    """`measure`, from files to files. The mask's own file is never written to."""
    folder = ResultFolder(directory)
    volume = (
        scan_for(directory, scan, options.series)
        if isinstance(scan, Path)
        else read(scan, series=options.series)
    )
    contents = folder.look()
    if folder.home and contents.is_of(volume):
        earlier = recall(contents, volume)[0]  # or its row would lose what the others have
        options = at_least(options, replace(earlier, labels=None, roles=None))
    check_writable(
        volume, directory, formats=options.formats, supplied=mask, fat_fraction=bool(options.fat_fraction)
    )
    drawn = drawn_masks(contents, volume) if contents.record else {}
    result = run_supplied(volume, mask, options, threads=threads, drawn=drawn)
    return _saved(result, directory, options, drawn)


def at_least(options: Options, earlier: Options) -> Options:
    """`options`, with whatever `earlier` asked for besides."""
    merged: dict[str, Any] = {}
    for name in (option.name for option in fields(Options)):
        new, old = getattr(options, name), getattr(earlier, name)
        if name in ("formats", "structures"):
            merged[name] = old + new
        elif isinstance(old, dict) and name == "maps":
            merged[name] = old | dict(new or {})
        else:
            merged[name] = old if new is True and old else new or old
    return Options(**merged)


def _saved(result: Result, directory: Path, options: Options, drawn: Mapping[str, Array]) -> Result:
    contents = ResultFolder(directory).look()
    result = with_standing_verdict(result, contents, options)
    kept = agreeing_files(result, contents, drawn)
    save(result, directory, formats=options.formats, identify=options.identify, kept=kept)
    return result
