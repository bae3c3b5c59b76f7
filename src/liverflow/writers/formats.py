"""The table of output formats."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from liverflow.anatomy.structures import LIVER, STRUCTURES, Structure, chosen_words, group_word, members
from liverflow.errors import InputError

if TYPE_CHECKING:
    from liverflow.imaging.volume import Volume
    from liverflow.results.result import Result


@dataclass(frozen=True)
class Format:
    file: str  # with {group} or {name} where each group or region has a file; or a glob
    writer: str  # "module:function" in this package, from a result and a `Request` to names and contents
    needs_dicom: bool = False
    needs: tuple[str, ...] = ()  # formats that it refers to
    beside: tuple[str, ...] = ()  # further files that it writes


FORMATS = {
    "nifti": Format("{group}.nii.gz", "nifti:write_masks"),
    "report": Format("report.html", "report.document:write_report"),
    "seg": Format("liver.seg.dcm", "dicom.seg:write_seg", needs_dicom=True),
    "rtstruct": Format("liver.rtstruct.dcm", "dicom.rtstruct:write_rtstruct", needs_dicom=True),
    "sr": Format("liver.sr.dcm", "dicom.sr:write_sr", needs_dicom=True, needs=("seg",)),
    "overlay": Format("overlay/[0-9][0-9][0-9][0-9].dcm", "dicom.overlay:write_overlay", needs_dicom=True),
    "segnrrd": Format("liver.seg.nrrd", "segnrrd:write_segnrrd"),
    "scan": Format("scan.nii.gz", "nifti:write_scan"),
    "labels": Format("labels.nii.gz", "label_map:write_label_map", beside=("labels.csv",)),
    "probability": Format("probability.nii.gz", "nifti:write_probability"),
    "stages": Format("stages/[0-9a-z]*.???", "png:write_stages"),
    "stl": Format("{name}.stl", "stl:write_surfaces"),
}
DEFAULT_FORMATS = ("nifti", "report")
SLICE_MASK = Format("liver.png", "png:write_mask")  # what the format nifti is for a single slice
SERIES_FORMATS = ("nifti", "segnrrd", "scan", "labels", "stl")  # written for an exam's other series too
ENHANCEMENT_TABLE = "enhancement.csv"
_SLICE_FORMATS = ("nifti", "report", "stages")
FAT_MAP = Format("fat_fraction.nii.gz", "nifti:write_fat_map")  # written whenever a result has one


def file_name(output: Format, structure: Structure = LIVER, number: int | None = None) -> str:
    name = f"{structure.name}_{number}" if number else structure.name
    return output.file.format(name=name, group=group_word(structure.group or "liver"))


# Each format's file for the liver.
FILE_NAMES = {name: file_name(output) for name, output in {**FORMATS, "fat_fraction": FAT_MAP}.items()}


@dataclass(frozen=True)
class Request:
    """What a writer may need besides the result."""

    output: Format
    identify: bool = False
    files: Mapping[str, bytes] = field(default_factory=dict)  # those that were made before
    kept: Mapping[str, Path] = field(default_factory=dict)  # the user's own, which stand in for outputs
    index_href: str | None = None  # from the report back to a cohort's index


def check_formats(formats: str | Iterable[str]) -> tuple[str, ...]:
    """The formats in writing order, with those that they refer to. Unknown names are refused."""
    wanted = chosen_words(formats, FORMATS, "format")
    wanted.update(*[FORMATS[name].needs for name in wanted])
    return tuple(name for name in FORMATS if name in wanted)


def check_scan(scan: Volume, formats: str | Iterable[str]) -> None:
    """Refuse a scan from which these formats cannot be made."""
    if scan.is_slice and (lacking := [name for name in check_formats(formats) if name not in _SLICE_FORMATS]):
        raise InputError(
            f"{scan.source.path or 'the scan'}: is a single slice, but {lacking[0]} needs a volume"
        )
    if dicom_formats := [name for name in check_formats(formats) if FORMATS[name].needs_dicom]:
        if not scan.source.dicom_frames:
            raise InputError(
                f"{scan.source.path or 'the scan'}: not DICOM, so it has no images "
                f"for {' and '.join(dicom_formats)} output to refer to"
            )
        from liverflow.writers.references import check_source

        check_source(scan)


def planned_files(formats: str | Iterable[str], structures: Iterable[str] = ()) -> list[str]:
    """The names that a run is known to write before it has a result; `structures` as `Options` has them."""
    asked = [structure for group in ("liver", *structures) for structure in members(group)]
    asked = [structure for structure in asked if structure.role != "lesion"]  # there may be none
    names = (file_name(FORMATS[name], structure) for name in check_formats(formats) for structure in asked)
    beside = [file for name in check_formats(formats) for file in FORMATS[name].beside]
    return [name for name in dict.fromkeys(names) if "[" not in name] + beside


def is_output(name: str) -> bool:
    """Whether any run could write a file of this name, given from the result folder."""
    name = re.sub(r"^series/[\w.]+/", "", name)
    name = re.sub(r"^(label|lesion|territory)_\d+(?=\.stl$)", "liver", name)
    outputs = (*FORMATS.values(), SLICE_MASK, FAT_MAP)
    if name == ENHANCEMENT_TABLE or any(name in output.beside for output in outputs):
        return True
    return any(fnmatchcase(name, file_name(output, row)) for output in outputs for row in STRUCTURES.values())


def render_files(
    result: Result,
    formats: str | Iterable[str],
    *,
    identify: bool = False,
    kept: Mapping[str, Path] | None = None,
    index_href: str | None = None,
) -> dict[str, bytes]:
    """The content of each file by name, less those in `kept`. Only the writers that run are imported."""
    check_scan(result.scan, formats)
    names = [name for name in check_formats(formats) if result.status != "no_liver" or name == "report"]
    files: dict[str, bytes] = {}
    outputs = FORMATS | {"nifti": SLICE_MASK} if result.scan.is_slice else FORMATS
    for output in [outputs[name] for name in names] + ([FAT_MAP] if result.fat_fraction_map else []):
        request = Request(output, identify, files, kept or {}, index_href)
        for name, content in resolve_name(f"{__package__}.{output.writer}")(result, request):
            if name not in request.kept:
                files[name] = content
    return files
