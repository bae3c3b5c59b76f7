"""Which studies each folder or zip holds, remembered so that only what changed is read again."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

from liverflow.cohort.runners import Runner
from liverflow.cohort.sorting import loose_files
from liverflow.errors import InputError
from liverflow.jobs.job import Failure
from liverflow.readers import Study, find_studies
from liverflow.readers.refusals import refusing
from liverflow.store.workspace import Workspace
from liverflow.system.files import digest, read_json, stamp
from liverflow.version import __version__

_CATALOGUE_NAME = ".liverflow-headers.json"
_MOST_FILES_WITHOUT_WORKERS = 2000  # about as many as can be read while a worker starts
_SAVE_INTERVAL_S = 60


@dataclass(frozen=True, slots=True)
class StudyPart:
    """What one folder or zip holds of one study. Nothing in it identifies the patient."""

    study: str  # from `study_key`
    stamp: str
    first_instance: str  # a digest; equal in copies of a folder
    names: list[str] | None  # None for all of the folder, which keeps a large catalogue small
    members: Sequence[int] | None = None  # of a zip


@dataclass(frozen=True, slots=True)
class Container:
    """A zip, or a folder's loose files."""

    path: Path
    stamp: str
    file_count: int


def study_key(study: Study) -> str:
    return digest([study.study_uid, study.patient_key])


def look_up(
    containers: list[Container], workspace: Workspace, runner: Runner, progress: Callable[[int, int], None]
) -> dict[Path, list[StudyPart] | Failure]:
    path = workspace.directory / _CATALOGUE_NAME
    stored = read_json(path)
    known = stored.get("folders", {})
    if (stored.get("program"), stored.get("digest")) != (__version__, digest(known)):
        known = {}
    found: dict[Path, list[StudyPart] | Failure] = {}
    for container in containers:
        if (entry := known.get(_entry_name(container))) is not None:
            found[container.path] = [StudyPart(*values) for values in entry]

    def save() -> None:
        entries = {
            _entry_name(container): list(map(astuple, shares))
            for container in containers
            if isinstance(shares := found.get(container.path), list)
        }
        workspace.write_json(path, {"program": __version__, "digest": digest(entries), "folders": entries})

    if unread := [container for container in containers if container.path not in found]:
        done, total, saved_at = 0, sum(container.file_count for container in unread), time.monotonic()
        tasks = enumerate(partial(_survey, container.path) for container in unread)
        if total > _MOST_FILES_WITHOUT_WORKERS:
            outcomes = runner.run(tasks, count=len(unread))
        else:
            outcomes = ((number, task(1)) for number, task in tasks)
        try:
            with closing(outcomes):
                progress(done, total)
                for number, shares in outcomes:
                    found[unread[number].path] = shares
                    done += unread[number].file_count
                    progress(done, total)
                    if time.monotonic() > saved_at + _SAVE_INTERVAL_S:
                        save()
                        saved_at = time.monotonic()
        finally:
            save()
    return found


def _entry_name(container: Container) -> str:
    return digest([str(container.path), container.stamp])


def _survey(path: Path, _threads: int) -> list[StudyPart] | Failure:
    try:
        if path.is_dir():
            return _survey_folder(path)
        return [
            StudyPart(study_key(study), stamp([path]), "", None, study.members)
            for study in find_studies(path)
        ]
    except InputError as error:
        return Failure(str(error))
    except OSError as error:
        return Failure(f"cannot be read: {error.strerror}")


def _survey_folder(folder: Path) -> list[StudyPart]:
    """File by file, as `find_studies` would also search the folders inside."""
    studies: dict[str, list[os.DirEntry[str]]] = defaultdict(list)
    damaged, others = [], []
    for entry in loose_files(folder):
        if not os.access(entry, os.R_OK):
            raise InputError(f"{entry.path}: cannot be read: no permission")
        study = next(iter(find_studies(entry)), None)
        if study is None:
            others.append(entry)
        elif study.study_uid or study.patient_key:
            studies[study_key(study)].append(entry)
        else:
            damaged.append(entry)
    if damaged and not studies:
        return [StudyPart(digest(str(folder)), stamp(damaged), "", None)]
    # Each study is given the files of no study too: only the reader can tell if one is a lost slice.
    return [
        StudyPart(
            key,
            stamp(own + damaged),
            _instance_digest(own[0]),
            [entry.name for entry in own + damaged + others] if len(studies) > 1 else None,
        )
        for key, own in studies.items()
    ]


def _instance_digest(file: os.DirEntry[str]) -> str:
    from pydicom import dcmread

    from liverflow.readers.dicom.survey import without_warnings

    with refusing(file.path, "DICOM"), without_warnings():
        header = dcmread(file.path, stop_before_pixels=True, specific_tags=["SOPInstanceUID"], force=True)
        return digest(str(header.get("SOPInstanceUID", file.path)))
