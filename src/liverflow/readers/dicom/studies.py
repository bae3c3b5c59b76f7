"""The studies under a large folder. Only paths are kept, so memory stays small for any number of files."""

import os
from collections import defaultdict
from pathlib import Path

from liverflow.errors import InputError
from liverflow.readers.dicom.files import File, files_in_folder, files_in_zip, is_zip, one_file
from liverflow.readers.dicom.frames import Series
from liverflow.readers.dicom.survey import DamagedFile, name_pattern, survey
from liverflow.readers.images.formats import is_image_file
from liverflow.readers.stack import Progress, Study

_Key = tuple[Path | None, str, str]  # the zip if there is one, the patient, the study UID
_Place = tuple[Path, int | None]  # a file, and which member if it is a zip


def dicom_studies(root: Path, progress: Progress | None) -> list[Study]:
    """A bad zip, or a folder of damaged files, is a study too: reading it then says what is wrong."""
    files, bad_zips = _candidate_files(root)
    owned: dict[_Key, set[_Place]] = defaultdict(set)
    studies_near: dict[Path | str, set[_Key]] = defaultdict(set)  # by zip, folder and pattern of name
    damages = []
    for found in survey(files, progress):
        if isinstance(found, DamagedFile):
            damages.append(found)
            continue
        file = found[0].instance.file
        key = _key(file, found[0].series)
        owned[key].add((file.path, file.member))
        for place in (_container(file), file.location.parent, name_pattern(file)):
            studies_near[place].add(key)

    broken: dict[Path, set[_Place]] = defaultdict(set, {path: {(path, None)} for path in bad_zips})
    for damage in damages:
        file = damage.file
        own = _key(file, damage.series) if damage.series else None
        near = studies_near[_container(file) if damage.is_dicom else damage.name_pattern]
        owners = {own} if own and own in owned else near
        for key in owners:
            owned[key].add((file.path, file.member))
        if damage.was_a_slice and not owners and not studies_near[damage.folder]:
            broken[_container(file)].add((file.path, file.member))

    studies = [_study(places, container, "", "") for container, places in broken.items()]
    studies += [_study(places, *key) for key, places in owned.items()]
    return sorted(studies, key=lambda study: (study.folder, study.study_uid, study.patient_key))


def _study(places: set[_Place], container: Path | None, patient_key: str, study_uid: str) -> Study:
    paths = sorted({path for path, _ in places})
    folder = container or Path(os.path.commonpath({path.parent for path in paths}))
    members = tuple(sorted(member for _, member in places if member is not None))
    return Study(tuple(paths), study_uid, folder, patient_key, members or None)


def _candidate_files(root: Path) -> tuple[list[File], list[Path]]:
    """The files that may be DICOM, and the zips that cannot be opened."""
    files, bad_zips = [], []
    found = files_in_folder(root) if root.is_dir() else [one_file(root)]
    for file in found:
        if is_zip(file.path):
            try:
                files += files_in_zip(file.path)
            except InputError:
                bad_zips.append(file.path)
        elif not is_image_file(file.path):
            files.append(file)
    return files, bad_zips


def _key(file: File, series: Series) -> _Key:
    return None if file.member is None else file.path, series.patient_key, series.study_uid


def _container(file: File) -> Path:
    return file.path.parent if file.member is None else file.path
