"""A batch's index pages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from liverflow.results.privacy import WITHHELD
from liverflow.results.record import RESULT_NAME
from liverflow.store.followed import MOST_IN_A_GROUP, follow_up
from liverflow.store.lesion_tables import LESION_CHANGES_NAME, FollowedPair
from liverflow.store.names import THUMBNAIL
from liverflow.store.rows import TABLE_NAME, WITHHELD_FOLDER, Row
from liverflow.writers.formats import FILE_NAMES
from liverflow.writers.report.pages import render_page

CHANGES_NAME = "changes.csv"
PAGE_SIZE = 500
REVIEW_ORDER = ("doubtful", "no_liver", "failed", "partial", "ok", "pending")


@dataclass(frozen=True)
class Card:
    row: Row
    place: str  # names it in the page's address

    @property
    def kinds(self) -> list[str]:
        """The filters that show it. Only a result can be reviewed, and skipping one is no review."""
        row = self.row
        if row.verdict in ("accepted", "rejected"):
            return [row.status, row.verdict]
        return [row.status] if row.status in ("failed", "pending") else [row.status, "unreviewed"]


def page_name(number: int) -> str:
    return "index.html" if number == 1 else f"index-{number}.html"


def count_statuses(rows: Sequence[Row]) -> dict[str, int]:
    counts = Counter[str](row.status for row in rows)
    return {status: counts[status] for status in REVIEW_ORDER if status in counts}


def index_pages(
    rows: Sequence[Row], marker: Mapping[str, Any], pairs: Sequence[FollowedPair] = ()
) -> dict[str, bytes]:
    """By their file names. `rows` are in the order of the table."""
    shows_parents = marker.get("identify") or marker.get("bids")
    cards = [
        Card(row if shows_parents else _for_a_page(row, line), row.folder or f"row {line}")
        for line, row in enumerate(rows, 2)
    ]
    cards.sort(key=lambda card: REVIEW_ORDER.index(card.row.status))
    starts = range(0, len(cards), PAGE_SIZE)
    pages = {page_name(number): cards[start : start + PAGE_SIZE] for number, start in enumerate(starts, 1)}
    details = FILE_NAMES["report"] if marker.get("report", True) else RESULT_NAME
    first = page_name(1)
    other_rows = [
        _listed(card, name, details) for name, page in pages.items() if name != first for card in page
    ]
    common = {
        "pages": list(pages),
        "counts": count_statuses(rows),
        "reviews": Counter(kind for card in cards for kind in card.kinds),
        "first_pages": {card.row.status: name for name, page in reversed(pages.items()) for card in page},
        "table": TABLE_NAME,
        "changes_table": CHANGES_NAME,
        "lesion_changes_table": LESION_CHANGES_NAME,
        "most_in_a_group": MOST_IN_A_GROUP,
        "thumbnail": THUMBNAIL,
        "details": details,
    }
    return {
        name: render_page(
            "cohort.html",
            cards=page,
            page=name,
            followed=follow_up(rows) if name == first else None,
            lesion_pairs=pairs if name == first else [],
            other_rows=other_rows if name == first else [],
            **common,
        )
        for name, page in pages.items()
    }


def _listed(card: Card, page: str, details: str) -> dict[str, str]:
    """What the first page needs to search a row of another, and to lead to it."""
    row = card.row
    return {
        "href": f"{quote(row.folder, errors='surrogateescape')}/{details}"
        if row.folder
        else f"{page}?at={card.place}",
        "name": " · ".join(filter(None, (row.input, row.details))),
        "status": row.status,
        "words": row.search_words,
        "kinds": " ".join(card.kinds),
        "place": card.place,
    }


def _for_a_page(row: Row, line: int) -> Row:
    """Only the tables name the folders above a scan. A page refers to their line, as a spreadsheet counts."""
    bare = row.without_parents()
    if (row.folder or "")[:-12] == WITHHELD_FOLDER and not bare.input.lower().startswith("study"):
        bare = replace(bare, input=WITHHELD)
    return bare if bare.input == row.input else replace(bare, input=f"{bare.input} (table row {line})")
