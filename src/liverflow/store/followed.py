"""The subjects with several visits, as the index shows them: those who changed come first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import log

from liverflow.store.changes import MeasureOverVisits, measures_over_visits, uncompared
from liverflow.store.rows import Row

MOST_IN_A_GROUP = 120
_LEAST_PLOTTED_FACTOR = 1.3  # so that the band of the repeatability never fills a plot
# Beside the liver's volume and its maps, these are the figures that a subject is followed for.
_TITLES = {
    ("remnant", "share_percent"): ("Functional remnant", "%"),
    ("lesion", "volume_ml"): ("Confirmed lesions", "mL"),
    ("liver", "signal_fat_fraction_percent"): ("Signal fat fraction", "%"),
}


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    course: MeasureOverVisits


@dataclass(frozen=True)
class Subject:
    name: str
    liver: MeasureOverVisits | None  # its volume
    figures: Sequence[Figure]

    @property
    def has_changed(self) -> bool:
        return self.liver is not None and any(c.exceeds_repeatability == "yes" for c in self.liver.changes)

    @property
    def courses(self) -> list[MeasureOverVisits]:
        return [*filter(None, [self.liver]), *(figure.course for figure in self.figures)]

    @property
    def visits(self) -> list[Row]:
        return [visit.row for visit in self.courses[0].all_visits]

    @property
    def largest_change_percent(self) -> float:
        """Of the figures for which it stands in its group."""
        leading = (
            self.courses[:1] if self.has_changed or not self.figures else [f.course for f in self.figures]
        )
        return max(abs(change.change_percent or 0) for course in leading for change in course.changes)


@dataclass(frozen=True)
class FollowUp:
    changed: Sequence[Subject]  # in liver volume, by more than the repeatability
    with_figures: Sequence[Subject]  # of the others, those with figures that have no known repeatability
    steady: Sequence[Subject]
    uncompared: Sequence[tuple[str, list[Row], str]]
    reach: float  # the logarithm of the largest factor, from a first visit, that a plot must hold

    def height(self, ratio: float) -> float:
        """From -1 to 1. All plots share this scale, so that a large change looks large."""
        return log(ratio) / self.reach


def follow_up(rows: Sequence[Row]) -> FollowUp | None:
    """None unless some subject has two visits."""
    own = defaultdict(list)
    for course in measures_over_visits(rows):
        own[course.subject].append(course)
    subjects = [subject for name, its in own.items() if (subject := _subject(name, its)).courses]
    subjects.sort(key=lambda subject: -subject.largest_change_percent)
    left_out = sorted(uncompared(rows), key=lambda each: len(each[1]) == 1)
    if not subjects and all(len(visits) == 1 for _, visits, _ in left_out):
        return None
    livers = [subject.liver.values for subject in subjects if subject.liver]
    ratios = [_LEAST_PLOTTED_FACTOR, *(value / values[0] for values in livers for value in values)]
    return FollowUp(
        [subject for subject in subjects if subject.has_changed],
        [subject for subject in subjects if not subject.has_changed and subject.figures],
        [subject for subject in subjects if not subject.has_changed and not subject.figures],
        left_out,
        max(abs(log(ratio)) for ratio in ratios),
    )


def _subject(name: str, its: Sequence[MeasureOverVisits]) -> Subject:
    liver, figures = None, []
    for course in its:
        structure, measure = what = course.structure, course.measure
        if what == ("liver", "volume_ml"):
            liver = course if min(course.values) > 0 else None
        elif what in _TITLES:
            figures.append(Figure(*_TITLES[what], course))
        elif structure == "liver" and measure.endswith("_median"):
            figures.append(Figure(f"Median of {measure.removesuffix('_median')}", "", course))
        elif structure == "liver" and measure.endswith("_iron_mg_per_g"):
            figures.append(Figure("Liver iron", "mg/g", course))
    return Subject(name, liver, figures)
