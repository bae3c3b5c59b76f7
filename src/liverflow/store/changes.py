"""How each subject's figures change between visits."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

from liverflow.store.rows import Row

# Two scans of an unchanged organ differ by less than this, 19 times in 20: see `benchmarks.repeatability`.
REPEATABILITY_PERCENT = {("liver", "volume_ml"): 20.8}
_FOLLOWED = ("volume_ml", "signal_fat_fraction_percent", "_median", "_iron_mg_per_g")
_SAME_SETTING = 1.2  # the largest ratio of two echo times, field strengths or slice steps of one protocol


@dataclass(frozen=True)
class Change:
    subject: str
    structure: str
    measure: str
    from_visit: str | None
    to_visit: str | None
    from_value: float
    to_value: float
    change: float
    change_percent: float | None  # of the earlier value
    repeatability_percent: float | None
    exceeds_repeatability: str  # this and the next two are `yes`, `no` or `unknown`
    sequence_changed: str
    model_changed: str


CHANGE_COLUMNS = [field.name for field in fields(Change)]


@dataclass(frozen=True)
class Course:
    """One measure of one subject, at the two or more visits that have it."""

    subject: str
    structure: str
    measure: str
    visits: Sequence[Row]

    @cached_property
    def values(self) -> list[float]:
        return [row.measures[self.structure][self.measure] or 0.0 for row in self.visits]

    @property
    def repeatability_percent(self) -> float | None:
        return REPEATABILITY_PERCENT.get((self.structure, self.measure))

    @cached_property
    def changes(self) -> list[Change]:
        """From each visit to the next, and then from the first to each later one. The last spans them all."""
        count = len(self.visits)
        return [self._change(*pair) for pair in (*pairwise(range(count)), *((0, n) for n in range(2, count)))]

    def _change(self, first: int, second: int) -> Change:
        before, after, limit = self.visits[first], self.visits[second], self.repeatability_percent
        old, new = self.values[first], self.values[second]
        models = [(row.mask, row.mask == "automatic" and row.model_version) for row in (before, after)]
        return Change(
            *(self.subject, self.structure, self.measure, before.visit, after.visit, old, new),
            change=float(f"{new - old:.6g}"),
            change_percent=round(100 * (new - old) / abs(old), 2) if old else None,
            repeatability_percent=limit,
            exceeds_repeatability=_word(
                None if limit is None else 200 * abs(new - old) > limit * (new + old)
            ),
            sequence_changed=_word(_differs(before.sequence, after.sequence)),
            model_changed=_word(models[0] != models[1]),
        )


def courses(rows: Sequence[Row]) -> Iterator[Course]:
    subjects = defaultdict(list)
    for row in rows:
        if row.subject and row.visit:
            subjects[row.subject].append(row)
    for subject, visits in subjects.items():
        having = defaultdict(list)
        for row in _in_order(visits):
            for structure, measures in row.measures.items():
                for measure, value in measures.items():
                    if value is not None and measure.endswith(_FOLLOWED) and measure != "imaged_volume_ml":
                        having[structure, measure].append(row)
        yield from (Course(subject, *what, its) for what, its in having.items() if len(its) > 1)


def _in_order(visits: list[Row]) -> list[Row]:
    """By number where labels differ in one number, or are dates that start with the year; else as listed."""
    labels = [re.sub(r"^(\d{4})-(\d\d)-(\d\d)$", r"\1\2\3", row.visit or "") for row in visits]
    found = [
        re.fullmatch(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)", re.sub(r"(?<=[^\W\d])-", "", label)) for label in labels
    ]
    if not all(found) or len({(each[1].lower(), each[3].lower()) for each in found if each}) > 1:
        return visits
    numbers = [float(each[2]) for each in found if each]
    return [visits[place] for place in sorted(range(len(visits)), key=numbers.__getitem__)]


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
    return "unknown" if answer is None else "yes" if answer else "no"
