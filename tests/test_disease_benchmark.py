"""The benchmark's alterations keep their own promises."""

import numpy as np
import pytest

from testbed.cases import abdomens, altered
from testbed.painter.cuts import CUTS
from testbed.painter.diseases import DISEASES, RESECTIONS


@pytest.fixture(scope="module")
def patient(data):
    return next(abdomens(data, ["34"]))


@pytest.mark.parametrize("kind", DISEASES + RESECTIONS)
def test_a_disease_changes_the_liver_and_leaves_one(patient, kind):
    case, healthy = altered(*patient, kind, "test"), patient[1]
    changed = np.abs(case.scan.array - healthy.array) > 0.1 * healthy.healthy
    assert changed[healthy.liver].mean() > 0.02
    assert 0.35 < case.reference.sum() / healthy.liver.sum() < 2
    assert case.scores(case.reference) == pytest.approx((1, 0))


@pytest.mark.parametrize("kind", CUTS[:-1])
def test_a_cut_takes_5_to_40_percent_and_is_scored_against_the_whole_liver(patient, kind):
    case = altered(*patient, kind, "test")
    _, volume_error = case.scores(case.reference & (case.scan.array > 0))
    assert -0.401 < volume_error < -0.049


def test_the_seed_alone_decides(patient):
    first, again, other = (altered(*patient, DISEASES[1], seed).scan.array for seed in "aab")
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
