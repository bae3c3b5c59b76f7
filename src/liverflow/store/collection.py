"""The results in a result, batch or node folder, as rows."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from liverflow.errors import InputError, OutputError
from liverflow.store.derivative import take_edited_copies
from liverflow.store.folder import ResultFolder
from liverflow.store.identity import follow
from liverflow.store.layouts import Run, StoredRow, fits
from liverflow.store.rows import LEFT_OUT, TABLE_NAME, Row
from liverflow.store.swap import locked
from liverflow.store.workspace import Workspace, read_marker
from liverflow.system.files import read_json
from liverflow.system.walk import list_folder

RUN_NAME = "run.json"  # in a node's run
_ROWS_NAME = ".liverflow-rows.json"
_FIELDS = [field.name for field in fields(Row)]


def run_folders(study: Path) -> list[Path]:
    """A node's runs of one study, oldest first."""
    names = (entry.name for entry in list_folder(study).folders if re.fullmatch(r"run-[0-9]+", entry.name))
    return [study / name for name in sorted(names, key=lambda name: int(name.removeprefix("run-")))]


@dataclass(frozen=True)
class Collection:
    directory: Path

    def check(self) -> Mapping[str, Any]:
        """Refuse any other folder. Return a result folder's record, and nothing for a batch or node."""
        if read_marker(self.directory, "batch") or read_marker(self.directory, "listen"):
            return {}
        if not (contents := ResultFolder(self.directory).look()).record:
            raise InputError(contents.fault or f"{self.directory}: not a result, batch or node folder")
        return contents.record

    def rows(self) -> list[Row]:
        return [row for row in self.all_rows() if row.status != LEFT_OUT]

    def all_rows(self) -> list[Row]:
        """As the folders are now. Of a node's study, the latest run that is not a repeat."""
        if record := self.check():
            return [Row(record["input"] or "scan", "pending", folder=".").refreshed(self.directory)]
        stored = self._stored()
        rows = [row.refreshed(self.directory) for row in stored]
        if sum(row is not old for row, old in zip(rows, stored, strict=True)) > len(rows) / 10:
            with suppress(OutputError), locked(self.directory):  # only to be quicker next time
                if self._stored() == stored:
                    self._keep(rows)
        return rows

    def folder(self, row: Row) -> ResultFolder:
        if row.folder is None:
            raise InputError(f"{row.input}: has no result")
        return ResultFolder(self.directory / row.folder)

    def publish(self, rows: Sequence[Row] | None = None, **settings: Any) -> tuple[list[Row], list[Path]]:
        """Write a batch's tables and pages, from what each folder holds at this moment.

        A run gives its `rows`, and `settings` for the marker. Return the rows as published, and where any
        file that the user had edited now lies.
        """
        if not read_marker(self.directory, "batch"):
            return [], []
        from liverflow.store.summary import write_summary

        with locked(self.directory):
            rows = self._stored() if rows is None else rows
            moved = take_edited_copies(self.directory, rows)
            rows = [row.refreshed(self.directory) for row in rows]
            self._keep(rows)
            return rows, moved + write_summary(Workspace(self.directory), rows, settings)

    def roots(self) -> Iterator[Path]:
        """Where a batch's ROOT or list may be."""
        marker = read_marker(self.directory, "batch")
        yield from follow(marker.get("root_trails", ()), self.directory)
        if marker.get("root"):  # of the first release
            yield Path(marker["root"])

    def scan_paths(self, folder: ResultFolder, at: Path | None) -> Iterator[Path]:
        """Where a folder's scan may be, if `at` is the new ROOT."""
        place = folder.path.resolve().relative_to(self.directory.resolve()).as_posix()
        for row in (row for row in self._stored() if row.folder == place):
            for root in [at] if at else [*self.roots(), self.directory]:
                yield (top := root.parent if root.is_file() else root) / row.input
                yield from follow(row.trails, top)

    def _stored(self) -> list[Row]:
        known = _rows_in(read_json(self.directory / _ROWS_NAME))
        if read_marker(self.directory, "listen"):
            return list(self._studies({row.folder: row for row in known or ()}))
        return self._from_table() if known is None else known

    def _keep(self, rows: Sequence[Row]) -> None:
        values = [[getattr(row, name) for name in _FIELDS] for row in rows]
        content = json.dumps({"fields": _FIELDS, "rows": values}).encode()
        Workspace(self.directory).write(self.directory / _ROWS_NAME, content)

    def _from_table(self) -> list[Row]:
        """Where an earlier release has written the folder."""
        with suppress(OSError, ValueError, KeyError, TypeError, csv.Error):  # gone, or made the user's own
            with (self.directory / TABLE_NAME).open(newline="", encoding="utf-8-sig") as file:
                rows = [_row_of_table(cells) for cells in csv.DictReader(file)]
            if _are_sound([{name: getattr(row, name) for name in _FIELDS} for row in rows]):
                return rows
        folders = {entry.name: ResultFolder(Path(entry)) for entry in list_folder(self.directory).folders}
        records = {name: folder.look().record for name, folder in folders.items()}
        return [
            Row(record["input"] or name, "pending", folder=name) for name, record in records.items() if record
        ]

    def _studies(self, known: Mapping[str | None, Row]) -> Iterator[Row]:
        for study in list_folder(self.directory).folders:
            for run in run_folders(Path(study))[-1:]:
                row = Row(f"{study.name}/images", "pending", folder=f"{study.name}/{run.name}")
                if row.folder not in known:
                    record = record if fits(record := read_json(run / RUN_NAME), Run) else {}
                    if "cause" in record:
                        row = row.without_result("failed", record["cause"])
                    elif "repeats" in record:
                        row = replace(row, folder=f"{study.name}/{record['repeats']}")
                yield known.get(row.folder, row) if row.folder else row


def _rows_in(stored: Mapping[str, Any]) -> list[Row] | None:
    if stored.get("fields") != _FIELDS or not fits(stored.get("rows"), list[list[Any]]):
        return None
    rows = [dict(zip(_FIELDS, values, strict=False)) for values in stored["rows"]]
    return [Row(**row) for row in rows] if _are_sound(rows) else None


def _are_sound(rows: list[dict[str, Any]]) -> bool:
    return fits(rows, list[Row]) and fits(rows, list[StoredRow])


def _row_of_table(cells: Mapping[str, str]) -> Row:
    name = re.sub(r"^'(?=\s*[-=+@])", "", cells["input"])
    given = {key: cells.get(key) or None for key in ("cause", "folder", "subject", "visit")}
    return replace(Row(name, cells["status"]), **given)  # type: ignore[arg-type]
