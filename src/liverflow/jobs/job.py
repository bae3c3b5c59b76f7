"""Bringing one scan's folder up to date, as a worker does it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from liverflow.checks.header import header_doubts
from liverflow.errors import InputError, LiverflowError
from liverflow.imaging.volume import Volume
from liverflow.pipeline.folders import at_least, choose_for
from liverflow.pipeline.options import Options
from liverflow.pipeline.remaking import recall, redraft, remade
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.supplied import run_supplied
from liverflow.pipeline.verdicts import with_standing_verdict
from liverflow.readers import Stack, Study, choose, is_image_file, list_stacks
from liverflow.readers.sorting import file_role, holds_labels, stacks_role
from liverflow.results.privacy import WITHHELD, shown_path
from liverflow.store.choices import content_of, stored_options
from liverflow.store.contents import Contents
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.identity import identity_of
from liverflow.store.saving import draft_of
from liverflow.system.files import digest

# What an archive files an object by.
FILING_KEYWORDS = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "AccessionNumber")


@dataclass(frozen=True)
class Recipe:
    """Everything but the scan that decides a result."""

    method: str
    model: Path | None  # None for the shipped one
    model_version: str
    options: Options
    redo: bool = False  # whether a result of an earlier shipped model is out of date

    @classmethod
    def checked(
        cls, *, method: str | None, model: Path | None, options: Options, redo: bool = False
    ) -> "Recipe":
        """Refuse a bad model once, here, rather than for every scan."""
        segmenter = Segmenter(method=method, model=model, threads=1)
        segmenter.organs_among(options.structures)
        segmenter.check_formats(options.formats)
        return cls(segmenter.model.method, model and model.absolute(), segmenter.model.version, options, redo)

    def accepts_model_of(self, record: Mapping[str, Any]) -> bool:
        """An upgrade alone changes no volume."""
        model = record["model"] or {}
        upgraded = record.get("shipped_model") and not self.model and model.get("method") == self.method
        return model.get("version") == self.model_version or bool(upgraded and not self.redo)


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    find_scan: Callable[[], Path | Study]
    name: str  # what the result calls the scan
    folder: ResultFolder
    mask: Path | None = None  # the user's, from their list
    may_be_no_scan: bool = False  # it was found in a folder, and not named by the user
    # Folders with work of the user's whose scan is no longer where it was, by the digest of its voxels.
    strays: Mapping[str, Path] = field(default_factory=dict)
    may_be_displaced: bool = False  # whether the batch has yet to look for the scan of the work in its folder


@dataclass(frozen=True)
class Failure:
    cause: str
    refused: bool = False  # the scan itself is at fault, so another try would end alike
    worker_lost: bool = False


@dataclass(frozen=True)
class Unchanged:
    identity: Mapping[str, Any]  # of the scan
    folder: Path  # the job's, or the stray one that has this scan's result
    is_current: bool = False  # or else left alone for the user's sake


@dataclass(frozen=True)
class Displaced:
    """The folder holds the user's work on another scan, which may now be that of another row."""

    voxels: str  # the digest of the job's own scan


@dataclass(frozen=True)
class NoScan:
    role: str  # `map` or `mask`


Outcome = Draft | Unchanged | Displaced | NoScan | Failure


def run_job(job: Job, threads: int) -> Outcome:
    """Writes nothing: the folder's owner commits the draft."""
    if not job.folder.home:
        return Failure(f"the worker cannot see {job.folder.path.parent}: it needs a shared file system")
    try:
        return _update(job, threads)
    except Exception as error:  # whatever goes wrong costs this scan alone
        cause = str(error) if isinstance(error, LiverflowError) else f"{type(error).__name__}: {error}"
        return Failure(" ".join(cause.splitlines()), refused=isinstance(error, InputError))


