"""The change since the visit before, at the top of each later visit's report.

It depends on another scan's result, so a batch writes it into the finished report whenever its tables change.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from liverflow.errors import OutputError
from liverflow.store.changes import Change, MeasureOverVisits
from liverflow.store.folder import ResultFolder
from liverflow.store.followed import Subject, follow_up
from liverflow.store.lesion_tables import FollowedPair
from liverflow.store.rows import Row
from liverflow.writers.report.pages import render_page


def write_changes(directory: Path, rows: Sequence[Row], pairs: Sequence[FollowedPair]) -> None:
    """`rows` are those of the table."""
    found = follow_up(rows)
    subjects = [*found.changed, *found.with_figures, *found.steady] if found else []
    lesions = {tuple(row.folder for row in each.pair.rows): each for each in pairs}
    passages = {}
    for subject in subjects:
        for earlier, later, liver in _steps(subject.liver):
            passages[later.folder] = render_page(
                "report_change.html",
                liver=liver,
                figures=list(_figures(subject, earlier, later)),
                lesions=lesions.get((earlier.folder, later.folder)),
            )
    for row in rows:
        if row.folder:
            with suppress(OutputError):  # one folder that cannot be written must not hold up the tables
                ResultFolder(directory / row.folder).show_change(passages.get(row.folder, b""))


def _steps(course: MeasureOverVisits | None) -> Iterator[tuple[Row, Row, Change]]:
    """From each visit that has the figure to the next."""
    if course:
        yield from zip(course.visits, course.visits[1:], course.changes, strict=False)


def _figures(subject: Subject, earlier: Row, later: Row) -> Iterator[tuple[str, str, Change]]:
    for figure in subject.figures:
        for first, second, change in _steps(figure.course):
            if first is earlier and second is later:
                yield figure.title, figure.unit, change
