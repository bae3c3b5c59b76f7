"""One scan's folder in a batch: whether it is up to date, and how a new result gets there."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liverflow.cohort.inputs import Input
from liverflow.cohort.rows import Row
from liverflow.errors import InputError
from liverflow.files import writing
from liverflow.jobs.job import THUMBNAIL, Recipe
from liverflow.jobs.workspace import Workspace, digest, read_json, stamp
from liverflow.readers import image_stem, read_image
from liverflow.writers import load_result
from liverflow.writers.formats import FILE_NAMES
from liverflow.writers.record import RESULT_NAME
from liverflow.writers.seal import is_sealed

JOB_NAME = "job.json"
# Written in this order and removed in the reverse, so that a folder with a `result.json` is whole.
_OUR_NAMES = (*FILE_NAMES.values(), THUMBNAIL, JOB_NAME, RESULT_NAME)


def folder_name(source: Input) -> str:
    """Readable, valid on any file system, and independent of the other inputs."""
    path = Path(source.name)
    words = re.sub(r"[\W_]+", "-", str(path.parent / image_stem(path)))
    return f"{words[-40:].strip('-') or 'scan'}-{digest([source.name, source.study])[:12]}"


@dataclass(frozen=True)
class ResultFolder:
    workspace: Workspace
    source: Input
    recipe: Recipe

    @property
    def path(self) -> Path:
        return self.workspace.directory / folder_name(self.source)

    def settled_row(self) -> Row | None:
        """The scan's row, or None if the scan has to be segmented."""
        with writing(self.path):
            job, result = read_json(self.path / JOB_NAME), self._result()
            same_scan = job.get("scan") == self._scan_digest()
            current = same_scan and job.get("recipe") == self._recipe_digest()
            if current and result and job.get("outputs") == _output_stamp(self.path):
                return self._row(result)
            # Something was touched, if only by copying, so the contents decide.
            altered = [name for name in FILE_NAMES.values() if _is_altered(self.path / name)]
            if altered or (result and result["mask_supplied"]):
                return self._users_row(result, altered, same_scan=same_scan)
            whole = result and all(_has_content(self.path / name) for name in (*result["files"], THUMBNAIL))
            return self._row(result) if current and result and whole else None

    def accept(self, draft: Path) -> Row:
        """Move a finished draft into place, unless the user has changed the folder meanwhile."""
        if row := self.settled_row():
            return row
        job = {"scan": self._scan_digest(), "recipe": self._recipe_digest()}
        with writing(self.path):
            self.workspace.write_json(draft / JOB_NAME, job | {"outputs": _output_stamp(draft)})
            self.path.mkdir(exist_ok=True)
            for name in reversed(_OUR_NAMES):
                (self.path / name).unlink(missing_ok=True)
            for name in _OUR_NAMES:
                if (draft / name).exists():
                    (draft / name).rename(self.path / name)
        return self._row(load_result(self.path))

    def _users_row(self, result: dict[str, Any] | None, altered: list[str], *, same_scan: bool) -> Row:
        """A folder that holds the user's work is never redone; its result counts while it fits the scan."""
        mask = FILE_NAMES["nifti"]
        if not same_scan or not result:
            cause = "holds your own work, but no result for the scan as it is now"
        elif mask in altered and not _is_readable(self.path / mask):
            cause = f"holds a {mask} that is damaged"
        else:
            measured = result["mask_supplied"] and all(
                (self.path / name).stat().st_mtime <= (self.path / RESULT_NAME).stat().st_mtime
                for name in altered
            )
            return self._row(result, edited=not measured)
        return Row(self.source.name, "failed", cause=f"{self.path.name} {cause}: move it away to run again")

    def _row(self, result: dict[str, Any], *, edited: bool = False) -> Row:
        return Row.of_result(self.source.name, self.path.name, result, edited=edited)

    def _result(self) -> dict[str, Any] | None:
        try:
            return load_result(self.path)
        except InputError:
            return None

    def _scan_digest(self) -> str:
        return digest([self.source.stamp, self.recipe.options.series])

    def _recipe_digest(self) -> str:
        options = self.recipe.options
        return digest([self.recipe.model_version, options.formats, options.identify, options.fat_fraction])


def _output_stamp(folder: Path) -> str:
    return stamp(path for path in folder.iterdir() if path.name in _OUR_NAMES and path.name != JOB_NAME)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _is_altered(path: Path) -> bool:
    return _has_content(path) and not is_sealed(path.read_bytes())


def _is_readable(mask: Path) -> bool:
    try:
        read_image(mask)
    except InputError:
        return False
    return True