def _update(job: Job, threads: int) -> Outcome:
    contents, options, study = job.folder.look(), job.recipe.options, job.find_scan()
    if contents.is_of_newer_release:
        raise LiverflowError(contents.fault)
    sift = job.may_be_no_scan and not contents.holds_users_work
    if sift and isinstance(study, Path) and is_image_file(study) and (role := file_role(study)) != "scan":
        return NoScan(role)
    stacks = stacks_of_one_patient(study, None if job.may_be_no_scan else options.series)
    if sift and options.series is None and (role := stacks_role(stacks)) != "scan":
        return NoScan(role)
    if contents.holds_users_work:
        scan = choose_for(contents, stacks, options.series)
    else:
        scan = choose(stacks, options.series).load()
    if sift and holds_labels(scan.array):
        return NoScan("mask")
    identity, same_scan = identity_of(scan), contents.is_of(scan)
    if identity["voxels"] in job.strays and not (same_scan and contents.follows_its_scan):
        return Unchanged(identity, job.strays[identity["voxels"]])
    if job.may_be_displaced and contents.record and contents.follows_its_scan and not same_scan:
        return Displaced(identity["voxels"])
    listed = job.mask and content_of(job.mask)
    mask = job.mask if listed != contents.record.get("listed_mask") or not contents.is_corrected else None

    context = _context(scan, stacks)
    if same_scan:
        if contents.is_corrected:
            options = replace(at_least(options, recall(contents, scan)[0]), identify=options.identify)
        settled = not mask and not contents.edited
        current = (
            settled
            and contents.record.get("context", context) == context
            and _is_current(contents, job.recipe, options)
        )
        if current or contents.has_unsaved or (settled and contents.is_whole and contents.has_other_edits):
            return Unchanged(identity, contents.path, current)
    elif contents.record and not mask and (contents.holds_users_work or contents.has_other_edits):
        raise InputError(
            f"{contents.path.name} holds your own work, but no result for the scan as it is now: "
            "move it away to run again"
        )

    earlier = contents if same_scan or not contents.record else Contents(contents.path, {})
    withheld = shown_path(Path(job.name), scan.source, options.identify) == WITHHELD
    named = replace(scan, source=replace(scan.source, name=WITHHELD if withheld else job.name))
    draft = _draft(replace(job, mask=mask), earlier, named, study, replace(options, series=None), threads)
    record = {**draft.record, "context": context, **({"listed_mask": listed} if mask else {})}
    return replace(draft, record=record, basis=contents.state)


def stacks_of_one_patient(study: Path | Study, series: str | None = None) -> list[Stack]:
    stacks = list_stacks(study)
    if len({(stack.patient_key, stack.study_uid) for stack in stacks}) > 1:
        with suppress(InputError):
            if series:
                return [choose(stacks, series)]
        # The readers would list the patients, and a cause is written to files.
        raise InputError("its images are of more than one patient or study")
    return stacks


def _context(scan: Volume, stacks: Sequence[Stack]) -> str:
    """A digest of what else decides the outputs: faults of the header, the patient, and the other stacks."""
    frames = scan.source.dicom_frames
    keywords = ("SOPInstanceUID", "PatientSize", "PatientWeight", *FILING_KEYWORDS)  # the UID hides the rest
    tags = [str(frames[0].header.get(keyword)) for keyword in keywords] if frames else []
    others = sorted((stack.source.series_uid or "", sorted(stack.shape)) for stack in stacks)
    return digest([[doubt.code for doubt in header_doubts(scan)], tags, others])


def _draft(
    job: Job, earlier: Contents, scan: Volume, study: Path | Study, options: Options, threads: int
) -> Draft:
    with _loading:
        segmenter = _load_segmenter(job.recipe.method, job.recipe.model, job.recipe.model_version, threads)
    if not job.mask and not earlier.holds_users_work:
        result = with_standing_verdict(segmenter.run(scan, options, study=study), earlier, options, study)
        draft = draft_of(result, job.folder, earlier, formats=options.formats, identify=options.identify)
        return replace(draft, record={**draft.record, "shipped_model": job.recipe.model is None})
    checker = segmenter if job.recipe.method == "network" else None
    if job.mask:
        options = replace(options, labels=job.recipe.options.labels, roles=job.recipe.options.roles)
        result = run_supplied(scan, job.mask, options, study=study, segmenter=checker, threads=threads)
        result = with_standing_verdict(result, earlier, options, study)
        return draft_of(result, job.folder, earlier, formats=options.formats, identify=options.identify)
    result = remade(earlier, scan, options, study=study, segmenter=checker)
    return redraft(with_standing_verdict(result, earlier, options, study), job.folder, earlier, options)


def _is_current(contents: Contents, recipe: Recipe, options: Options) -> bool:
    wanted, stored = stored_options(options, contents.path)[0], dict(contents.record["options"])
    if contents.record["status"] == "no_liver":  # it has only a report, whatever was asked for
        wanted, stored = (
            {"identify": "identify" in o, "report": "report" in o["formats"]} for o in (wanted, stored)
        )
    model_will_do = contents.holds_users_work or recipe.accepts_model_of(contents.record)
    return contents.is_whole and wanted == stored and model_will_do


_loading = threading.Lock()  # a cluster's worker may run jobs in several threads


@lru_cache(maxsize=1)
def _load_segmenter(method: str, model: Path | None, version: str, threads: int) -> Segmenter:
    segmenter = Segmenter(method=method, model=model, threads=threads)
    if segmenter.model.version != version:
        raise LiverflowError(
            f"the worker has model {segmenter.model.version}, but the run began with {version}"
        )
    return segmenter
