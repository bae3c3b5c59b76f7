"""A batch's tables, written together with its index pages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from liverflow.store.changes import CHANGE_COLUMNS, change_table
from liverflow.store.derivative import derivative_files
from liverflow.store.index import CHANGES_NAME, index_pages
from liverflow.store.lesion_pairs import lesions_of, remove_outdated
from liverflow.store.lesion_tables import followed_pairs, lesion_tables
from liverflow.store.report_changes import write_changes
from liverflow.store.rows import LEFT_OUT, TABLE_NAME, Row
from liverflow.store.tables import replace_tables
from liverflow.store.workspace import Workspace, read_marker
from liverflow.writers.tables import csv_bytes

LONG_TABLE_NAME = "results-long.csv"
LEFT_OUT_NAME = "left-out.csv"
COLUMNS = tuple(takewhile(lambda name: name != "codes", (field.name for field in fields(Row))))
_IDENTIFIERS = ("patient_id", "study_date")


def rows_in_table(rows: Sequence[Row], marker: Mapping[str, Any]) -> list[Row]:
    """Those that have a line, each with its subject and visit."""
    rows = [row for row in rows if row.status != LEFT_OUT]
    if not marker.get("identify"):
        return rows
    # DICOM studies then tell whose they are, and of when.
    return [
        row if row.subject else replace(row, subject=row.patient_id, visit=row.study_date) for row in rows
    ]


def write_summary(workspace: Workspace, rows: Sequence[Row], settings: Mapping[str, Any]) -> list[Path]:
    """Replace the tables and the pages. Any that is not as we wrote it is renamed; return those new paths."""
    directory = workspace.directory
    marker = {**read_marker(directory, "batch"), **settings}
    left_out = [(row.input, row.cause) for row in rows if row.status == LEFT_OUT]
    rows = rows_in_table(rows, marker)
    pairs = followed_pairs(directory, rows)
    remove_outdated(directory, (each.pair for each in pairs))
    contents = {
        TABLE_NAME: _table(rows, marker),
        LONG_TABLE_NAME: csv_bytes(_LONG_COLUMNS, _long_rows(rows)),
        **index_pages(rows, marker, pairs),
        **lesion_tables(rows, pairs),
        **dict(derivative_files(directory, rows, marker.get("raw_link")) if marker.get("bids") else ()),
    }
    if left_out:
        contents[LEFT_OUT_NAME] = csv_bytes(("input", "reason"), left_out)
    if changes := change_table(rows):
        contents[CHANGES_NAME] = csv_bytes(CHANGE_COLUMNS, map(vars, changes))
    set_aside = replace_tables(workspace, contents, marker)
    write_changes(directory, rows, pairs)
    return set_aside


def _table(rows: Sequence[Row], marker: Mapping[str, Any]) -> bytes:
    left_out: tuple[str, ...] = ()
    if not marker.get("identify", any(row.patient_id for row in rows)):
        left_out += _IDENTIFIERS
    if not marker.get("fat_fraction") and all(row.signal_fat_fraction_percent is None for row in rows):
        left_out += ("signal_fat_fraction_percent",)
    own = [name for name in COLUMNS if name not in left_out]
    figures = [dict(_wide_cells(row)) for row in rows]
    measured = list(dict.fromkeys(name for cells in figures for name in cells))
    listed = list(dict.fromkeys(name for row in rows for name in row.listed))
    headings = [f"list_{name}" if name in COLUMNS or name in measured else name for name in listed]
    return csv_bytes(
        own + measured + headings,
        (
            [*(getattr(row, name) for name in own), *map(cells.get, measured), *map(row.listed.get, listed)]
            for row, cells in zip(rows, figures, strict=True)
        ),
    )


def _wide_cells(row: Row) -> Iterator[tuple[str, float | str | None]]:
    """Each further region's volume and share, and each map's median and coverage."""
    if row.operation:
        yield "operation", row.operation
    standings = [lesion.status for lesion in lesions_of(row)]
    if standings and row.verdict != "rejected":
        yield "lesion_count", standings.count("confirmed") or None
        yield "lesion_candidates", standings.count("candidate")
    for structure, measures in row.measures.items():
        for measure, value in measures.items():
            of_a_part = structure != "liver" and measure in ("volume_ml", "share_percent")
            if (
                of_a_part
                or measure.endswith(("_median", "_coverage_percent"))
                or measure in ("area_cm2", "mean_hu")
            ):
                yield f"{structure}_{measure}", value


_LONG_COLUMNS = ("subject", "visit", "structure", "measure", "value", "status", "input", "folder")


def _long_rows(rows: Sequence[Row]) -> Iterator[tuple[object, ...]]:
    for row in rows:
        for structure, measures in (row.measures or {"liver": {"volume_ml": None}}).items():
            status = row.statuses.get(structure, row.status)
            for measure, value in measures.items():
                yield row.subject, row.visit, structure, measure, value, status, row.input, row.folder
