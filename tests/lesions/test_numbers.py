"""A lesion keeps its number and its UID, whatever happens to it and to the others."""

from dataclasses import replace

import numpy as np
import pytest

from liverflow.errors import InputError
from liverflow.segmentation.lesions import (
    SuppliedLesion,
    proposed_lesions,
    redrawn,
    supplied_lesions,
    with_earlier_identities,
)
from tests.lesions.made import DRAWN, FOUND, SCAN, ball, lesion, voxels

SMALL, MIDDLE, LARGE, FAR = (
    ball((10, 10, 10), 2),
    ball((30, 10, 10), 4),
    ball((30, 30, 20), 7),
    ball((50, 40, 30), 3),
)


def sizes(lesions):
    return {each.number: each.voxel_count for each in lesions if each.standing != "dismissed"}


def test_supplied_labels_keep_their_numbers_and_their_pieces_come_apart():
    parts = [SuppliedLesion(voxels(SMALL | LARGE), 7, DRAWN), SuppliedLesion(voxels(MIDDLE), 1, DRAWN)]
    lesions = supplied_lesions([SuppliedLesion(voxels(FAR), None, DRAWN), *parts])
    assert sizes(lesions) == {1: MIDDLE.sum(), 2: FAR.sum(), 3: SMALL.sum(), 7: LARGE.sum()}
    assert len({each.tracking_uid for each in lesions}) == 4
    assert supplied_lesions(parts)[-1].tracking_uid == lesions[-1].tracking_uid


def test_touching_labels_stay_two_and_a_joined_lesion_stays_one():
    left = LARGE & (np.indices(SCAN.shape)[0] < 30)
    halves = [SuppliedLesion(voxels(half), None, DRAWN) for half in (left, LARGE & ~left)]
    assert len(supplied_lesions(halves)) == 2
    (joined,) = supplied_lesions([SuppliedLesion(voxels(SMALL | FAR), 4, DRAWN, tracking_uid="2.25.1")])
    assert (joined.number, joined.tracking_uid) == (4, "2.25.1")


def test_a_mask_that_is_supplied_again_keeps_each_lesions_identity():
    def supplied(mask):
        return supplied_lesions([SuppliedLesion(voxels(mask), None, DRAWN)])

    before = supplied(MIDDLE | FAR | SMALL)
    before[1] = replace(before[1], follows=("2.25.7",))
    grown = ball((50, 40, 30), 5)
    after = with_earlier_identities(before, supplied(MIDDLE | grown | LARGE))
    assert sizes(after) == {1: MIDDLE.sum(), 2: grown.sum(), 4: LARGE.sum()}
    assert (after[1].tracking_uid, after[1].follows) == (before[1].tracking_uid, ("2.25.7",))
    again = with_earlier_identities(after, supplied(MIDDLE | grown | LARGE))
    assert [(r.number, r.standing, r.tracking_uid) for r in again] == [
        (r.number, r.standing, r.tracking_uid) for r in after
    ]


def test_dust_is_refused():
    dust = np.zeros(SCAN.shape, bool)
    dust[::2, ::2, ::2] = True
    with pytest.raises(InputError, match="15000 separate pieces"):
        supplied_lesions([SuppliedLesion(voxels(dust), None, DRAWN)])


def test_what_a_person_dismissed_is_not_proposed_again():
    known = [lesion(5, ball((31, 10, 10), 3), "dismissed")]
    fresh = proposed_lesions(voxels(SMALL | MIDDLE | LARGE), FOUND, known)
    assert sizes(fresh) == {6: LARGE.sum(), 7: SMALL.sum()}
    assert {each.standing for each in fresh} == {"candidate"}


def test_an_edit_of_the_map_changes_only_what_it_touches():
    before = [lesion(1, LARGE), lesion(2, MIDDLE, "candidate"), lesion(3, SMALL, "candidate"), lesion(4, FAR)]
    wider, new = ball((30, 10, 10), 5), ball((10, 40, 30), 2)
    after = redrawn(before, voxels(1 * (LARGE | new) + 2 * wider + 3 * SMALL), DRAWN)
    assert sizes(after) == {1: LARGE.sum(), 2: wider.sum(), 3: SMALL.sum(), 5: new.sum()}
    assert [each.standing for each in after] == [
        "confirmed",
        "candidate",
        "candidate",
        "dismissed",
        "confirmed",
    ]
    assert [each.tracking_uid for each in after[:4]] == [each.tracking_uid for each in before]
    assert after[2] is before[2]
    again = redrawn(after, voxels(1 * LARGE + 4 * new + 9 * SMALL), DRAWN)
    assert sizes(again) == {1: LARGE.sum(), 9: SMALL.sum(), 10: new.sum()}
