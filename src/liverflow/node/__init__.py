"""A DICOM node: it stores MR images, segments a study that has gone quiet, and forwards the result."""

import logging
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import liverflow.readers.dicom  # noqa: F401 - makes it safe to import pydicom
from liverflow.cores import usable_cores
from liverflow.errors import LiverflowError
from liverflow.files import writing
from liverflow.jobs.job import Job, Recipe, run_job
from liverflow.jobs.worker import Worker, WorkerLostError
from liverflow.jobs.workspace import claim, digest
from liverflow.node.agenda import Agenda
from liverflow.node.archive import Archive
from liverflow.node.receiver import Receiver
from liverflow.node.sender import send
from liverflow.node.settings import Settings
from liverflow.writers import load_result
from liverflow.writers.formats import FILE_NAMES

log = logging.getLogger(__name__)

FORWARDED_STATUSES = ("ok", "partial")
FORWARDED_FILES = (FILE_NAMES["seg"], FILE_NAMES["sr"])  # in this order: the SR refers to the SEG
_TIDY_INTERVAL_S = 3600


@contextmanager
def listen(directory: Path, settings: Settings, recipe: Recipe) -> Iterator[int]:
    """Run a node in the background, and give its port."""
    with ExitStack() as stack:
        archive = Archive(stack.enter_context(claim(directory, "listen")), settings.limit_bytes)
        node = stack.enter_context(closing(_Node(archive, settings, recipe)))
        receiver = stack.enter_context(closing(Receiver(settings, node.store)))
        node.resume()
        yield receiver.port


class _Node:
    """Each step decides from the archive alone what is left to do, so a needless call is harmless."""

    def __init__(self, archive: Archive, settings: Settings, recipe: Recipe) -> None:
        self._archive = archive
        self._settings = settings
        self._recipe = recipe
        self._worker = Worker(threads=usable_cores())
        self._to_segment, self._to_send, self._to_tidy = Agenda(), Agenda(), Agenda()
        steps = {self._to_segment: self._segment, self._to_send: self._send, self._to_tidy: self._tidy}
        self._threads = {
            agenda: threading.Thread(target=self._work_through, args=(agenda, step), daemon=True)
            for agenda, step in steps.items()
        }
        self._closed = False

    def resume(self) -> None:
        for study_uid in self._archive.studies():
            if self._archive.has_new_images(study_uid):
                self._to_segment.schedule(study_uid, self._settings.quiet_s)
            else:
                self._to_send.schedule(study_uid, 0)
        for thread in self._threads.values():
            thread.start()

    def close(self) -> None:
        self._closed = True
        for agenda in self._threads:
            agenda.close()
        self._worker.close()
        # A draft must not be cleared away while it is being moved. A send may be cut off: it is repeated.
        if (segmenting := self._threads[self._to_segment]).is_alive():
            segmenting.join()

    def store(self, study_uid: str, instance_uid: str, content: bytes) -> None:
        self._archive.store(study_uid, instance_uid, content)
        self._to_segment.schedule(study_uid, self._settings.quiet_s)

    def _work_through(self, agenda: Agenda, step: Callable[[str], None]) -> None:
        for study_uid in agenda:
            try:
                step(study_uid)
            except Exception as error:  # no study may stop the node
                if not self._closed:
                    wait_s = agenda.retry(study_uid, self._settings.retry_s)
                    expected = isinstance(error, LiverflowError | WorkerLostError | OSError)
                    log.warning("%s: %s; next try in %g s", study_uid, error, wait_s, exc_info=not expected)

    def _segment(self, study_uid: str) -> None:
        if self._archive.has_new_images(study_uid):
            self._archive.require_room_for_result()
            self._add_run(study_uid)
        self._to_send.schedule(study_uid, 0)

    def _add_run(self, study_uid: str) -> None:
        workspace, images = self._archive.workspace, self._archive.images(study_uid)
        # Stamped first: an image that comes during the run must count as new.
        record: dict[str, Any] = {"images": self._archive.image_stamp(study_uid)}
        job = Job(
            self._recipe, partial(Path, images), images.relative_to(workspace.directory), workspace.scratch
        )
        outcome = self._worker.call(run_job, job, self._worker.threads)
        if isinstance(outcome, Path):
            draft = outcome
            record |= self._verdict(study_uid, draft)
        elif outcome.refused:
            draft = workspace.scratch / secrets.token_hex(8)
            record |= {"status": "failed", "cause": outcome.cause}
        else:
            raise LiverflowError(outcome.cause)
        try:
            with writing(draft):
                draft.mkdir(exist_ok=True)
            run = self._archive.add_run(study_uid, draft, record)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        log.info("%s: %s is %s%s", study_uid, run.folder.name, record["status"], _remark(record))

    def _verdict(self, study_uid: str, draft: Path) -> dict[str, Any]:
        result = load_result(draft)
        status = result["status"]
        essence = digest([status, result["imaged_volume_ml"], result["stack"]])
        # A late series that changes nothing must not put a second copy in the PACS.
        delivered = [run for run in self._archive.runs(study_uid) if run.sent]
        if delivered and delivered[-1].record.get("essence") == essence:
            return {"status": status, "repeats": delivered[-1].folder.name}
        forward = status in FORWARDED_STATUSES and self._settings.destination is not None
        return {"status": status, "essence": essence, "forward": forward}

    def _send(self, study_uid: str) -> None:
        run, destination = self._archive.latest_run(study_uid), self._settings.destination
        if destination and run and run.awaits_sending and not self._archive.has_new_images(study_uid):
            files = [run.folder / name for name in FORWARDED_FILES]
            send(files, destination, calling_title=self._settings.title)
            self._archive.mark_sent(run, str(destination))
            log.info("%s: sent %s to %s", study_uid, run.folder.name, destination)
        self._to_tidy.schedule(study_uid, 0)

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
