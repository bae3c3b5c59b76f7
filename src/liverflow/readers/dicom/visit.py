"""Whose a study is and when it was made, from a few of its files."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from liverflow.errors import InputError
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.dicom.files import File, files_in_folder, files_in_zip, is_zip, one_file
from liverflow.readers.dicom.survey import DamagedFile, survey
from liverflow.readers.stack import Study

_PROBES = 3  # spread over the files, in case a folder holds several studies
_PERSON = ("PatientID", "PatientName", "PatientBirthDate", "PatientSex")


@dataclass(frozen=True)
class StudyVisit:
    """It identifies the patient, so it is never stored."""

    person: tuple[str, ...] = field(repr=False)  # the ID comes first
    day: int = field(repr=False)  # the date's ordinal
    time: str = field(repr=False)


def visit_of(scan: Path | Study) -> StudyVisit | None:
    """None if it has no date, cannot be read, or its files disagree."""
    with suppress(InputError, OSError):
        files = _files(scan)
        starts = {len(files) * probe // _PROBES for probe in range(_PROBES)}
        runs = [files[start:] for start in starts] + [files[::-1]]
        found = set(map(_first_visit, runs))
        return found.pop() if len(found) == 1 else None
    return None


def _files(scan: Path | Study) -> list[File]:
    paths, members = (scan.files, scan.members) if isinstance(scan, Study) else ((scan,), None)
    files: list[File] = []
    for path in paths:
        if is_zip(path):
            files += files_in_zip(path, members)
        else:
            files += files_in_folder(path) if path.is_dir() else [one_file(path)]
    return files


def _first_visit(files: list[File]) -> StudyVisit | None:
    for file in files:
        found = next(survey([file], None), None)
        if found and not isinstance(found, DamagedFile) and (dataset := found[0].instance.dataset):
            header = Attributes.of(dataset)
            with suppress(ValueError):
                day = date.fromisoformat(header.text("StudyDate")).toordinal()
                return StudyVisit(tuple(map(header.text, _PERSON)), day, header.text("StudyTime"))
            return None
    return None
