"""A batch's tables of lesions, and of their changes between visits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from liverflow.results.record import LesionRecord
from liverflow.store.lesion_changes import LesionChange, lesion_changes
from liverflow.store.lesion_pairs import VisitPair, lesions_of, visit_pairs
from liverflow.store.rows import Row
from liverflow.writers.tables import csv_bytes

LESIONS_NAME = "lesions.csv"
LESION_CHANGES_NAME = "lesion-changes.csv"
_Cells = dict[str, object]


@dataclass(frozen=True)
class FollowedPair:
    pair: VisitPair
    changes: Sequence[LesionChange]  # the last is of all lesions together
    page: str | None  # that shows them side by side

    @property
    def summary(self) -> str:
        """Such as "2 grown, 1 new"."""
        counts = Counter(change.event.replace("_", " ") for change in self.changes[:-1])
        return ", ".join(f"{count} {event}" for event, count in counts.most_common())


def followed_pairs(directory: Path, rows: Sequence[Row]) -> list[FollowedPair]:
    followed = []
    for pair in visit_pairs(rows):
        comparison = pair.comparison(directory)
        page = f"{pair.name}.html" if comparison else None
        followed.append(FollowedPair(pair, lesion_changes(pair, comparison), page))
    return followed


def lesion_tables(rows: Sequence[Row], followed: Sequence[FollowedPair]) -> dict[str, bytes]:
    """By name, those that have any row."""
    tracks = _tracks(followed)
    tables = {
        LESIONS_NAME: [_lesion_cells(row, lesion, tracks) for row in rows for lesion in lesions_of(row)],
        LESION_CHANGES_NAME: [cells for each in followed for cells in _change_cells(each)],
    }
    return {
        name: csv_bytes(list(dict.fromkeys(column for cells in table for column in cells)), table)
        for name, table in tables.items()
        if table
    }


def _tracks(followed: Sequence[FollowedPair]) -> dict[tuple[str | None, int], int]:
    """For a lesion's folder and number, one number that stands for it at all its subject's visits."""
    tracks: dict[tuple[str | None, int], int] = {}
    counts = Counter[str]()
    for each in followed:
        earlier, later = each.pair.rows
        for change in each.changes[:-1]:
            lesions = [(earlier.folder, number) for number in change.from_lesions]
            lesions += [(later.folder, number) for number in change.to_lesions]
            if not (known := [tracks[lesion] for lesion in lesions if lesion in tracks]):
                counts[each.pair.subject] += 1
            for lesion in lesions:
                tracks.setdefault(lesion, min(known, default=counts[each.pair.subject]))
    return tracks


def _lesion_cells(row: Row, lesion: LesionRecord, tracks: dict[tuple[str | None, int], int]) -> _Cells:
    model = lesion.origin.model
    right_mm, anterior_mm, superior_mm = (round(at, 1) for at in lesion.position_mm)
    return {
        "subject": row.subject,
        "visit": row.visit,
        "number": lesion.number,
        "track": tracks.get((row.folder, lesion.number)),
        "status": lesion.status,
        "outline_status": lesion.outline_status,
        "volume_ml": _rounded(lesion.volume_ml, 3),
        "longest_diameter_mm": _rounded(lesion.longest_diameter_mm, 1),
        "diameter_image": lesion.diameter_image,
        "segment": lesion.segment,
        "right_mm": right_mm,
        "anterior_mm": anterior_mm,
        "superior_mm": superior_mm,
        "origin": lesion.origin.kind,
        "model_version": model and model.version,
        "model_licence": model and model.licence,
        "tracking_uid": lesion.tracking_uid,
        "input": row.input,
        "folder": row.folder,
        **{f"{name}_median": median and float(f"{median:.5g}") for name, median in lesion.maps.items()},
    }


def _change_cells(followed: FollowedPair) -> Iterator[_Cells]:
    pair = followed.pair
    earlier, later = pair.rows
    for change in followed.changes:
        yield {
            "subject": pair.subject,
            "from_visit": earlier.visit,
            "to_visit": later.visit,
            "days": pair.days,
            "event": change.event,
            "from_lesions": " ".join(map(str, change.from_lesions)),
            "to_lesions": " ".join(map(str, change.to_lesions)),
            "from_volume_ml": _rounded(change.from_volume_ml, 3),
            "to_volume_ml": _rounded(change.to_volume_ml, 3),
            "volume_change_percent": _rounded(change.volume_change_percent, 1),
            "from_diameter_mm": _rounded(change.from_diameter_mm, 1),
            "to_diameter_mm": _rounded(change.to_diameter_mm, 1),
            "diameter_change_mm": _rounded(change.diameter_change_mm, 1),
            "diameter_change_percent": _rounded(change.diameter_change_percent, 1),
            "matched_by": change.matched_by,
            "note": change.note,
            "pictures": followed.page,
        }


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
