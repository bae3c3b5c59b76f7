"""Turning a segmentation into the files of a result folder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from liverflow.errors import InputError
from liverflow.segmentation import Segmentation
from liverflow.volume import Volume
from liverflow.writers.folder import check_folder, replace_results
from liverflow.writers.record import FILE_NAMES, RESULT_NAME, describe, load_result
from liverflow.writers.seal import BLANK_SEAL, seal

__all__ = [
    "DEFAULT_FORMATS",
    "FILE_NAMES",
    "FORMATS",
    "RESULT_NAME",
    "check_formats",
    "check_writable",
    "load_result",
    "save",
]

FORMATS = ("nifti", "report", "seg", "rtstruct", "sr", "stl")
DEFAULT_FORMATS = ("nifti", "report")
DICOM_FORMATS = ("seg", "rtstruct", "sr")


def check_formats(formats: Iterable[str]) -> tuple[str, ...]:
    """The formats in writing order, with the SEG that an SR refers to. Unknown names are refused."""
    wanted = set(formats)
    if unknown := sorted(wanted.difference(FORMATS)):
        raise InputError(f"unknown format {unknown[0]!r}: choose from {','.join(FORMATS)}")
    if "sr" in wanted:
        wanted.add("seg")
    return tuple(name for name in FORMATS if name in wanted)


def check_writable(
    scan: Volume,
    directory: Path,
    *,
    formats: Iterable[str] = DEFAULT_FORMATS,
    supplied: Path | None = None,
    fat_fraction: bool = False,
) -> None:
    """Refuse, before any work is done, what `save` would refuse.

    `supplied` is the file of a mask given to `measure`, which may lie in `directory`.
    `fat_fraction` says that a fat fraction map may be written too.
    """
    planned = _plan(scan, directory, formats, supplied) + (["fat_fraction"] if fat_fraction else [])
    check_folder(directory, [FILE_NAMES[name] for name in planned])


def save(
    segmentation: Segmentation,
    directory: Path,
    *,
    formats: Iterable[str] = DEFAULT_FORMATS,
    identify: bool = False,
) -> list[Path]:
    """Replace the results in `directory`, all or none; return the files written, `result.json` last."""
    supplied = segmentation.supplied.source.path if segmentation.supplied else None
    planned = _plan(segmentation.scan, directory, formats, supplied)
    if segmentation.status == "no_liver":
        planned = [name for name in planned if name == "report"]
    contents = {
        FILE_NAMES[name]: seal(content)
        for name, content in _render(segmentation, planned, supplied, identify)
    }
    record = describe(segmentation, identify=identify)
    return replace_results(directory, contents, record, keep=_supplied_names(directory, supplied))


def _supplied_names(directory: Path, supplied: Path | None) -> set[str]:
    """The outputs' names under which the supplied mask itself lies in the folder."""
    names = set()
    for name in FILE_NAMES.values():
        try:
            if supplied and supplied.samefile(directory / name):
                names.add(name)
        except OSError:  # absent; `check_folder` names any other cause
            continue
    return names


def _plan(scan: Volume, directory: Path, formats: Iterable[str], supplied: Path | None) -> list[str]:
    """The formats to write: those asked for, less the one that the supplied mask already stands for."""
    kept = _supplied_names(directory, supplied)
    planned = [name for name in check_formats(formats) if FILE_NAMES[name] not in kept]
    if dicom_formats := [name for name in planned if name in DICOM_FORMATS]:
        if not scan.source.dicom_frames:
            raise InputError(
                f"{scan.source.path or 'the scan'}: not DICOM, so it has no images "
                f"for {' and '.join(dicom_formats)} output to refer to"
            )
        from liverflow.writers.dicom.derived import check_source

        check_source(scan)
    if supplied and "sr" in planned and "seg" not in planned:
        from liverflow.writers.dicom.sr import SegmentReference

        SegmentReference.of_file(supplied)
    return planned


def _render(
    segmentation: Segmentation, formats: list[str], supplied: Path | None, identify: bool
) -> Iterator[tuple[str, bytes]]:
    """Each format's content, holding a blank seal. A library is imported only if its format is wanted."""
    images = {
        "nifti": segmentation.scan.with_array(segmentation.mask) if "nifti" in formats else None,
        "fat_fraction": segmentation.fat_fraction_map,
    }
    for name, image in images.items():
        if image:
            from liverflow.writers.nifti import render_nifti

            yield name, render_nifti(image)
    if "report" in formats:
        from liverflow.writers.report import render_report

        yield "report", render_report(segmentation, identify=identify) + b"\n<!-- %s -->\n" % BLANK_SEAL
    if "seg" in formats or "sr" in formats:
        from liverflow.writers.dicom.derived import encode
        from liverflow.writers.dicom.seg import build_seg
        from liverflow.writers.dicom.sr import SegmentReference, build_sr

        if supplied and "seg" not in formats:
            reference = SegmentReference.of_file(supplied)
        else:
            seg = build_seg(segmentation)
            reference = SegmentReference.of(seg)
            yield "seg", encode(seg)
        if "sr" in formats:
            yield "sr", encode(build_sr(segmentation, reference))
    if "rtstruct" in formats:
        from liverflow.writers.dicom.derived import encode
        from liverflow.writers.dicom.rtstruct import build_rtstruct

        yield "rtstruct", encode(build_rtstruct(segmentation))
    if "stl" in formats:
        from liverflow.writers.stl import render_stl

        yield "stl", render_stl(segmentation)
