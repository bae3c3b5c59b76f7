"""One worker that stays between runs, so that a dropped scan does not wait for it to start."""

from collections.abc import Iterator
from contextlib import suppress
from threading import Lock

from liverflow.cohort.runners import Outcomes, Task, Value, run_on_worker
from liverflow.errors import LiverflowError
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.jobs.job import Failure
from liverflow.jobs.settings import JobSettings
from liverflow.jobs.worker import Worker, WorkerLostError
from liverflow.pipeline.options import Options
from liverflow.readers.dicom.files import close_zip
from liverflow.system.cores import usable_cores
from liverflow.writers.formats import render_files


class StoppedError(Exception):
    """The user has cancelled the run."""


class WarmRunner:
    def __init__(self) -> None:
        self._worker, self._lock = Worker(threads=usable_cores()), Lock()
        self._is_warm = self._is_stopped = False

    def run(self, tasks: Iterator[tuple[int, Task[Value]]], *, count: int) -> Outcomes[Value]:
        for number, task in tasks:
            outcome = run_on_worker(self._worker, task)
            self.check()
            self._is_warm = True
            yield number, outcome
        run_on_worker(self._worker, _leave_nothing_open)

    def default_settings(self) -> JobSettings:
        """They name the model's version. The worker loads the model, and the server need not."""
        settings = run_on_worker(self._worker, _default_settings)
        self.check()
        if isinstance(settings, Failure):
            raise LiverflowError(settings.cause)
        return settings

    def warm_up(self, settings: JobSettings) -> None:
        if not self._is_warm:
            with suppress(WorkerLostError):  # a scan's own row would name the cause
                self._worker.call(_rehearse, settings, self._worker.threads)
                self._is_warm = True

    def check(self) -> None:
        if self._is_stopped:
            raise StoppedError

    def stop(self) -> None:
        """From any thread. The run in progress ends with `StoppedError`, as does any before `resume`."""
        with self._lock:
            self._is_stopped = True
            self._worker.close()

    def resume(self) -> None:
        with self._lock:
            if self._is_stopped:
                self._worker, self._is_warm, self._is_stopped = Worker(threads=usable_cores()), False, False


def _default_settings(_threads: int) -> JobSettings | Failure:
    try:
        return JobSettings.checked(method=None, model=None, options=Options())
    except LiverflowError as error:
        return Failure(str(error))


def _leave_nothing_open(_threads: int) -> None:
    """The user may remove any scan while the worker waits."""
    close_zip()


def _rehearse(settings: JobSettings, threads: int) -> None:
    """Loads all that a scan will need."""
    scan, _ = synthetic_abdomen(spacing_mm=(4, 4, 9))
    render_files(settings.segmenter(threads).run(scan, settings.options), settings.options.formats)
