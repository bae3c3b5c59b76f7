"""Bringing one scan's folder up to date, as a worker does it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from liverflow.anatomy.structures import finder_of
from liverflow.checks.header import header_doubts
from liverflow.errors import DamagedError, InputError, LiverflowError
from liverflow.imaging.volume import Source, Volume
from liverflow.jobs.settings import JobSettings
from liverflow.pipeline.building import by_product
from liverflow.pipeline.choices import with_earlier_options
from liverflow.pipeline.locating import is_second_choice, stack_of
from liverflow.pipeline.options import Options
from liverflow.pipeline.series import SeriesOnOffer
from liverflow.pipeline.stored import SegmenterLoader, Stored, drafted, load, started_anew
from liverflow.pipeline.supplied import run_supplied
from liverflow.readers import Stack, Study, is_image_file, list_stacks
from liverflow.readers.exam import ALL, names_several, series_asked
from liverflow.readers.masks.locating import scan_for_mask
from liverflow.readers.sorting import file_role, holds_labels, stacks_role
from liverflow.results.privacy import WITHHELD, PrivacyGate, shown_path
from liverflow.results.result import Result
from liverflow.results.revisions import MasksChange
from liverflow.store.contents import Contents
from liverflow.store.copies import Copy, counting_for
from liverflow.store.exports import run_behind
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.identity import content_of, identity_of
from liverflow.store.objects import stored_outlines
from liverflow.system.files import digest

# What an archive files an object by.
FILING_KEYWORDS = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "AccessionNumber")


@dataclass(frozen=True)
class Job:
    settings: JobSettings
    find_scan: Callable[[], Path | Study]
    name: str  # what the result calls the scan
    folder: ResultFolder
    mask: Path | None = None  # the user's, from their list
    may_be_no_scan: bool = False  # it was found in a folder, and not named by the user
    # Other folders in which a person has done something, by the digest of their scan's voxels.
    copies: Mapping[str, Sequence[Copy]] = field(default_factory=dict)
    earlier: Path | None = (
        None  # of the same study. A series that a person has worked on there is taken again
    )


@dataclass(frozen=True)
class Failure:
    cause: str
    refused: bool = False  # the scan or its folder is at fault, so another try would end alike
    worker_lost: bool = False
    name: str | None = None  # what an output may call the scan, if its headers could be read


@dataclass(frozen=True)
class Unchanged:
    voxels: str  # the digest of the scan
    is_current: bool  # or else left alone for the sake of a person's edits


@dataclass(frozen=True)
class Displaced:
    """The folder holds a person's work on another scan."""

    voxels: str  # the digest of the job's own scan


@dataclass(frozen=True)
class NoScan:
    role: str  # `map` or `mask`


Outcome = Draft | Unchanged | Displaced | NoScan | Failure


def run_job(job: Job, threads: int) -> Outcome:
    """Writes nothing: the folder's owner commits the draft."""
    if not job.folder.home:
        return Failure(f"the worker cannot see {job.folder.path.parent}: it needs a shared file system")
    seen: list[Source] = []
    try:
        return _update(job, threads, seen)
    except Exception as error:  # whatever goes wrong costs this scan alone
        cause = str(error) if isinstance(error, LiverflowError) else f"{type(error).__name__}: {error}"
        gate = PrivacyGate.of(*seen, identify=job.settings.options.identify)
        name = gate.text(job.name) if gate.identifiers else None
        return Failure(
            _shown(" ".join(cause.splitlines()), job, gate, seen), isinstance(error, InputError), name=name
        )


def _shown(cause: str, job: Job, gate: PrivacyGate, seen: Sequence[Source]) -> str:
    """A cause is written to files. It calls the user's files by what they are, and not by name."""
    if gate.is_open:
        return cause
    files = {job.mask: "the mask"} | {
        path: f"the map {name}" for name, path in job.settings.options.maps.items()
    }
    for path, words in files.items():
        if isinstance(path, Path):
            cause = cause.replace(str(path), words)
    for path in {source.path for source in seen if source.path}:
        cause = cause.removeprefix(f"{path}: ")
    return gate.cause(cause)


