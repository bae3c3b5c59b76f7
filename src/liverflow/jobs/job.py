"""One scan's way through the pipeline, as a worker runs it."""

import secrets
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from liverflow.errors import InputError, LiverflowError
from liverflow.files import write_atomically
from liverflow.pipeline import Options, Segmenter, segment_to_folder
from liverflow.readers import Study, choose, list_stacks
from liverflow.writers.formats import check_formats

THUMBNAIL = "thumbnail.jpg"


@dataclass(frozen=True)
class Recipe:
    """Everything but the scan that decides a result."""

    method: str | None
    model: Path | None
    model_version: str
    options: Options

    @classmethod
    def checked(cls, *, method: str | None, model: Path | None, options: Options) -> "Recipe":
        """Refuse a bad model or format once, here, rather than for every scan."""
        options = replace(options, formats=check_formats(options.formats))
        version = Segmenter(method=method, model=model, threads=1).model.version
        return cls(method, model and model.absolute(), version, options)


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    find_scan: Callable[[], Path | Study]
    name: Path  # what the result calls the scan
    scratch: Path


@dataclass(frozen=True)
class Failure:
    cause: str
    refused: bool = False  # the scan itself is at fault, so another try would end alike
    worker_lost: bool = False


def run_job(job: Job, threads: int) -> Path | Failure:
    """Return a new folder in `job.scratch` that holds the whole result."""
    if not job.scratch.is_dir():
        return Failure(f"the worker cannot see {job.scratch.parent}: it needs a shared file system")
    draft = job.scratch / secrets.token_hex(8)
    try:
        _segment(job, draft, threads)
    except Exception as error:  # whatever goes wrong costs this scan alone
        shutil.rmtree(draft, ignore_errors=True)
        cause = str(error) if isinstance(error, LiverflowError) else f"{type(error).__name__}: {error}"
        return Failure(" ".join(cause.splitlines()), refused=isinstance(error, InputError))
    return draft


def _segment(job: Job, draft: Path, threads: int) -> None:
    from liverflow.writers.report import thumbnail

    with _loading:
        segmenter = _load_segmenter(job.recipe, threads)
    scan = job.find_scan()
    stacks = list_stacks(scan)
    if len({(stack.patient_key, stack.study_uid) for stack in stacks}) > 1:
        # The readers would list the patients, and a cause is written to files.
        raise InputError(f"{job.name}: its images are of more than one patient or study")
    volume = choose(stacks, job.recipe.options.series).load()
    volume = replace(volume, source=replace(volume.source, path=job.name, name=job.name.as_posix()))
    result = segment_to_folder(segmenter, volume, draft, replace(job.recipe.options, series=None), study=scan)
    write_atomically(draft / THUMBNAIL, thumbnail(result))


_loading = threading.Lock()  # a cluster's worker may run jobs in several threads


@lru_cache(maxsize=1)
def _load_segmenter(recipe: Recipe, threads: int) -> Segmenter:
    segmenter = Segmenter(method=recipe.method, model=recipe.model, threads=threads)
    if segmenter.model.version != recipe.model_version:
        raise LiverflowError(
            f"the worker has model {segmenter.model.version}, but the run began with {recipe.model_version}"
        )
    return segmenter
