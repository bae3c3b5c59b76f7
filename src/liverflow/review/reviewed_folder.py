"""The folder under review: its queue, and the few cases that are kept open."""

from __future__ import annotations

import gc
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from liverflow.errors import InputError, LiverflowError
from liverflow.imaging.volume import Volume
from liverflow.pipeline.segmenter import Segmenter
from liverflow.review import display
from liverflow.review.case import Case
from liverflow.review.loose_notes import Note, add_note, key_of, read_notes
from liverflow.review.tools.terrain import CoarseScan
from liverflow.review.tools.water import Flood
from liverflow.store.collection import Collection
from liverflow.store.folder import ResultFolder
from liverflow.store.index import REVIEW_ORDER
from liverflow.store.rows import LEFT_OUT, Row

OPEN_CASES = 3  # the one before, this one and the next


class UnknownCaseError(InputError):
    """A name that is not in the queue."""


class ReviewedFolder:
    """The page names a case by its row's folder, and only the queue's own rows are ever opened.

    While `is_batch_running`, only one case is open, which leaves the memory to the batch. Every message for
    the page passes through `reword`.
    """

    def __init__(
        self,
        collection: Collection,
        *,
        reviewer: str,
        scans: Path | None = None,
        is_batch_running: Callable[[], bool] = lambda: False,
        reword: Callable[[str], str] = str,
    ) -> None:
        self._is_batch_running, self.reword = is_batch_running, reword
        self.collection, self.reviewer, self._scans = collection, reviewer, scans
        self._rows: dict[str | None, Row] = {}
        self._notes: list[Note] = []
        self._cases: OrderedDict[str, Future[Case]] = OrderedDict()
        self._lock, self._loading_network = Lock(), Lock()
        self._segmenter: Segmenter | None = None
        self._readers, self._preparer = ThreadPoolExecutor(OPEN_CASES), ThreadPoolExecutor(1)
        self._flow_is_loaded = False

    def close(self) -> None:
        for pool in (self._readers, self._preparer):
            pool.shutdown(wait=False, cancel_futures=True)

    def queue(self) -> list[dict[str, Any]]:
        """Worst first. Verdicts do not change the order."""
        rows = [row for row in self.collection.all_rows() if row.status != LEFT_OUT]
        for row in rows:
            if row.folder and (known := self._rows.get(row.folder)) and known.scan != row.scan:
                self.forget(row.folder)  # another series has taken its place
        self._rows |= {row.folder: row for row in rows}  # a row names no folder while a batch makes it again
        self._notes = read_notes(self.collection.directory)
        return [self._entry(row) for row in sorted(self.collection.shown(rows), key=_urgency)]

    def entry(self, name: str) -> dict[str, Any]:
        self._rows[name] = self._rows[name].refreshed(self.collection.directory)
        return self._entry(self.collection.shown([self._rows[name]])[0])

    def _entry(self, row: Row) -> dict[str, Any]:
        unsaved = row.folder is not None and self.collection.folder(row).unsaved_path.exists()
        key = key_of(row)
        notes = [each for each in self._notes if each.scan == key]
        return display.entry(row, unsaved=unsaved, notes=notes, reword=self.reword)

    def note_without_result(self, key: str, note: str) -> dict[str, Any]:
        """Returns the scan's entry."""
        row = next((row for row in self.collection.rows() if key_of(row) == key), None)
        if row is None:
            raise UnknownCaseError("There is no such scan in this folder.")
        add_note(self.collection.directory, key, self.reviewer, note)
        self._notes = read_notes(self.collection.directory)
        return self._entry(row)

    def case(self, name: str) -> Case:
        opening = self._opening(name)
        try:
            return opening.result()
        except BaseException:
            self.forget(name)  # the scan may be back next time
            raise

    def forget(self, name: str) -> None:
        with self._lock:
            self._cases.pop(name, None)

    def prepare(self, name: str, next_name: str | None, *, for_water: bool) -> None:
        """In the background: read the next case, and do the slow part of a first Pour or Drain on both."""
        names = [name, next_name] if next_name and not self._is_batch_running() else [name]
        for each in names:
            with suppress(LiverflowError):
                opening = self._opening(each)
                if for_water:
                    self._preparer.submit(self._prepare, each, opening)

    def _prepare(self, name: str, opening: Future[Case]) -> None:
        if self._cases.get(name) is opening:  # else the reviewer has gone past it
            opening.result().prepare()
        if not self._flow_is_loaded:  # numba takes a second over its first call
            empty = np.zeros((4, 4, 4), bool)
            Flood(CoarseScan(Volume(empty, np.eye(4)), empty, None), empty, np.zeros(3), adds=True).wet(0)
            self._flow_is_loaded = True

    def _opening(self, name: str) -> Future[Case]:
        if name not in self._rows:
            self.queue()
        if name not in self._rows:
            raise UnknownCaseError("There is no such result in this folder.")
        folder = self.collection.folder(self._rows[name])
        if not folder.path.resolve().is_relative_to(self.collection.directory.resolve()):
            raise UnknownCaseError("That result lies outside the folder under review.")
        with self._lock:
            if name not in self._cases:
                most_open = 1 if self._is_batch_running() else OPEN_CASES
                closes_others = len(self._cases) >= most_open
                while len(self._cases) >= most_open:
                    self._cases.popitem(last=False)
                self._cases[name] = self._readers.submit(self._read, folder, closes_others)
            self._cases.move_to_end(name)
            return self._cases[name]

    def _read(self, folder: ResultFolder, closes_others: bool) -> Case:
        if closes_others:
            gc.collect()  # a case refers to itself, so its voxels would stay until the next collection
        return Case(folder, self._scans, self._network)

    def _network(self) -> Segmenter:
        with self._loading_network:
            self._segmenter = self._segmenter or Segmenter()
            return self._segmenter


def _urgency(row: Row) -> tuple[int, int, float]:
    """By status; then by the number of findings, and the width of the volume's interval."""
    rank = -1 if row.mask == "edited" else REVIEW_ORDER.index(row.status)
    low, high = row.volume_interval_ml or (1, 1)
    return rank, -len(row.codes), low / (high or 1)
