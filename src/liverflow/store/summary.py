"""A batch's tables and index pages."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote

from liverflow.results.privacy import WITHHELD
from liverflow.results.record import RESULT_NAME
from liverflow.store.changes import CHANGE_COLUMNS, Course, change_table, courses
from liverflow.store.contents import THUMBNAIL
from liverflow.store.derivative import derivative_files
from liverflow.store.rows import LEFT_OUT, TABLE_NAME, WITHHELD_FOLDER, Row
from liverflow.store.workspace import Workspace, marker_name, read_marker
from liverflow.system.files import checksum, file_checksum
from liverflow.writers.formats import FILE_NAMES
from liverflow.writers.report.pages import render_page
from liverflow.writers.tables import csv_bytes

LONG_TABLE_NAME = "results-long.csv"
CHANGES_NAME = "changes.csv"
LEFT_OUT_NAME = "left-out.csv"
PAGE_SIZE = 500
MOST_PLOTS = 240
REVIEW_ORDER = ("doubtful", "no_liver", "failed", "partial", "ok", "pending")
COLUMNS = tuple(takewhile(lambda name: name != "codes", (field.name for field in fields(Row))))
_IDENTIFIERS = ("patient_id", "study_date")


def page_name(number: int) -> str:
    return "index.html" if number == 1 else f"index-{number}.html"


def count_statuses(rows: Sequence[Row]) -> dict[str, int]:
    counts = Counter(row.status for row in rows)
    return {status: counts[status] for status in REVIEW_ORDER if status in counts}


def write_summary(workspace: Workspace, rows: Sequence[Row], settings: Mapping[str, Any]) -> list[Path]:
    """Replace the tables and the pages. Any that is not as we wrote it is renamed; return those new paths."""
    directory = workspace.directory
    marker = {**read_marker(directory, "batch"), **settings}
    left_out = [(row.input, row.cause) for row in rows if row.status == LEFT_OUT]
    rows = [row for row in rows if row.status != LEFT_OUT]
    if marker.get("identify"):  # DICOM studies then tell whose they are, and of when
        rows = [
            row if row.subject else replace(row, subject=row.patient_id, visit=row.study_date) for row in rows
        ]
    followed = list(courses(rows))
    contents = {
        TABLE_NAME: _table(rows, marker),
        LONG_TABLE_NAME: csv_bytes(_LONG_COLUMNS, _long_rows(rows)),
        **_pages(rows, marker, followed),
        **dict(derivative_files(directory, rows, marker.get("raw_link")) if marker.get("bids") else ()),
    }
    if left_out:
        contents[LEFT_OUT_NAME] = csv_bytes(("input", "reason"), left_out)
    if changes := change_table(rows):
        contents[CHANGES_NAME] = csv_bytes(CHANGE_COLUMNS, map(vars, changes))
    known = marker.get("summaries", {})
    found = {name: old for name in {*contents, *known} if (old := file_checksum(directory / name))}
    ours = {name: [old] for name, old in found.items() if old in known.get(name, ())}
    set_aside = [_set_aside(directory / name) for name in sorted(found.keys() - ours.keys())]
    # The old checksums stay beside the new ones, as a kill may come before a file is replaced.
    sums = ours | {name: [*ours.get(name, ()), checksum(content)] for name, content in contents.items()}
    workspace.write_json(directory / marker_name("batch"), marker | {"summaries": sums})
    for name, content in contents.items():
        if ours.get(name) != sums[name][-1:]:
            workspace.write(directory / name, content)
    for name in ours.keys() - contents.keys():  # left from a larger cohort
        (directory / name).unlink()
    return set_aside


def _set_aside(path: Path) -> Path:
    stem, dot, ending = path.name.partition(".")
    names = (path.with_name(f"{stem}-edited-{number}{dot}{ending}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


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


def _wide_cells(row: Row) -> Iterator[tuple[str, float | None]]:
    """Each further region's volume and share, and each map's median and coverage."""
    for structure, measures in row.measures.items():
        for measure, value in measures.items():
            of_a_part = structure != "liver" and measure in ("volume_ml", "share_percent")
            if of_a_part or measure.endswith(("_median", "_coverage_percent")) or measure == "area_cm2":
                yield f"{structure}_{measure}", value


_LONG_COLUMNS = ("subject", "visit", "structure", "measure", "value", "status", "input", "folder")


def _long_rows(rows: Sequence[Row]) -> Iterator[tuple[object, ...]]:
    for row in rows:
        for structure, measures in (row.measures or {"liver": {"volume_ml": None}}).items():
            status = row.statuses.get(structure, row.status)
            for measure, value in measures.items():
                yield row.subject, row.visit, structure, measure, value, status, row.input, row.folder


def _for_a_page(row: Row, line: int) -> Row:
    """Only the tables name the folders above a scan. A page refers to their line, as a spreadsheet counts."""
    bare = row.without_parents()
    if (row.folder or "")[:-12] == WITHHELD_FOLDER and not bare.input.lower().startswith("study"):
        bare = replace(bare, input=WITHHELD)
    return bare if bare.input == row.input else replace(bare, input=f"{bare.input} (table row {line})")


def _pages(rows: Sequence[Row], marker: Mapping[str, Any], followed: Sequence[Course]) -> dict[str, bytes]:
    if not marker.get("identify") and not marker.get("bids"):
        rows = [_for_a_page(row, line) for line, row in enumerate(rows, 2)]
    ranked = sorted(rows, key=lambda row: REVIEW_ORDER.index(row.status))
    pages = [ranked[start : start + PAGE_SIZE] for start in range(0, len(ranked), PAGE_SIZE)]
    names = [page_name(number) for number in range(1, len(pages) + 1)]
    plots = [course for course in followed if course.structure == "liver"]
    largest = sorted(plots, key=lambda course: -abs(course.changes[-1].change_percent or 0))[:MOST_PLOTS]
    drawn = set(map(id, largest))
    counts = count_statuses(rows)
    first_pages = {row.status: name for name, page in [*zip(names, pages, strict=True)][::-1] for row in page}
    details = FILE_NAMES["report"] if marker.get("report", True) else RESULT_NAME
    other_rows = [
        {
            "href": f"{quote(row.folder, errors='surrogateescape')}/{details}" if row.folder else name,
            "name": " · ".join(filter(None, (row.input, row.details))),
            "status": row.status,
            "words": row.search_words,
        }
        for name, page in zip(names[1:], pages[1:], strict=True)
        for row in page
    ]
    return {
        name: render_page(
            "cohort.html",
            rows=page,
            page=name,
            pages=names,
            counts=counts,
            first_pages=first_pages,
            table=TABLE_NAME,
            courses=[course for course in plots if id(course) in drawn and name == names[0]],
            courses_left_out=len(plots) - len(drawn),
            changes_table=CHANGES_NAME,
            thumbnail=THUMBNAIL,
            details=details,
            other_rows=other_rows,
        )
        for name, page in zip(names, pages, strict=True)
    }
