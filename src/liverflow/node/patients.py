"""Whose study it is. A PACS that corrects a patient's details sends the study again."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from pydicom import Dataset, dcmread

from liverflow.errors import InputError
from liverflow.jobs.job import FILING_KEYWORDS, stacks_of_one_patient
from liverflow.readers import Study, choose, find_studies, list_stacks
from liverflow.store.folder import ResultFolder
from liverflow.writers.formats import FILE_NAMES

SEG_NAME = FILE_NAMES["seg"]


def filed_under(item: Path | bytes | Dataset | None) -> list[str] | None:
    """What an archive files an object by; None if there is no such object."""
    if item is None or (isinstance(item, Path) and not item.exists()):
        return None
    if not isinstance(item, Dataset):
        item = dcmread(BytesIO(item) if isinstance(item, bytes) else item, stop_before_pixels=True)
    return [str(item.get(keyword) or "") for keyword in FILING_KEYWORDS]


def current_images(images: Path) -> Path | Study:
    """Of a study that came again for another patient, and under new UIDs, the images that came last."""
    studies = [study for study in find_studies(images) if study.study_uid]
    if len(studies) < 2:
        return images
    series = [{stack.source.series_uid for stack in list_stacks(study)} for study in studies]
    if len(set.union(*series)) < sum(map(len, series)):  # half of a series may have been replaced
        return images
    return max(studies, key=lambda study: max(path.stat().st_mtime_ns for path in study.files))


def is_result_of(run: Path, find_scan: Callable[[], Path | Study]) -> bool:
    """Whether a run was made from the best stack that the study now has, for the same patient."""
    try:
        scan = choose(stacks_of_one_patient(find_scan())).load()
    except InputError:
        return False
    same_patient = filed_under(run / SEG_NAME) in (None, filed_under(scan.source.dicom_frames[0].header))
    return same_patient and ResultFolder(run).look().is_of(scan)
