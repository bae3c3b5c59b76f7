import numpy as np

from liverflow.imaging.grid import enclosing
from liverflow.writers.report.layers import Layer


def test_a_layer_is_cut_and_thinned_as_the_whole_array_is():
    random = np.random.default_rng(0)
    for _ in range(300):
        whole = np.zeros((9, 8, 7), np.uint8)
        filled, box = (tuple(slice(*sorted(random.integers(0, n + 1, 2))) for n in whole.shape) for _ in "ab")
        whole[filled] = random.integers(0, 3, whole[filled].shape)
        layer = Layer.of(whole)
        assert np.array_equal(layer.within(box), whole[box])
        kept = [range(side.start, side.stop, random.integers(1, 4)) for side in box]
        grid = tuple(slice(0, len(indices)) for indices in kept)
        assert np.array_equal(layer.sliced(kept).within(grid), whole[np.ix_(*kept)])


def test_an_empty_box_does_not_widen_the_others():
    empty, box = (slice(0, 0),) * 3, (slice(2, 4), slice(3, 5), slice(1, 2))
    assert enclosing([empty, box]) == box
    assert enclosing([empty]) == enclosing([]) == empty
