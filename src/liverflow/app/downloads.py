"""A result in any format, made when it is asked for; and the workspace's tables."""

import io
import zipfile
from pathlib import Path

from liverflow.errors import InputError
from liverflow.pipeline.building import possible_formats
from liverflow.results.privacy import withheld
from liverflow.review.case import Case
from liverflow.store.collection import Collection
from liverflow.store.index import CHANGES_NAME
from liverflow.store.lesion_tables import LESION_CHANGES_NAME, LESIONS_NAME
from liverflow.store.rows import TABLE_NAME
from liverflow.store.summary import LONG_TABLE_NAME
from liverflow.writers.formats import FILE_NAMES, check_scan, render_files

FORMAT_TITLES = {
    "report": "Report, to read or print",
    "nifti": "Masks as NIfTI",
    "labels": "All structures in one NIfTI label map",
    "scan": "The scan as NIfTI, on the masks' grid",
    "segnrrd": "Segmentation for 3D Slicer",
    "stl": "Surfaces as STL",
    "seg": "DICOM segmentation",
    "rtstruct": "DICOM RT structure set",
    "sr": "DICOM structured report, with its segmentation",
    "overlay": "DICOM images with the outlines",
    "probability": "The network's probability as NIfTI",
}
TABLE_TITLES = {
    TABLE_NAME: "Table with a row for each scan",
    LONG_TABLE_NAME: "Table with a row for each figure",
    CHANGES_NAME: "Changes between visits",
    LESIONS_NAME: "Lesions",
    LESION_CHANGES_NAME: "Changes of lesions between visits",
}


def formats_of(case: Case) -> dict[str, str]:
    """Those that this result can be given in, with their titles."""
    record, stored = case.contents.record, case.stored
    names = ("report",) if record and record.status == "no_liver" else tuple(FORMAT_TITLES)
    possible = possible_formats(stored.history, names, stored.network)
    return {name: FORMAT_TITLES[name] for name in possible if _suits(case, name)}


def _suits(case: Case, name: str) -> bool:
    try:
        check_scan(case.scan, [name])
    except InputError:
        return False
    return True


def result_file(case: Case, format_name: str) -> tuple[str, bytes]:
    """Its name and content. Several files come as one zip."""
    prefix = case.folder.path.name
    with case.current():
        if format_name not in formats_of(case):
            raise InputError("This result cannot be given in that format.")
        if case.history.done:
            raise InputError("A download holds the saved masks. Save or discard your edits first.")
        report = FILE_NAMES["report"]
        if format_name == "report" and case.contents.is_ours(report):
            # Only the stored report has the change since the last visit.
            return f"{prefix}-{report}", (case.folder.path / report).read_bytes()
        stored, identify = case.stored, case.options.identify
    files = render_files(withheld(stored.result, identify), [format_name], identify=identify)
    if not files:
        raise InputError("This result has nothing to give in that format.")
    if len(files) == 1:
        ((name, content),) = files.items()
        return f"{prefix}-{Path(name).name}", content
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return f"{prefix}-{format_name}.zip", packed.getvalue()


def tables_in(directory: Path) -> dict[str, str]:
    return {name: title for name, title in TABLE_TITLES.items() if (directory / name).is_file()}


def table_file(directory: Path, name: str) -> tuple[str, bytes]:
    if name not in tables_in(directory):
        raise InputError("The workspace has no such table.")
    if name in Collection(directory).outdated():
        raise InputError(f"{name} is open in another program, and so is out of date. Close it there first.")
    return name, (directory / name).read_bytes()
