"""Putting a result's files into its folder."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from liverflow.volume import Volume
from liverflow.writers.folder import check_folder, outputs_in, replace_results
from liverflow.writers.formats import (
    DEFAULT_FORMATS,
    FILE_NAMES,
    check_formats,
    check_scan,
    planned_files,
    render_files,
)
from liverflow.writers.record import describe
from liverflow.writers.seal import seal

if TYPE_CHECKING:
    from liverflow.result import Result


def check_writable(
    scan: Volume,
    directory: Path,
    *,
    formats: Iterable[str] = DEFAULT_FORMATS,
    structures: Iterable[str] = (),
    supplied: Path | None = None,
    fat_fraction: bool = False,
) -> None:
    """Refuse, before any work is done, what `save` would refuse."""
    check_scan(scan, formats)
    kept = _kept(directory, supplied)
    if supplied and FILE_NAMES["seg"] in kept and "sr" in check_formats(formats):
        from liverflow.writers.dicom.sr import SegmentReference

        SegmentReference.of_file(supplied)
    planned = planned_files(formats, structures) + ([FILE_NAMES["fat_fraction"]] if fat_fraction else [])
    check_folder(directory, [name for name in planned if name not in kept])


def save(
    result: Result, directory: Path, *, formats: str | Iterable[str] = DEFAULT_FORMATS, identify: bool = False
) -> list[Path]:
    """Replace the results in `directory`, all or none; return the files written, `result.json` last."""
    kept = _kept(directory, result.liver.origin.path)
    files = render_files(result, formats, identify=identify, kept=kept)
    contents = {name: seal(content) for name, content in files.items()}
    return replace_results(directory, contents, describe(result, identify=identify), keep=kept)


def _kept(directory: Path, supplied: Path | None) -> dict[str, Path]:
    """The outputs' names under which the supplied mask itself lies in the folder."""
    kept = {}
    for name in outputs_in(directory):
        try:
            if supplied and supplied.samefile(directory / name):
                kept[name] = supplied
        except OSError:  # absent; `check_folder` names any other cause
            continue
    return kept
