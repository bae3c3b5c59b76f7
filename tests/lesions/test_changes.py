"""What may be said of a lesion that only one visit has."""

import pytest
from msgspec import to_builtins

from liverflow.store.lesion_changes import lesion_changes
from liverflow.store.lesion_pairs import Comparison, Link, visit_pairs
from liverflow.store.rows import Row
from liverflow.writers.record import describe
from tests.lesions.made import ball, completed, lesion

SMALL, LARGE = ball((15, 15, 15), 3), ball((40, 25, 20), 6)


def visit(name, *lesions, checked=True, status="ok"):
    listed = to_builtins(describe(completed(*lesions), identify=False).lesions)
    return Row(name, status, folder=name, subject="s", visit=name, lesions=listed, lesions_checked=checked)


@pytest.mark.parametrize(
    ("checked", "is_aligned", "is_imaged", "event", "cause"),
    [
        (True, True, True, "gone", None),
        (False, True, True, "unmatched", "Nobody has confirmed"),
        (True, False, True, "unmatched", "could not be aligned"),
        (True, True, False, "unmatched", "outside the image"),
    ],
)
def test_gone_is_said_only_of_a_place_that_a_person_could_see(checked, is_aligned, is_imaged, event, cause):
    (pair,) = visit_pairs([visit("a", lesion(1, LARGE)), visit("b", checked=checked)])
    change, total = lesion_changes(pair, Comparison(is_aligned, (Link((1,), (), is_imaged),)))
    expected = None if cause else -100
    assert (change.event, change.volume_change_percent, total.diameter_change_percent) == (
        event,
        expected,
        expected,
    )
    assert cause in change.note if cause else change.note is None


def test_candidates_enter_no_pair_and_a_visit_without_a_say_is_bridged():
    proposed = visit("b", lesion(1, LARGE, "candidate"), checked=False)
    rows = [visit("a", lesion(1, SMALL)), proposed, visit("c", lesion(1, SMALL))]
    pairs = [(*(row.visit for row in pair.rows), *pair.before, *pair.after) for pair in visit_pairs(rows)]
    assert pairs == [("a", "b", 1), ("a", "c", 1, 1), ("b", "c", 1)]
    assert not list(visit_pairs([proposed, proposed]))


def test_a_merged_lesion_is_set_against_the_sum_of_its_parts():
    (pair,) = visit_pairs([visit("a", lesion(1, SMALL), lesion(2, LARGE)), visit("b", lesion(1, LARGE))])
    change, _ = lesion_changes(pair, Comparison(True, (Link((1, 2), (1,)),)))
    assert change.event == "merged"
    assert change.volume_change_percent == pytest.approx(100 * LARGE.sum() / (SMALL | LARGE).sum() - 100)
