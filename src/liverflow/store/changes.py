"""How each subject's figures change between visits."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

from liverflow.measurements.repeatability import LIVER_REPEATABILITY_PERCENT, differ_beyond_repeatability
from liverflow.store.rows import Row
from liverflow.store.visits import Visit, visits_by_subject

_SHARES = ("share_percent", "standard_urata_percent", "standard_vauthey_percent")
_FOLLOWED = ("volume_ml", "signal_fat_fraction_percent", "_median", "_iron_mg_per_g", *_SHARES)
_NUMBERED = re.compile(r"lesion_\d+")  # a number does not name the same lesion at another visit
_LIVER_VOLUME = ("liver", "volume_ml")
_ONE_VISIT = "There is only one visit."
_SAME_SETTING = 1.2  # the largest ratio of two echo times, field strengths or slice steps of one protocol


@dataclass(frozen=True)
class Change:
    """A figure at two visits. Where one of them lacks it, there is no change, and `note` says why."""

    subject: str
    structure: str
    measure: str
    from_visit: str | None
    to_visit: str | None
    from_value: float | None
    to_value: float | None = None
    change: float | None = None  # of a share, in percentage points
    change_percent: float | None = None  # of the earlier value
    repeatability_percent: float | None = None
    exceeds_repeatability: str = "unknown"  # this and the next two are `yes`, `no` or `unknown`
    sequence_changed: str = "unknown"
    model_changed: str = "unknown"
    days: int | None = None
    points_per_week: float | None = None  # of a remnant's share
    note: str | None = None


CHANGE_COLUMNS = [field.name for field in fields(Change)]


@dataclass(frozen=True)
class MeasureOverVisits:
    """One measure of one subject."""

    subject: str
    structure: str
    measure: str
    all_visits: Sequence[Visit]

    @cached_property
    def _places(self) -> list[int]:
        return [place for place, visit in enumerate(self.all_visits) if self._value(visit.row) is not None]

    @property
    def visits(self) -> list[Row]:
        """Those that have the figure."""
        return [self.all_visits[place].row for place in self._places]

    @cached_property
    def values(self) -> list[float]:
        return [self._value(row) or 0.0 for row in self.visits]

    @property
    def repeatability_percent(self) -> float | None:
        return LIVER_REPEATABILITY_PERCENT if (self.structure, self.measure) == _LIVER_VOLUME else None

    @cached_property
    def changes(self) -> list[Change]:
        """Among `visits`: from each to the next, then from the first to each later one."""
        places = self._places
        return [
            self._change(*pair) for pair in (*pairwise(places), *((places[0], each) for each in places[2:]))
        ]

    @property
    def gaps(self) -> list[Change]:
        """From each visit to the next, where the figure vanishes or appears, or a liver has no volume."""
        if len(self.all_visits) == 1:
            (visit,) = self.all_visits
            what = (self.subject, self.structure, self.measure)
            return [Change(*what, visit.row.visit, None, self._value(visit.row), note=_ONE_VISIT)]
        lacking = {1, 2} if (self.structure, self.measure) == _LIVER_VOLUME else {1}
        pairs = pairwise(range(len(self.all_visits)))
        return [self._change(*pair) for pair in pairs if len(set(pair).difference(self._places)) in lacking]

    def _value(self, row: Row) -> float | None:
        return row.measures.get(self.structure, {}).get(self.measure)

    def _change(self, first: int, second: int) -> Change:
        earlier, later = self.all_visits[first], self.all_visits[second]
        before, after, limit = earlier.row, later.row, self.repeatability_percent
        old, new = self._value(before), self._value(after)
        days = None if earlier.day is None or later.day is None else later.day - earlier.day
        what = (self.subject, self.structure, self.measure, before.visit, after.visit, old, new)
        if old is None or new is None:
            lacking = [row for row in (before, after) if self._value(row) is None]
            return Change(*what, days=days, note=" ".join(_why_none(row, self.structure) for row in lacking))
        models = [(row.mask, row.mask == "automatic" and row.model_version) for row in (before, after)]
        is_growth = self.structure == "remnant" and self.measure in _SHARES
        return Change(
            *what,
            change=float(f"{new - old:.6g}"),
            change_percent=round(100 * (new - old) / abs(old), 2) if old else None,
            repeatability_percent=limit,
            exceeds_repeatability=_word(None if limit is None else differ_beyond_repeatability(old, new)),
            sequence_changed=_word(_differs(before.sequence, after.sequence)),
            model_changed=_word(models[0] != models[1]),
            days=days,
            points_per_week=round(7 * (new - old) / days, 3) if is_growth and days else None,
        )


def measures_over_visits(rows: Sequence[Row]) -> Iterator[MeasureOverVisits]:
    """Each measure that a subject has at two or more visits."""
    return (course for course in _all_courses(rows) if len(course.visits) > 1)


def change_table(rows: Sequence[Row]) -> list[Change]:
    """Empty unless some subject has two visits."""
    found = list(_all_courses(rows))
    if all(len(course.all_visits) == 1 for course in found):
        return []
    return [change for course in found for change in (*course.changes, *course.gaps)]


def uncompared(rows: Sequence[Row]) -> list[tuple[str, list[Row], str]]:
    """The subjects without two liver volumes, each with its visits and the reason."""
    found = []
    for subject, visits in visits_by_subject(rows).items():
        own = [visit.row for visit in visits]
        lacking = [row for row in own if row.measures.get("liver", {}).get("volume_ml") is None]
        if len(own) - len(lacking) < 2:
            reasons = [_why_none(row, "liver") for row in lacking] if len(own) > 1 else [_ONE_VISIT]
            found.append((subject, own, " ".join(reasons)))
    return found


def _all_courses(rows: Sequence[Row]) -> Iterator[MeasureOverVisits]:
    for subject, visits in visits_by_subject(rows).items():
        measured = (
            (structure, measure)
            for visit in visits
            for structure, measures in visit.row.measures.items()
            for measure, value in measures.items()
            if value is not None and len(visits) > 1 and _is_followed(structure, measure)
        )
        yield from (
            MeasureOverVisits(subject, *what, visits) for what in dict.fromkeys((_LIVER_VOLUME, *measured))
        )


def _is_followed(structure: str, measure: str) -> bool:
    return (
        measure.endswith(_FOLLOWED) and measure != "imaged_volume_ml" and not _NUMBERED.fullmatch(structure)
    )


def _why_none(row: Row, structure: str) -> str:
    if row.verdict == "rejected":
        return f"Visit {row.visit} was rejected."
    if row.status != "ok":
        return f"Visit {row.visit} has the status {row.status}."
    if structure not in row.measures:
        return f"Visit {row.visit} has no outline of this structure."
    if (status := row.statuses.get(structure, "ok")) != "ok":
        return f"At visit {row.visit} this structure has the status {status}."
    return f"Visit {row.visit} does not have this figure."


def _differs(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool | None:
    """None if nothing that is known differs, but the sequences have no name to compare."""
    for key in one.keys() & other.keys():
        if isinstance(one[key], float):
            if max(one[key], other[key]) > _SAME_SETTING * min(one[key], other[key]):
                return True
        elif one[key] != other[key]:
            return True
    return False if one.keys() & other.keys() - {"slice_step_mm"} else None


def _word(answer: bool | None) -> str:
    return {True: "yes", False: "no", None: "unknown"}[answer]
