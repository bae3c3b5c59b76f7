"""The results in a result, batch or node folder, as rows."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from msgspec import Struct

from liverflow.errors import InputError, OutdatedTableError, OutputError
from liverflow.results.record import FileName, ScanIdentity, converted
from liverflow.store import places
from liverflow.store.agreement import TableModel, in_agreement
from liverflow.store.contents import Contents
from liverflow.store.derivative import take_edited_copies
from liverflow.store.folder import ResultFolder
from liverflow.store.rows import LEFT_OUT, TABLE_NAME, Row
from liverflow.store.swap import locked
from liverflow.store.workspace import Workspace, marker_name, read_marker
from liverflow.system.files import read_json
from liverflow.system.walk import list_folder

RUN_NAME = "run.json"  # in a node's run
_ROWS_NAME = ".liverflow-rows.json"
_FIELDS = [field.name for field in fields(Row)]
_ROOT = "root"  # its key among a batch's places


class _Run(Struct):
    """What a node's `run.json` says of its row."""

    cause: str | None = None
    repeats: FileName | None = None
    is_reviewed: bool = False


def run_folders(study: Path) -> list[Path]:
    """A node's runs of one study, oldest first."""
    names = (entry.name for entry in list_folder(study).folders if re.fullmatch(r"run-[0-9]+", entry.name))
    return [study / name for name in sorted(names, key=lambda name: int(name.removeprefix("run-")))]


@dataclass(frozen=True)
class Collection:
    directory: Path

    def check(self) -> Contents | None:
        """Refuse any other folder. Return a result folder's contents, and nothing for a batch or node."""
        if read_marker(self.directory, "batch") or read_marker(self.directory, "listen"):
            return None
        contents = ResultFolder(self.directory).look()
        if not contents.has_result:
            raise InputError(contents.fault or f"{self.directory}: not a result, batch or node folder")
        return contents

    def rows(self) -> list[Row]:
        """As the table shows them."""
        return [row for row in self.shown(self.all_rows()) if row.status != LEFT_OUT]

    def shown(self, rows: Sequence[Row]) -> list[Row]:
        return in_agreement(rows, converted(read_marker(self.directory, "batch").get("model"), TableModel))

    def as_tabled(self, rows: Sequence[Row]) -> list[Row]:
        from liverflow.store.summary import rows_in_table

        return rows_in_table(self.shown(rows), read_marker(self.directory, "batch"))

    def all_rows(self) -> list[Row]:
        """As the folders are now. Of a node's study, the latest run that is not a repeat."""
        if contents := self.check():
            name = contents.record and contents.record.input
            return [Row(name or "scan", "pending", folder=".").refreshed(self.directory)]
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

        A run gives its `rows`, and `settings` for the marker. Return the rows as the folders are, and where
        any file that the user had edited now lies.
        """
        if not read_marker(self.directory, "batch"):
            return [], []
        from liverflow.store.summary import write_summary

        with locked(self.directory):
            rows = self._stored() if rows is None else rows
            moved = take_edited_copies(self.directory, rows)
            rows = [row.refreshed(self.directory) for row in rows]
            self._keep(rows)
            model = converted((read_marker(self.directory, "batch") | settings).get("model"), TableModel)
            return rows, moved + write_summary(Workspace(self.directory), in_agreement(rows, model), settings)

    def outdated(self) -> list[str]:
        """The names of the tables that `publish` could not replace, as another program holds them open."""
        return list(read_marker(self.directory, "batch").get("outdated", ()))

    def check_tables(self) -> None:
        if names := self.outdated():
            raise OutdatedTableError(
                f"{self.directory / names[0]}: is open in another program, and so is out of date. "
                "Every result is saved. Close it, and run the batch again."
            )

    def remember(self, root: Path, scans: Mapping[str, Path]) -> None:
        """Where a batch's ROOT or list lies, and each scan by its digest."""
        places.remember(
            {**scans, _ROOT: root}, self.directory, batch=read_marker(self.directory, "batch")["id"]
        )

    def roots(self) -> Iterator[Path]:
        """Where a batch's ROOT or list may be, the likeliest first."""
        from liverflow.store.converter import earlier_roots

        yield from self._recalled(_ROOT)
        yield from earlier_roots(self.directory / marker_name("batch"))

    def scan_paths(self, scan: ScanIdentity | None, name: str | None) -> Iterator[Path]:
        """Where a row's scan may be. `name` is the row's `input`."""
        if scan:
            yield from self._recalled(scan.voxels)
        if name:
            for root in (*self.roots(), self.directory):
                yield (root.parent if root.is_file() else root) / name

    def _recalled(self, key: str) -> Iterator[Path]:
        if batch := read_marker(self.directory, "batch").get("id"):
            yield from places.recalled(key, self.directory, batch=batch)

    def input_of(self, folder: ResultFolder) -> str | None:
        place = folder.path.resolve().relative_to(self.directory.resolve())
        if len(place.parts) > 1:  # a node's run
            return f"{place.parts[0]}/images"
        return next((row.input for row in self._stored() if row.folder == place.name), None)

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
        """Where the file of rows is gone, or damaged."""
        with suppress(OSError, ValueError, KeyError, TypeError, csv.Error):  # gone, or made the user's own
            with (self.directory / TABLE_NAME).open(newline="", encoding="utf-8-sig") as file:
                rows = converted([_row_of_table(cells) for cells in csv.DictReader(file)], list[Row])
            if rows is not None:
                return rows
        found = {
            entry.name: ResultFolder(Path(entry)).look() for entry in list_folder(self.directory).folders
        }
        return [
            Row((contents.record and contents.record.input) or name, "pending", folder=name)
            for name, contents in found.items()
            if contents.has_result
        ]

    def _studies(self, known: Mapping[str | None, Row]) -> Iterator[Row]:
        for study in list_folder(self.directory).folders:
            for folder in run_folders(Path(study))[-1:]:
                row = Row(f"{study.name}/images", "pending", folder=f"{study.name}/{folder.name}")
                if row.folder not in known:
                    run = converted(read_json(folder / RUN_NAME), _Run) or _Run()
                    if run.cause is not None:
                        row = row.without_result("failed", run.cause)
                    elif run.repeats and not run.is_reviewed:
                        row = replace(row, folder=f"{study.name}/{run.repeats}")
                yield known.get(row.folder, row) if row.folder else row


def _rows_in(stored: Mapping[str, Any]) -> list[Row] | None:
    """None if they are damaged. Rows with other fields than today's are read from their folders again."""
    names, rows = converted(stored.get("fields"), list[str]), converted(stored.get("rows"), list[list[Any]])
    if names is None or rows is None:
        return None
    stale = {} if names == _FIELDS else {"stamp": "", "job": ""}
    return converted([dict(zip(names, values, strict=False)) | stale for values in rows], list[Row])


def _row_of_table(cells: Mapping[str, str]) -> dict[str, str | None]:
    given = {key: cells.get(key) or None for key in ("status", "cause", "folder", "subject", "visit")}
    return given | {"input": re.sub(r"^'(?=\s*[-=+@])", "", cells["input"])}
