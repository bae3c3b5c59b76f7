"""`results.csv` and the index pages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from itertools import count
from operator import attrgetter

from liverflow.cohort.rows import Row
from liverflow.jobs.job import THUMBNAIL, Recipe
from liverflow.jobs.workspace import Workspace
from liverflow.writers import FILE_NAMES, RESULT_NAME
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


def write_summary(workspace: Workspace, rows: Sequence[Row], recipe: Recipe) -> None:
    left_out: tuple[str, ...] = () if recipe.options.identify else _IDENTIFIERS
    left_out += () if recipe.options.fat_fraction else ("signal_fat_fraction_percent",)
    columns = [field.name for field in fields(Row) if field.name not in left_out]
    workspace.write(workspace.directory / TABLE_NAME, csv_bytes(columns, map(attrgetter(*columns), rows)))

    ranked = sorted(rows, key=lambda row: REVIEW_ORDER.index(row.status))
    pages = [ranked[start : start + PAGE_SIZE] for start in range(0, len(ranked), PAGE_SIZE)]
    names = [page_name(number) for number in range(1, len(pages) + 1)]
    counts = count_statuses(rows)
    first_pages = {row.status: name for name, page in [*zip(names, pages, strict=True)][::-1] for row in page}
    for name, page in zip(names, pages, strict=True):
        content = render_page(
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
        workspace.write(workspace.directory / name, content)
    for number in count(len(pages) + 1):  # left from a larger cohort
        stale = workspace.directory / page_name(number)
        if not stale.exists():
            break
        stale.unlink()
