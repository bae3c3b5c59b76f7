"""The folder under review: its queue, and the few cases that are kept open."""

from __future__ import annotations

from collections import OrderedDict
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
from liverflow.review.tools.water import Flood, Landscape
from liverflow.store.collection import Collection
from liverflow.store.index import REVIEW_ORDER
from liverflow.store.rows import LEFT_OUT, Row

OPEN_CASES = 3  # the one before, this one and the next


class UnknownCaseError(InputError):
    """A name that is not in the queue."""


class Desk:
    """The page names a case by its row's folder, and only the queue's own rows are ever opened."""

    def __init__(self, collection: Collection, *, reviewer: str, scans: Path | None = None) -> None:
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
        return display.entry(row, unsaved=unsaved, notes=[each for each in self._notes if each.scan == key])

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

    def prepare(self, *names: str) -> None:
        """Get these ready for a pour in the background, in this order."""
        for name in names:
            with suppress(LiverflowError):
                self._preparer.submit(self._prepare, name, self._opening(name))

    def _prepare(self, name: str, opening: Future[Case]) -> None:
        if self._cases.get(name) is opening:  # else the reviewer has gone past it
            opening.result().prepare()
        if not self._flow_is_loaded:  # numba takes a second over its first call
            empty = np.zeros((4, 4, 4), bool)
            Flood(Landscape(Volume(empty, np.eye(4)), empty, None), empty, np.zeros(3), adds=True).wet(0)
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
                self._cases[name] = self._readers.submit(Case, folder, self._scans, self._network)
            self._cases.move_to_end(name)
            if len(self._cases) > OPEN_CASES:
                self._cases.popitem(last=False)
            return self._cases[name]

    def _network(self) -> Segmenter:
        with self._loading_network:
            self._segmenter = self._segmenter or Segmenter()
            return self._segmenter


def _urgency(row: Row) -> tuple[int, int, float]:
    """By status; then by the number of findings, and the width of the volume's interval."""
    low, high = row.volume_interval_ml or (1, 1)
    return -1 if row.mask == "edited" else REVIEW_ORDER.index(row.status), -len(row.codes), low / (high or 1)