def _update(job: Job, threads: int, seen: list[Source]) -> Outcome:
    """Adds the scan's headers to `seen` as soon as they are read."""
    own, study = job.folder.look(), job.find_scan()
    if own.fault and not own.is_expendable:
        raise DamagedError(own.fault)
    seen.append(Source(path=study if isinstance(study, Path) else study.folder))
    before = ResultFolder(job.earlier).look() if job.earlier else own
    series, sift = job.settings.options.series, job.may_be_no_scan and not own.is_corrected_or_accepted
    if sift and isinstance(study, Path) and is_image_file(study) and (role := file_role(study)) != "scan":
        return NoScan(role)
    stacks = stacks_of_one_patient(study, None if job.may_be_no_scan else series)
    seen += [stack.source for stack in stacks]
    if sift and series in (None, ALL) and (role := stacks_role(stacks)) != "scan":
        return NoScan(role)
    if not (before.deeds or before.has_unsaved or job.mask) and len(stacks) > 1:
        before = _worked_on(job, stacks) or before
    is_kept = before.is_corrected_or_accepted or (before.deeds and is_second_choice(before))
    kept = stack_of(before, stacks) if is_kept and len(stacks) > 1 else None
    if job.mask and not kept and series in (None, ALL) and len(stacks) > 1:
        kept = scan_for_mask(job.mask, stacks, None)
    offer = SeriesOnOffer.of(stacks, series, kept)
    if sift and holds_labels(offer.scan.array):
        return NoScan("mask")
    return _update_from(job, own, offer, study, stacks, threads)


def _worked_on(job: Job, stacks: Sequence[Stack]) -> Contents | None:
    """Another folder with a person's work on one of the series, as from before the study gained one."""
    uids = {stack.source.series_uid for stack in stacks} - {None}
    copies = [copy for each in job.copies.values() for copy in each if copy.series_uid in uids]
    return _fullest(copies) if copies else None


def _fullest(copies: Sequence[Copy]) -> Contents:
    return ResultFolder(max(copies, key=lambda copy: len(copy.deeds)).path).look()


def _update_from(
    job: Job,
    own: Contents,
    offer: SeriesOnOffer,
    study: Path | Study,
    stacks: Sequence[Stack],
    threads: int,
    made: Result | None = None,
) -> Outcome:
    """`made` is the result of the offer's scan, where that has just taken the place of another series."""
    scan = offer.scan
    voxels = identity_of(scan).voxels
    if own.has_result and not own.is_of(scan) and (own.deeds or own.has_unsaved):
        return Displaced(voxels)
    segmenter = cache(lambda: job.settings.segmenter(threads).remembering())
    is_withheld = shown_path(Path(job.name), scan.source, job.settings.options.identify) == WITHHELD
    named = replace(scan, source=replace(scan.source, name=WITHHELD if is_withheld else job.name))
    stored = replace(_loaded(job, own, named, segmenter), study=study)
    context = _context(scan, stacks)

    options = job.settings.options
    if stored.is_held:
        options = replace(with_earlier_options(options, stored.options), identify=options.identify)
    asked = stored.with_options(options)
    has_new_mask = job.mask is not None and _is_new(job.mask, options, stored)
    is_exam, may_replace = (
        names_several(options.series),
        offer.may_replace and not (stored.is_held or job.mask),
    )
    may_gain = is_exam or (may_replace and own.record is not None and own.record.status != "ok")
    needs_model = (
        (not has_new_mask and _needs_model(stored, asked, job.settings))
        or (is_exam and options.series != stored.options.series)
        or (may_gain and own.manifest.context not in (None, context))  # other series have come or gone
    )
    is_current = not (has_new_mask or needs_model or asked.is_changed) and _is_exported(stored, own, context)
    if is_current or own.has_unsaved or own.unread_edits:
        return Unchanged(voxels, is_current)

    if job.mask and has_new_mask:
        lenient = replace(options, labels_may_be_absent=True)
        result = run_supplied(named, job.mask, lenient, study=study, segmenter=segmenter(), threads=threads)
        asked = asked.with_result(result, source="listed", files=_digests(job.mask, options))
    if needs_model:
        if made is None or options != job.settings.options:
            offered = SeriesOnOffer(named, offer.stacks, may_replace, partial(_is_rejected, job))
            made = segmenter().run(offered, options, study=study)
        if made.scan.source.stack_id != scan.source.stack_id:
            return _update_from(
                job, own, SeriesOnOffer(made.scan, offer.stacks), study, stacks, threads, made
            )
        asked = asked.with_result(replace(made, scan=named))
    return replace(drafted(asked), context=context)


