"""The batch that keeps a workspace up to date, in the background."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from threading import Condition, Lock, Thread
from typing import Any

from liverflow.app.bids_drops import with_bids
from liverflow.app.runner import StoppedError, WarmRunner
from liverflow.app.wording import for_the_app
from liverflow.app.workspace_folder import WorkspaceFolder
from liverflow.cohort.batch import run_batch
from liverflow.cohort.inputs import Input
from liverflow.cohort.stations import images_with_liver
from liverflow.errors import InputError, LiverflowError
from liverflow.jobs.settings import JobSettings
from liverflow.pipeline.options import Options
from liverflow.store.collection import Collection
from liverflow.store.rows import LEFT_OUT, TABLE_NAME
from liverflow.store.workspace import Workspace
from liverflow.system.paths import plain


class BackgroundBatch:
    """One run at a time. What is asked for during a run is done by the next."""

    def __init__(self, workspace: WorkspaceFolder) -> None:
        self.workspace, self._runner = workspace, WarmRunner()
        self.inputs: list[Input] = []  # as the latest run has found them
        self._changed, self._running_lock = Condition(), Lock()
        self._is_wanted = True  # scans may have been waiting since the last start
        self._is_running = self._is_cancelled = self._is_closed = False
        self._progress: dict[str, Any] | None = None
        self._failure: str | None = None
        self._left_out: list[str] = []
        self._runs = 0
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def is_busy(self) -> bool:
        with self._changed:
            return self._is_wanted or self._is_running

    def status(self) -> dict[str, Any]:
        """`version` changes whenever the queue may have."""
        with self._changed:
            is_busy, runs = self.is_busy(), self._runs
        table = self.workspace.directory / TABLE_NAME
        return {
            "isBusy": is_busy,
            "isCancelled": self._is_cancelled,
            "progress": self._progress,
            "failure": self._failure,
            "leftOut": self._left_out,
            "version": f"{runs} {table.exists() and table.stat().st_mtime_ns}",
        }

    def wake(self) -> None:
        with self._changed:
            self._is_wanted, self._is_cancelled, self._failure = True, False, None
            self._changed.notify()

    def cancel(self) -> None:
        """Finished results stay, and the other scans wait."""
        with self._changed:
            self._is_cancelled |= self.is_busy()
            self._is_wanted = False
            if self._is_running:
                self._runner.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No run is in progress within the block. One begins after it, unless the user has cancelled."""
        was_cancelled = self._is_cancelled
        self.cancel()
        try:
            with self._running_lock:
                yield
        finally:
            if not was_cancelled:
                self.wake()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._runner.stop()
            self._changed.notify()
        self._thread.join()

    def scan_of(self, folder: str | None, name: str) -> Input:
        """The one behind a row of the queue."""
        rows = Collection(self.workspace.directory).all_rows()
        with_results = {row.folder.rpartition("-")[2] for row in rows if row.folder}
        for scan in self.inputs:
            if folder and folder.endswith(f"-{scan.key}"):
                return scan
            if not folder and scan.key not in with_results and scan.row().input == name:
                return scan
        raise InputError("That scan is still being read, or is no longer in the workspace.")

    @cached_property
    def _plain_settings(self) -> JobSettings:
        return self._runner.default_settings()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_wanted or self._is_closed)
                if self._is_closed:
                    return
                self._runner.resume()
                self._is_wanted, self._is_running = False, True
                self._progress = None
            with self._running_lock:
                self._run()
            with self._changed:
                self._is_running, self._runs = False, self._runs + 1
            if not (self._is_wanted or self._failure):
                with suppress(StoppedError):
                    self._runner.warm_up(self._plain_settings)

    def _run(self) -> None:
        workspace = self.workspace
        self._left_out = []
        try:
            settings = replace(
                self._plain_settings, options=Options(structures=workspace.settings().structures)
            )
            try:
                run_batch(
                    workspace.scans,
                    workspace.directory,
                    settings,
                    self._runner,
                    progress=self._phase,
                    adjust=self._adjust,
                    least_publishing_interval_s=1,  # the user waits for the next result
                )
            except InputError:
                if not self._has_no_scan():
                    raise
            rows = Collection(workspace.directory).all_rows() if self.inputs else []
            self._left_out = [f"{row.input} ({row.cause})" for row in rows if row.status == LEFT_OUT]
        except StoppedError:
            pass
        except LiverflowError as error:
            self._failure = for_the_app(plain(str(error).replace(f"{workspace.scans}{os.sep}", "")))
        except Exception as error:  # the page must not wait for ever
            traceback.print_exc()
            self._failure = f"{type(error).__name__}: {error}"

    def _has_no_scan(self) -> bool:
        """`batch` refuses that, but a workspace may be empty, or hold only masks."""
        collection = Collection(self.workspace.directory)
        if not self.inputs:
            collection.publish([])
        return not collection.rows()

    def _adjust(self, found: list[Input], claimed: Workspace) -> list[Input]:
        choose_station = partial(images_with_liver, workspace=claimed, runner=self._runner)
        found = with_bids(found, self.workspace.result_folders(), choose_station)
        self.inputs = self.workspace.as_chosen(found)
        return self.inputs

    @contextmanager
    def _phase(self, name: str) -> Iterator[Callable[[int, int], None]]:
        def advance(done: int, total: int) -> None:
            self._runner.check()
            self._progress = {"phase": name, "done": done, "total": total}

        yield advance
