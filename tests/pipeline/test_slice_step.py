"""The rule for a flat liver. `benchmarks/checks/supplied.py` tries it with the network on real scans."""

import numpy as np
import pytest

from liverflow import Volume
from liverflow.checks.slice_step import step_doubts
from liverflow.segmentation.prediction import Prediction


@pytest.mark.parametrize(
    ("step_mm", "taller", "doubts"),
    [
        (5.5, {"uncertainty": 0.2}, 1),
        (5.5, {"uncertainty": 0.24}, 0),
        (5.5, {}, 0),
        (9, {"uncertainty": 0.2}, 0),
    ],
)
def test_a_flat_liver_is_doubted_if_the_network_is_surer_of_a_taller_scan(step_mm, taller, doubts):
    mask = np.ones((20, 20, 20), bool)
    scan = Volume(mask, np.diag([10, 10, step_mm, 1])[:, [2, 0, 1, 3]])

    def predict(other):
        assert other.spacing_mm.tolist() == [2 * step_mm, 10, 10]
        return Prediction(mask, taller)

    assert len(list(step_doubts(scan, Prediction(mask, {"uncertainty": 0.25}), predict))) == doubts
