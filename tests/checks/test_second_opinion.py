import numpy as np
import pytest

from liverflow.checks.second_opinion import with_second_opinion
from liverflow.segmentation.findings import Assessment


def span(start, stop):
    return (np.arange(200) >= start) & (np.arange(200) < stop)


@pytest.mark.parametrize(
    ("own", "mask", "other", "expected"),
    [
        ("ok", span(3, 105), "ok", "ok"),
        ("partial", span(3, 105), "partial", "partial"),
        ("ok", span(0, 110), "ok", "doubtful"),
        ("ok", span(0, 90), "ok", "doubtful"),
        ("ok", span(15, 115), "ok", "doubtful"),
        ("ok", span(0, 100), "partial", "doubtful"),
        ("ok", span(0, 100), "doubtful", "doubtful"),
        ("ok", span(0, 100), "no_liver", "doubtful"),
    ],
)
def test_only_what_the_network_bears_out_stands(own, mask, other, expected):
    assert with_second_opinion(Assessment(own), mask, Assessment(other), span(0, 100)).status == expected
