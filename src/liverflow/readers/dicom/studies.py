"""The studies under a large folder. Only paths are kept, so memory stays small for any number of files."""

import os
from collections import defaultdict
from pathlib import Path

from liverflow.errors import InputError
from liverflow.readers.dicom.files import File, files_in_folder, files_in_zip, is_zip, one_file
from liverflow.readers.dicom.survey import Damage, survey
from liverflow.readers.images import is_image_file
from liverflow.readers.stack import Progress, Study

_Key = tuple[Path | None, str, str]  # the zip if there is one, the patient, the study UID


def dicom_studies(root: Path, progress: Progress | None) -> list[Study]:
    """A bad zip, or a folder of damaged files, is a study too: reading it then says what is wrong."""
    paths: dict[_Key, dict[Path, None]] = defaultdict(dict)
    files: list[File] = []
    for file in files_in_folder(root) if root.is_dir() else [one_file(root)]:
        try:
            files += (
                files_in_zip(file.path) if is_zip(file.path) else [] if is_image_file(file.path) else [file]
            )
        except InputError:
            paths[file.path, "", ""][file.path] = None
    studies_in: dict[Path, set[_Key]] = defaultdict(set)
    damages = []
    for found in survey(files, progress):
        if isinstance(found, Damage):
            damages.append(found)
            continue
        file, series = found[0].instance.file, found[0].series
        key = (None if file.member is None else file.path, series.patient_key, series.study_uid)
        paths[key][file.path] = None
        studies_in[_container(file)].add(key)
    broken: dict[Path, dict[Path, None]] = defaultdict(dict)
    for damage in damages:
        container = _container(damage.file)
        for key in studies_in[container]:
            paths[key][damage.file.path] = None
        if damage.is_dicom and not studies_in[container]:
            broken[container][damage.file.path] = None
    studies = [
        Study(tuple(its), uid, archive or _common(its), patient)
        for (archive, patient, uid), its in paths.items()
    ]
    studies += [Study(tuple(its), "", container) for container, its in broken.items()]
    return sorted(studies, key=lambda study: (study.folder, study.study_uid, study.patient_key))


def _container(file: File) -> Path:
    return file.path.parent if file.member is None else file.path


def _common(paths: dict[Path, None]) -> Path:
    return Path(os.path.commonpath({path.parent for path in paths}))
