"""CT in Hounsfield units. No model trained on these scans."""

from dataclasses import replace

import numpy as np
import pytest

import liverflow
from liverflow.evaluation import dice
from liverflow.imaging.grid import crop, to_ras
from liverflow.readers import read_image


@pytest.fixture(scope="module")
def segmenter():
    return liverflow.Segmenter()


@pytest.fixture(scope="module")
def ct(data):
    """The file holds -160 to 240 HU in 8 bits. What lay below that window becomes air."""
    levels, labels = (
        to_ras(read_image(data / f"lits-ct/{part}/lits_011.nii.gz")) for part in ("images", "labels")
    )
    hounsfield = np.where(levels.array > 0, levels.array * (400 / 255) - 160, -1000).astype(np.int16)
    return liverflow.Volume(hounsfield, levels.affine, is_ct=True), labels.array > 0


def test_the_liver_is_found_whatever_lies_outside_the_window(segmenter, ct):
    scan, liver = ct
    result = segmenter.segment(scan)
    assert result.status == "ok"
    assert dice(result.mask, liver) > 0.93
    at_top, with_bone = (
        replace(scan, array=np.where(scan.array >= 239, hu, scan.array)) for hu in (250, 1800)
    )
    assert dice(segmenter.segment(with_bone).mask, segmenter.segment(at_top).mask) > 0.999


def test_a_cut_liver_is_partial(segmenter, ct):
    scan, liver = ct
    top = int(np.quantile(np.nonzero(liver)[2], 0.8))
    assert segmenter.segment(crop(scan, np.s_[0:, 0:, 0:top])).status == "partial"


def test_one_slice_has_an_outline(segmenter, ct):
    scan, liver = ct
    largest = int(liver.sum(axis=(0, 1)).argmax())
    box = np.s_[0:, 0:, largest : largest + 1]
    assert dice(segmenter.segment(crop(scan, box)).mask, liver[box]) > 0.9
