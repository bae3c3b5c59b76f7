"""Lesions at two visits are matched by place, unless a person says otherwise."""

import numpy as np

from liverflow.measurements.lesion_matching import match_lesions
from tests.lesions.made import ball, lesion

SHIFT_MM = np.array([[8.0], [0], [-6]])


def matched(earlier, later, stated=None):
    """Each side is a list of centres and radii in voxels, at the earlier visit's place."""
    before = [lesion(n, ball(centre, radius)) for n, (centre, radius) in enumerate(earlier, 1)]
    after = [
        lesion(n, ball(centre + SHIFT_MM[:, 0] / 2, radius)) for n, (centre, radius) in enumerate(later, 1)
    ]
    matches = match_lesions(before, after, lambda at: at + SHIFT_MM, lambda at: at - SHIFT_MM, stated or {})
    return {tuple(tuple(each.number for each in side) for side in (m.earlier, m.later)) for m in matches}


def test_neighbours_keep_apart_though_the_alignment_is_a_little_off():
    earlier = [((10, 10, 20), 2), ((17, 10, 20), 2), ((40, 30, 20), 3)]
    later = [((20, 10, 20), 2), ((13, 10, 20), 3), ((20, 40, 20), 2)]
    assert matched(earlier, later) == {((1,), (2,)), ((2,), (1,)), ((3,), ()), ((), (3,))}


def test_two_that_grow_together_have_merged_and_the_reverse_has_split():
    two, one = [((20, 25, 20), 3), ((32, 25, 20), 4), ((44, 25, 20), 2)], [((26, 25, 20), 11)]
    assert matched(two, one) == {((1, 2), (1,)), ((3,), ())}
    assert matched(one, two) == {((1,), (1, 2)), ((), (3,))}


def test_a_persons_word_stands_and_frees_the_other_for_a_match_by_place():
    both = [((10, 10, 20), 3), ((40, 30, 20), 3)]
    assert matched(both, both, {1: [2]}) == {((2,), (1,)), ((1,), ()), ((), (2,))}
    assert matched(both, both, {1: []}) == {((2,), (2,)), ((1,), ()), ((), (1,))}
