"""Each subject's visits, in order of time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from liverflow.store.rows import Row

_DATE_HEADING = re.compile(r"((scan|study|visit|exam|mri?|ct) )?date|date of (scan|study|visit|exam)")
_TIME = r"(?:[T ]\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"((?:19|20)\d\d)(?:[-./](\d\d?)[-./](\d\d?)|(\d\d)(\d\d)){_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-./]) ?(\d\d?)\2 ?((?:19|20)\d\d){_TIME}")


@dataclass(frozen=True)
class Visit:
    row: Row
    day: int | None  # counted from any day, the same for all of a subject's visits


def visits_by_subject(rows: Sequence[Row]) -> dict[str, list[Visit]]:
    """Visits with a date are in its order. The others keep their places in the list."""
    rows = [row for row in rows if row.subject and row.visit]
    typed = _days([next(_date_cells(row), "") for row in rows])
    named = _days([row.visit or "" for row in rows])
    sources = (typed, named, [row.day for row in rows])
    places = defaultdict(list)
    for place, row in enumerate(rows):
        places[row.subject or ""].append(place)
    return {
        subject: _in_order([[Visit(rows[place], days[place]) for place in own] for days in sources])
        for subject, own in places.items()
    }


def _in_order(datings: list[list[Visit]]) -> list[Visit]:
    """By the first of the ways to date them that leaves the fewest without a day."""
    visits = min(datings, key=lambda dating: sum(visit.day is None for visit in dating))
    dated = iter(
        sorted((visit for visit in visits if visit.day is not None), key=lambda visit: visit.day or 0)
    )
    return [visit if visit.day is None else next(dated) for visit in visits]


def _date_cells(row: Row) -> Iterator[str]:
    for heading, cell in row.listed.items():
        if _DATE_HEADING.fullmatch(re.sub(r"[\W_]+", " ", heading).strip().lower()):
            yield cell


def _days(column: Sequence[str]) -> list[int | None]:
    """A column's dates. 03/04/2026 counts only where another of its cells shows which number is the day."""
    year_last = [found for text in column if (found := _YEAR_LAST.fullmatch(text))]
    is_day_first = any(int(found[1]) > 12 or found[2] == "." for found in year_last)
    is_month_first = any(int(found[3]) > 12 for found in year_last)

    def day_of(text: str) -> int | None:
        with suppress(ValueError):
            if found := _YEAR_FIRST.fullmatch(text):
                return date(*map(int, filter(None, found.groups()))).toordinal()
            if (found := _YEAR_LAST.fullmatch(text)) and is_day_first != is_month_first:
                day, month = (found[1], found[3]) if is_day_first else (found[3], found[1])
                return date(int(found[4]), int(month), int(day)).toordinal()
        return None

    return list(map(day_of, column))
