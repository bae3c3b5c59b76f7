"""What became of each confirmed lesion between two visits. It gives no category of response."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from liverflow.results.record import LesionRecord
from liverflow.store.lesion_pairs import Comparison, Link, VisitPair, is_comparable

Event = Literal[
    "grown", "shrunk", "same_size", "matched", "merged", "split", "new", "gone", "unmatched", "all_lesions"
]


@dataclass(frozen=True)
class LesionChange:
    """Where a side has several lesions, its volume and its diameter are their sums."""

    event: Event
    from_lesions: tuple[int, ...]
    to_lesions: tuple[int, ...]
    from_volume_ml: float | None
    to_volume_ml: float | None
    from_diameter_mm: float | None
    to_diameter_mm: float | None
    matched_by: Literal["alignment", "person"] | None = None
    note: str | None = None

    @property
    def volume_change_percent(self) -> float | None:
        return _percent(self.from_volume_ml, self.to_volume_ml)

    @property
    def diameter_change_mm(self) -> float | None:
        old, new = self.from_diameter_mm, self.to_diameter_mm
        return None if old is None or new is None else new - old

    @property
    def diameter_change_percent(self) -> float | None:
        return _percent(self.from_diameter_mm, self.to_diameter_mm)


def _percent(old: float | None, new: float | None) -> float | None:
    return 100 * (new - old) / old if old and new is not None else None


def lesion_changes(pair: VisitPair, comparison: Comparison | None) -> list[LesionChange]:
    """One for each link, in their order, and last one for all the lesions together."""
    if comparison is None:
        links = [Link((number,), ()) for number in pair.before] + [
            Link((), (number,)) for number in pair.after
        ]
        reason = _why_not_compared(pair)
        changes = [replace(_sizes(pair, link, "unmatched"), note=reason) for link in links]
    else:
        stated = pair.stated
        changes = [
            _change(pair, link, comparison, is_stated=any(number in stated for number in link.later))
            for link in comparison.links
        ]
    return [*changes, _of_all(pair, changes, comparison)]


def _sizes(pair: VisitPair, link: Link, event: Event) -> LesionChange:
    sides = [pair.before[number] for number in link.earlier], [pair.after[number] for number in link.later]
    (old_ml, old_mm), (new_ml, new_mm) = map(_sums, sides)
    return LesionChange(event, link.earlier, link.later, old_ml, new_ml, old_mm, new_mm)


def _sums(lesions: Sequence[LesionRecord]) -> tuple[float | None, float | None]:
    if not lesions or any(lesion.outline_status != "ok" for lesion in lesions):
        return None, None
    volume_ml = sum(lesion.volume_ml or 0 for lesion in lesions)
    return volume_ml, sum(lesion.longest_diameter_mm or 0 for lesion in lesions)


def _change(pair: VisitPair, link: Link, comparison: Comparison, *, is_stated: bool) -> LesionChange:
    change = _sizes(pair, link, "unmatched")
    if link.earlier and link.later:
        percent = change.volume_change_percent
        note = "The end of an image cuts through it, so its size is not known." if percent is None else None
        by: Literal["alignment", "person"] = "person" if is_stated else "alignment"
        return replace(change, event=_event(link, percent), matched_by=by, note=note)
    if is_stated:
        return replace(change, event="new", from_volume_ml=0, from_diameter_mm=0, matched_by="person")
    lacking = pair.later.row if link.earlier else pair.earlier.row
    is_all_stated = bool(link.earlier and pair.after) and pair.stated.keys() == pair.after.keys()
    if not comparison.is_aligned and not is_all_stated:
        return replace(change, note="The two livers could not be aligned. Match it on the review page.")
    if not link.is_imaged:
        return replace(change, note=f"Its place lies outside the image of visit {lacking.visit}.")
    if not lacking.lesions_checked:
        return replace(
            change, note=f"Nobody has confirmed that all lesions of visit {lacking.visit} are marked."
        )
    if link.earlier:
        return replace(change, event="gone", to_volume_ml=0, to_diameter_mm=0)
    return replace(change, event="new", from_volume_ml=0, from_diameter_mm=0)


def _event(link: Link, volume_change_percent: float | None) -> Event:
    if len(link.earlier) > 1 or len(link.later) > 1:
        return "merged" if len(link.earlier) >= len(link.later) else "split"
    if volume_change_percent is None:
        return "matched"
    if round(volume_change_percent, 1) == 0:
        return "same_size"
    return "grown" if volume_change_percent > 0 else "shrunk"


def _of_all(pair: VisitPair, changes: Sequence[LesionChange], comparison: Comparison | None) -> LesionChange:
    """The burden and the sum of diameters, if every lesion is accounted for at both visits."""
    total = LesionChange("all_lesions", tuple(pair.before), tuple(pair.after), None, None, None, None)
    if comparison is None:
        return replace(total, note=_why_not_compared(pair))
    if any(change.event == "unmatched" for change in changes):
        return replace(total, note="There is no sum while a lesion is unmatched.")
    sizes = [
        (change.from_volume_ml, change.to_volume_ml, change.from_diameter_mm, change.to_diameter_mm)
        for change in changes
    ]
    if any(None in each for each in sizes):
        return replace(total, note="There is no sum, as the size of a lesion is not known.")
    old_ml, new_ml, old_mm, new_mm = (sum(filter(None, column)) for column in zip(*sizes, strict=True))
    is_complete = all(row.lesions_checked for row in pair.rows)
    note = None if is_complete else "These are the lesions that are confirmed so far."
    return LesionChange(
        "all_lesions", total.from_lesions, total.to_lesions, old_ml, new_ml, old_mm, new_mm, note=note
    )


def _why_not_compared(pair: VisitPair) -> str:
    for row in pair.rows:
        if not is_comparable(row):
            state = "was rejected" if row.verdict == "rejected" else f"has the status {row.status}"
            return f"Visit {row.visit} {state}."
    return "The two scans have not been compared yet. Run the batch again."
