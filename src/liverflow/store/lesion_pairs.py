"""The pairs of visits whose lesions are compared, and what is kept of each comparison.

Matching needs both scans, so its answer is kept in a file that is named after all that it depends on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from liverflow.results.record import LesionRecord, converted
from liverflow.segmentation.findings import TRUSTED_STATUSES
from liverflow.store.rows import Row
from liverflow.store.visits import Visit, visits_by_subject
from liverflow.system.files import digest, read_json, remove
from liverflow.version import __version__

PAIRS_FOLDER = "lesion-pairs"


class Link(Struct, frozen=True):
    """The numbers of lesions that are the same disease. One side is empty if only one visit has it."""

    earlier: tuple[int, ...]
    later: tuple[int, ...]
    is_imaged: bool = True  # whether the visit that lacks it shows its place


class Comparison(Struct, frozen=True):
    is_aligned: bool
    links: tuple[Link, ...]


def lesions_of(row: Row) -> tuple[LesionRecord, ...]:
    return converted(row.lesions, tuple[LesionRecord, ...]) or ()


def confirmed_in(row: Row) -> dict[int, LesionRecord]:
    return {lesion.number: lesion for lesion in lesions_of(row) if lesion.status == "confirmed"}


def is_comparable(row: Row) -> bool:
    return row.status in TRUSTED_STATUSES and row.mask != "edited" and row.folder is not None


@dataclass(frozen=True)
class VisitPair:
    subject: str
    earlier: Visit
    later: Visit

    @cached_property
    def before(self) -> dict[int, LesionRecord]:
        """The confirmed lesions of the earlier visit, by number."""
        return confirmed_in(self.earlier.row)

    @cached_property
    def after(self) -> dict[int, LesionRecord]:
        return confirmed_in(self.later.row)

    @property
    def rows(self) -> tuple[Row, Row]:
        return self.earlier.row, self.later.row

    @property
    def days(self) -> int | None:
        return (
            None if self.earlier.day is None or self.later.day is None else self.later.day - self.earlier.day
        )

    @cached_property
    def name(self) -> str:
        """Of its files in a batch's folder, less their endings."""
        facts = [
            (row.visit, row.folder, row.scan, row.imaged_volume_ml, row.lesions, row.lesions_checked)
            for row in self.rows
        ]
        return f"{PAIRS_FOLDER}/{digest([__version__, self.subject, self.days, facts])[:16]}"

    def comparison(self, directory: Path) -> Comparison | None:
        if not all(map(is_comparable, self.rows)) or not (directory / f"{self.name}.html").exists():
            return None
        return converted(read_json(directory / f"{self.name}.json"), Comparison)

    @property
    def stated(self) -> dict[int, list[int]]:
        """A person's matches: for a later lesion's number, the earlier ones that it is."""
        numbers = {lesion.tracking_uid: number for number, lesion in self.before.items()}
        return {
            number: [numbers[uid] for uid in lesion.follows if uid in numbers]
            for number, lesion in self.after.items()
            if lesion.follows is not None and (not lesion.follows or numbers.keys() & set(lesion.follows))
        }


def visit_pairs(rows: Sequence[Row]) -> Iterator[VisitPair]:
    """Each visit with the next, and across any visit whose lesions cannot be compared."""
    if not any(row.lesions for row in rows):
        return
    for subject, visits in visits_by_subject(rows).items():
        marked = [place for place, visit in enumerate(visits) if _has_a_say(visit.row)]
        for first, second in sorted({*pairwise(range(len(visits))), *pairwise(marked)}):
            pair = VisitPair(subject, visits[first], visits[second])
            if pair.before or pair.after:
                yield pair


def remove_outdated(directory: Path, pairs: Iterable[VisitPair]) -> None:
    current = {directory / pair.name for pair in pairs}
    for ending in ("json", "html"):
        for path in (directory / PAIRS_FOLDER).glob(f"{'[0-9a-f]' * 16}.{ending}"):
            if path.with_suffix("") not in current:
                remove(path)


def _has_a_say(row: Row) -> bool:
    return is_comparable(row) and bool(row.lesions_checked or confirmed_in(row))
