"""A DICOM node: it stores MR images, segments a study that has gone quiet, and forwards the result."""

import logging
import os
import threading
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from liverflow.errors import LiverflowError
from liverflow.jobs.job import Failure, Job, run_job
from liverflow.jobs.settings import JobSettings
from liverflow.jobs.worker import Worker, WorkerLostError
from liverflow.node.due_studies import DueStudies
from liverflow.node.patients import SEG_NAME, current_images, filed_under, is_result_of
from liverflow.node.receiver import Receiver, Transfer
from liverflow.node.sender import send
from liverflow.node.settings import Settings
from liverflow.store.archive import Archive, Image
from liverflow.store.contents import Contents
from liverflow.store.copies import Copy, deeds_in, is_outdone
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.workspace import claim
from liverflow.system.cores import usable_cores
from liverflow.system.files import digest
from liverflow.writers.formats import FILE_NAMES

log = logging.getLogger(__name__)

FORWARDED_STATUSES = ("ok", "partial")
_TIDY_INTERVAL_S = 3600


@contextmanager
def listen(directory: Path, settings: Settings, job_settings: JobSettings) -> Iterator[int]:
    """Run a node in the background, and give its port."""
    with ExitStack() as stack:
        stack.callback(os.umask, os.umask(0o077))  # the images name their patients
        archive = Archive(stack.enter_context(claim(directory, "listen")), settings.limit_bytes)
        node = stack.enter_context(closing(_Node(archive, settings, job_settings)))
        receiver = stack.enter_context(closing(Receiver(settings, node.store, node.end_transfer)))
        node.resume()
        yield receiver.port


