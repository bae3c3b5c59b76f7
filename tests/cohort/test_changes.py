"""The order of visits, and the change between them."""

from dataclasses import replace

import pytest

from liverflow.store.changes import change_table, measures_over_visits, uncompared
from liverflow.store.rows import Row


def visit(label, volume_ml, **more):
    known = {
        "mask": "automatic",
        "model_version": "1",
        "sequence": {"name": "vibe", "slice_step_mm": 3.0},
    } | more
    return Row("", "ok", subject="A", visit=label, measures={"liver": {"volume_ml": volume_ml}}, **known)


@pytest.mark.parametrize(
    ("labels", "order", "days"),
    [
        (["Day-7", "Day1"], [0, 1], None),
        (["11.2025", "03.2026"], [0, 1], None),
        (["1.9", "1.10"], [0, 1], None),
        (["2025-02-01", "2024-12-30", "2025-01-15"], [1, 2, 0], 33),
        (["20250201", "20241230"], [1, 0], 33),
        (["01/02/2025", "30/12/2024"], [1, 0], 33),
        (["02/01/2025", "12/30/2024"], [1, 0], 33),
        (["1.2.2025", "2.1.2025"], [1, 0], 30),
        (["02/01/2025", "01/02/2025"], [0, 1], None),
        (["2025-02-30", "2025-01-01"], [0, 1], None),
        (["baseline", "2025-03-01", "2025-01-01"], [0, 2, 1], None),
    ],
)
def test_visits_go_by_date_and_otherwise_as_listed(labels, order, days):
    (course,) = measures_over_visits([visit(label, 1000 + place) for place, label in enumerate(labels)])
    assert (course.values, course.changes[-1].days) == ([1000 + place for place in order], days)


def test_a_remnants_growth_is_in_points_a_week():
    rows = [
        replace(
            visit(label, 1500), listed={"Scan date": date}, measures={"remnant": {"share_percent": share}}
        )
        for label, date, share in (("after", "2026-01-29", 33.0), ("before", "2026-01-01", 21.0))
    ]
    (change,) = next(measures_over_visits(rows)).changes
    assert (change.from_visit, change.days, change.change, change.points_per_week) == ("before", 28, 12, 3)


def test_what_cannot_be_compared_is_a_row_that_says_why():
    liver, lesion = {"liver": {"volume_ml": 1500.0}}, {"volume_ml": 9.0}
    rows = [
        replace(visit("1", 0), measures={**liver, "segment_5": {"volume_ml": 200.0}, "lesion_1": lesion}),
        replace(visit("2", 0), measures={**liver, "lesion_1": lesion}),
        replace(visit("1", None), subject="B", status="failed", measures={}),
        replace(visit("2", None), subject="B", status="doubtful"),
        replace(visit("1", 1400), subject="C"),
    ]
    assert [(each.subject, each.structure, each.change, each.note) for each in change_table(rows)] == [
        ("A", "liver", 0, None),
        ("A", "segment_5", None, "Visit 2 has no outline of this structure."),
        ("B", "liver", None, "Visit 1 has the status failed. Visit 2 has the status doubtful."),
        ("C", "liver", None, "There is only one visit."),
    ]
    assert [subject for subject, _, _ in uncompared(rows)] == ["B", "C"]
    assert change_table(rows[-1:]) == []


def test_a_change_is_judged_and_flagged():
    rows = [
        visit("1", 1500),
        visit("2", None),
        visit("3", 1530, model_version="2"),
        visit("4", 2200, sequence={"name": "haste"}, model_version="2"),
        visit("5", 2200, sequence={"slice_step_mm": 3.1}, mask="supplied"),
    ]
    (course,) = measures_over_visits(rows)
    flags = [
        (
            each.from_visit,
            each.to_visit,
            each.exceeds_repeatability,
            each.sequence_changed,
            each.model_changed,
        )
        for each in course.changes
    ]
    assert flags == [
        ("1", "3", "no", "no", "yes"),
        ("3", "4", "yes", "yes", "no"),
        ("4", "5", "no", "unknown", "yes"),
        ("1", "4", "yes", "yes", "yes"),
        ("1", "5", "yes", "unknown", "yes"),
    ]