def _loaded(job: Job, own: Contents, scan: Volume, network: SegmenterLoader) -> Stored:
    """From whichever folder has the history that counts for the scan."""
    is_own = own.is_of(scan) or not own.has_result
    copies = job.copies.get(identity_of(scan).voxels, ())
    looks = {copy.path: ResultFolder(copy.path).look() for copy in copies if copy.path != own.path}
    looks = {path: contents for path, contents in looks.items() if contents.is_of(scan)}
    if fault := next((contents.fault for contents in looks.values() if contents.fault), None):
        raise DamagedError(fault)
    others = [replace(copy, deeds=looks[copy.path].deeds) for copy in copies if copy.path in looks]
    best = counting_for(Copy(own.path, own.deeds if is_own else frozenset()), others)
    if best == own.path and not is_own:
        return started_anew(job.folder, own, scan, network)
    return load(job.folder, scan, contents=looks.get(best, own), network=network)


def _is_rejected(job: Job, scan: Volume) -> bool:
    """Whether a rejection stands in another folder, which holds the history of this series."""
    copies = job.copies.get(identity_of(scan).voxels) if job.copies else None
    record = _fullest(copies).record if copies else None
    return bool(record and record.review and record.review.verdict == "rejected")


def _digests(mask: Path, options: Options) -> tuple[str, ...]:
    """Of a listed mask's file; and of that file as the user's labels and roles read it, if there are any."""
    content = content_of(mask)
    if not options.labels and not options.roles:
        return (content,)
    return content, digest([content, sorted(options.labels or ()), sorted((options.roles or {}).items())])


def _is_new(mask: Path, options: Options, stored: Stored) -> bool:
    """Whether the list names another file than before; or other labels or roles, until it is corrected."""
    by_people = [
        each for each in stored.history.changes(MasksChange) if each.source not in ("model", "derived")
    ]
    listed = next((change for change in by_people if change.source == "listed"), None)
    digests = _digests(mask, options)
    if listed is None or listed.files[0] != digests[0]:
        return True
    return listed is by_people[0] and len(digests) > 1 and listed.files != digests


def _needs_model(stored: Stored, asked: Stored, settings: JobSettings) -> bool:
    """`asked` is `stored` with the options that it is to have."""
    history, options = asked.history, asked.options
    if not asked.is_held:
        is_as_asked = history.options == stored.history.options
        return history.current is None or not is_as_asked or not settings.accepts(run_behind(history))
    # A person's result stays. The model only adds what it lacks, and keeps the automatic mask up to date.
    current = stored_outlines(history, history.current)
    organs = {name for name in options.structures if not finder_of(name)}
    lacks_organ = (
        organs.difference(current.checksums, current.erased) and current.regions[0].status != "no_liver"
    )
    if not history.model_runs:
        return bool(lacks_organ)
    lacks_by_product = any(
        name in options.formats and not by_product(history, name) for name in ("probability", "stages")
    )
    is_newly_asked = history.options != stored.history.options
    return (
        bool(lacks_organ)
        or (lacks_by_product and is_newly_asked)
        or not settings.accepts(history.model_runs[0])
    )


def _is_exported(stored: Stored, own: Contents, context: str) -> bool:
    if stored.contents is not own or not own.is_whole or own.manifest.context not in (None, context):
        return False
    # An earlier release's verdict had less effect, and its first could not follow a scan that is renamed.
    return not (own.earlier and own.deeds and (own.earlier.record.review or not own.scan))


def stacks_of_one_patient(study: Path | Study, series: str | None = None) -> list[Stack]:
    stacks = list_stacks(study)
    if len({(stack.patient_key, stack.study_uid) for stack in stacks}) > 1:
        with suppress(InputError):
            if series not in (None, ALL):
                return series_asked(stacks, series)
        # The readers would list the patients, and a cause is written to files.
        raise InputError("its images are of more than one patient or study")
    return stacks


def _context(scan: Volume, stacks: Sequence[Stack]) -> str:
    """A digest of what else decides the outputs: faults of the header, the patient, and the other stacks."""
    frames = scan.source.dicom_frames
    keywords = ("SOPInstanceUID", "PatientSize", "PatientWeight", *FILING_KEYWORDS)  # the UID hides the rest
    tags = [str(frames[0].header.get(keyword)) for keyword in keywords] if frames else []
    others = sorted((stack.source.series_uid or "", sorted(stack.shape)) for stack in stacks)
    tags += sorted(f"damaged {stack.source.stack_id}" for stack in stacks if stack.fault)
    return digest([[doubt.code for doubt in header_doubts(scan)], tags, others])