class _Node:
    """Each step decides from the archive alone what is left to do, so a needless call is harmless."""

    def __init__(self, archive: Archive, settings: Settings, job_settings: JobSettings) -> None:
        self._archive = archive
        self._settings = settings
        self._job_settings = job_settings
        self._worker = Worker(threads=usable_cores())
        self._to_segment, self._to_send, self._to_tidy = DueStudies(), DueStudies(), DueStudies()
        steps = {self._to_segment: self._segment, self._to_send: self._send, self._to_tidy: self._tidy}
        self._threads = {
            due_studies: threading.Thread(target=self._work_through, args=(due_studies, step), daemon=True)
            for due_studies, step in steps.items()
        }
        self._closed = False
        self._found: set[str] = set()  # studies whose images seemed new at the start, perhaps just copied

    def resume(self) -> None:
        for study_uid in self._archive.studies():
            if self._archive.has_new_images(study_uid):
                self._found.add(study_uid)
                self._to_segment.schedule(study_uid, self._settings.quiet_s)
            else:
                self._to_send.schedule(study_uid, 0)
        for thread in self._threads.values():
            thread.start()

    def close(self) -> None:
        self._closed = True
        for due_studies in self._threads:
            due_studies.close()
        self._worker.close()
        # A draft must not be cleared away while it is being moved. A send may be cut off: it is repeated.
        if (segmenting := self._threads[self._to_segment]).is_alive():
            segmenting.join()

    def store(self, image: Image) -> None:
        self._archive.store(image)
        self._found.discard(image.study_uid)
        self._to_segment.schedule(image.study_uid, self._settings.quiet_s)

    def end_transfer(self, transfer: Transfer, live: Container[str]) -> None:
        for study_uid, series_uids in transfer.series.items():
            if transfer.is_whole:
                self._archive.close_transfer(study_uid, transfer.name, series_uids, live)
                self._to_send.schedule(study_uid, 0)
            else:
                log.warning("%s: its transfer broke off", study_uid)

    def _work_through(self, due_studies: DueStudies, step: Callable[[str], None]) -> None:
        for study_uid in due_studies:
            try:
                step(study_uid)
            except Exception as error:  # no study may stop the node
                if not self._closed:
                    wait_s = due_studies.retry(study_uid, self._settings.retry_s)
                    expected = isinstance(error, LiverflowError | WorkerLostError | OSError)
                    log.warning("%s: %s; next try in %g s", study_uid, error, wait_s, exc_info=not expected)

    def _segment(self, study_uid: str) -> None:
        latest = self._archive.latest_run(study_uid)
        is_behind = False
        if latest and latest.awaits_sending:
            is_behind = self._is_outdone(study_uid, ResultFolder(latest.folder).look())
        if is_behind:
            self._found.discard(study_uid)  # so it gets a new run, though its images are the same
        if is_behind or self._archive.has_new_images(study_uid):
            self._archive.require_room_for_result()
            self._add_run(study_uid)
        self._to_send.schedule(study_uid, 0)

    def _add_run(self, study_uid: str) -> None:
        archive, images = self._archive, self._archive.images(study_uid)
        # Stamped first: an image that comes during the run must count as new.
        record: dict[str, Any] = {"images": archive.image_stamp(study_uid)}
        latest, folder = archive.latest_run(study_uid), archive.next_run(study_uid)
        find_scan = partial(current_images, images) if latest else partial(Path, images)
        found = latest if study_uid in self._found else None
        if found and self._worker.call(is_result_of, found.folder, find_scan):
            return archive.restamp(found, record["images"])
        job = Job(
            self._job_settings,
            find_scan,
            f"{study_uid}/{images.name}",
            ResultFolder(folder),
            copies=archive.copies(archive.studies()),  # a corrected study may come again under another UID
            earlier=self._shown_run(study_uid),
        )
        outcome = self._worker.call(run_job, job, self._worker.threads)
        if isinstance(outcome, Failure):
            if not outcome.refused:
                raise LiverflowError(outcome.cause)
            if found and found.record.get("cause") == outcome.cause:
                return archive.restamp(found, record["images"])
            archive.add_run(folder, None, record := record | {"status": "failed", "cause": outcome.cause})
        else:
            assert isinstance(outcome, Draft), "a new run's folder is empty"
            archive.add_run(folder, outcome, record := record | self._delivery(study_uid, outcome))
            is_same_scan = job.earlier and ResultFolder(job.earlier).look().scan == outcome.history.scan
            if job.earlier and is_same_scan and self._shown_run(study_uid) == folder:
                job.folder.take_unsaved(job.earlier)
        log.info("%s: %s is %s%s", study_uid, folder.name, record["status"], _remark(record))

    def _shown_run(self, study_uid: str) -> Path | None:
        """The latest run with a result that `review` has shown."""
        runs = [run for run in self._archive.runs(study_uid) if "cause" not in run.record]
        shown = [run for run in runs if "repeats" not in run.record or run.record.get("is_reviewed")]
        return shown[-1].folder if shown else None

    def _delivery(self, study_uid: str, draft: Draft) -> dict[str, Any]:
        """What `run.json` says of a result, and of whether it is to be sent."""
        status = draft.record.status
        essence = digest([status, draft.record.imaged_volume_ml, to_builtins(draft.record.stack)])
        # A late series that changes nothing must not put a second copy in the PACS.
        for run in [run for run in self._archive.runs(study_uid) if run.sent][-1:]:
            same_patient = filed_under(draft.files.get(SEG_NAME)) == filed_under(run.folder / SEG_NAME)
            if same_patient and run.record.get("essence") == essence:
                return {
                    "status": status,
                    "repeats": run.folder.name,
                    "is_reviewed": bool(deeds_in(draft.history)),
                }
        forward = status in FORWARDED_STATUSES and self._settings.destination is not None
        return {"status": status, "essence": essence, "forward": forward}

    def _send(self, study_uid: str) -> None:
        run, destination = self._archive.latest_run(study_uid), self._settings.destination
        if destination and run and run.awaits_sending and not self._archive.has_new_images(study_uid):
            contents = ResultFolder(run.folder).look()  # a reviewer may have been there
            if not contents.fault and self._is_outdone(study_uid, contents):
                self._to_segment.schedule(study_uid, 0)
                return
            if contents.fault or not contents.record:
                raise LiverflowError(contents.fault or f"{run.folder.name} holds no result")
            if not self._archive.is_whole(study_uid):
                log.warning("%s: %s is held back until the study has come whole", study_uid, run.folder.name)
            elif contents.record.status in FORWARDED_STATUSES and not (contents.edited or contents.strays):
                # In the order of writing, as the SR refers to the SEG.
                files = [
                    run.folder / name
                    for name in contents.manifest.files
                    if name.endswith(".dcm") and name != FILE_NAMES["rtstruct"]
                ]
                send(files, destination, calling_title=self._settings.title)
                self._archive.mark_sent(run, str(destination))
                log.info("%s: sent %s to %s", study_uid, run.folder.name, destination)
        self._to_tidy.schedule(study_uid, 0)

    def _is_outdone(self, study_uid: str, latest: Contents) -> bool:
        """Whether a reviewer has since worked on an earlier run, or the latest has lost its exports."""
        if latest.has_result and not latest.is_exported:
            return True
        copies = self._archive.copies([study_uid]).get(latest.scan.voxels, []) if latest.scan else []
        return is_outdone(Copy(latest.path, latest.deeds), copies)

    def _tidy(self, study_uid: str) -> None:
        keep_s = self._settings.keep_s
        if keep_s is None or not self._archive.is_delivered(study_uid):
            return
        if self._archive.drop_images_older_than(study_uid, keep_s):
            log.info("%s: deleted its images", study_uid)
        else:
            self._to_tidy.schedule(study_uid, min(keep_s, _TIDY_INTERVAL_S))


def _remark(record: dict[str, Any]) -> str:
    if "cause" in record:
        return f": {record['cause']}"
    if "repeats" in record:
        return f", the same as {record['repeats']}"
    return "" if record["status"] in FORWARDED_STATUSES else "; kept for review"
