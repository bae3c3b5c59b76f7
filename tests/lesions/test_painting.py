"""The samples that the lesion network learns from."""

from dataclasses import replace

import numpy as np
import pytest

from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.training.lesions.samples import DOUBTFUL, draw_batch
from liverflow.training.network.subjects import LIVER, subject_from_mri


@pytest.fixture(scope="module")
def subject():
    return subject_from_mri(*synthetic_abdomen(seed=0, spacing_mm=(3, 3, 6)))


def test_a_batch_repeats_and_its_lesions_lie_in_the_liver_and_stand_out(subject):
    batch, again = (draw_batch([subject], seed=0, step=1) for _ in range(2))
    assert all(map(np.array_equal, batch, again)) and np.isfinite(batch.stacks).all()
    lesions, contrast = batch.lesions > 0.5, np.abs(batch.stacks[:, :, 1])
    assert lesions.any() and (batch.liver[lesions] > 0.4).all()
    assert np.median(contrast[lesions]) > 1.5 * np.median(contrast[(batch.liver > 0.9) & ~lesions])


def test_liver_that_may_hold_a_real_lesion_teaches_nothing(subject):
    below = np.indices(subject.organs.shape)[0] < np.median(subject.landmarks.liver[:, 0])
    doubted = replace(subject, organs=np.where(below & (subject.organs == LIVER), DOUBTFUL, subject.organs))
    shares = []
    for each in (subject, doubted):
        batches = [draw_batch([each], seed=0, step=step) for step in range(3)]
        shares.append(np.mean([(b.weights[(b.liver > 0.9) & (b.lesions == 0)] == 0).mean() for b in batches]))
    assert shares[0] < 0.001 and shares[1] > 0.05
