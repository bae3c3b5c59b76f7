"""`results.csv` and the index pages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from itertools import count
from operator import attrgetter
from pathlib import Path

from liverflow.cohort.rows import Row
from liverflow.files import writing
from liverflow.jobs.job import THUMBNAIL, Recipe
from liverflow.jobs.workspace import Workspace, marker_name, read_json
from liverflow.writers.formats import FILE_NAMES
from liverflow.writers.record import RESULT_NAME, checksum
from liverflow.writers.report.pages import render_page
from liverflow.writers.tables import csv_bytes

TABLE_NAME = "results.csv"
PAGE_SIZE = 500
REVIEW_ORDER = ("doubtful", "no_liver", "failed", "partial", "ok", "pending")
_IDENTIFIERS = ("patient_id", "study_date")


def page_name(number: int) -> str:
    return "index.html" if number == 1 else f"index-{number}.html"


def count_statuses(rows: Sequence[Row]) -> dict[str, int]:
    counts = Counter(row.status for row in rows)
    return {status: counts[status] for status in REVIEW_ORDER if status in counts}


def write_summary(workspace: Workspace, rows: Sequence[Row], recipe: Recipe) -> list[Path]:
    """Replace the table and the pages. Any that is not as we wrote it is renamed; return those new paths."""
    contents = {TABLE_NAME: _table(rows, recipe), **_pages(rows, recipe)}
    marker_path = workspace.directory / marker_name("batch")
    marker = read_json(marker_path)
    with writing(workspace.directory):
        found = {
            name: checksum(path.read_bytes())
            for name in {*contents, *marker.get("summaries", {})}
            if (path := workspace.directory / name).exists()
        }
        ours = {
            name: [old] for name, old in found.items() if old in marker.get("summaries", {}).get(name, ())
        }
        set_aside = [_set_aside(workspace.directory / name) for name in sorted(found.keys() - ours.keys())]
        # The old checksums stay beside the new ones, as a kill may come before a file is replaced.
        sums = ours | {name: [*ours.get(name, ()), checksum(content)] for name, content in contents.items()}
        workspace.write_json(marker_path, marker | {"summaries": sums})
        for name, content in contents.items():
            workspace.write(workspace.directory / name, content)
        for name in ours.keys() - contents.keys():  # left from a larger cohort
            (workspace.directory / name).unlink()
    return set_aside


def _set_aside(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _table(rows: Sequence[Row], recipe: Recipe) -> bytes:
    left_out: tuple[str, ...] = () if recipe.options.identify else _IDENTIFIERS
    left_out += () if recipe.options.fat_fraction else ("signal_fat_fraction_percent",)
    columns = [field.name for field in fields(Row) if field.name not in left_out]
    return csv_bytes(columns, map(attrgetter(*columns), rows))


def _pages(rows: Sequence[Row], recipe: Recipe) -> dict[str, bytes]:
    ranked = sorted(rows, key=lambda row: REVIEW_ORDER.index(row.status))
    pages = [ranked[start : start + PAGE_SIZE] for start in range(0, len(ranked), PAGE_SIZE)]
    names = [page_name(number) for number in range(1, len(pages) + 1)]
    counts = count_statuses(rows)
    first_pages = {row.status: name for name, page in [*zip(names, pages, strict=True)][::-1] for row in page}
    return {
        name: render_page(
            "cohort.html",
            rows=page,
            page=name,
            pages=names,
            counts=counts,
            first_pages=first_pages,
            table=TABLE_NAME,
            thumbnail=THUMBNAIL,
            details=FILE_NAMES["report"] if "report" in recipe.options.formats else RESULT_NAME,
        )
        for name, page in zip(names, pages, strict=True)
    }
