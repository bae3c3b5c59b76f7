"""Where the image ends across an organ, on the synthetic abdomen and on a real scan."""

import numpy as np
import pytest

from benchmarks.checks.coverage import cut_scans, whole_scans
from liverflow.checks.coverage import judge_coverage
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import Volume
from testbed.cases import abdomens


@pytest.fixture(scope="module")
def phantom():
    return synthetic_abdomen()


def past_mm(scan, liver, direction, share=0.2):
    """The distance beyond a plane that takes `share` of the liver."""
    steps = np.array(direction) / np.linalg.norm(direction) @ scan.affine[:3, :3]
    along = sum(index * step for index, step in zip(np.indices(scan.shape, sparse=True), steps, strict=True))
    return along - np.quantile(along[liver], 1 - share)


def noise(scan, liver):
    return np.random.default_rng(0).rayleigh(0.08 * np.median(scan.array[liver]), scan.shape)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1), (1, -1, 0), (-1, 1, -1)])
@pytest.mark.parametrize("filling", [0, -1024, 30_000, "noise"])
def test_a_field_is_seen_to_end_whatever_fills_the_rest(phantom, direction, filling):
    scan, liver = phantom
    past = past_mm(scan, liver, direction)
    array = np.where(
        past > 0, noise(scan, liver) if filling == "noise" else filling, scan.array.astype(float)
    )
    assessment = judge_coverage(scan.with_array(array), liver & (past < -4))
    assert assessment.status == "partial"
    voxel = tuple(
        np.rint(np.linalg.solve(scan.affine, [*assessment.findings[0].position_mm, 1])[:3]).astype(int)
    )
    assert liver[voxel]
    assert -15 < past[voxel] <= 0


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1), (0, -1, -1)])
@pytest.mark.parametrize("kept", [0.2, 0.6])
def test_a_mask_that_stops_inside_a_fade_is_partial(phantom, direction, kept):
    scan, liver = phantom
    past = past_mm(scan, liver, direction)
    array = np.hypot(scan.array * np.clip(kept - past / 40, 0, 1), noise(scan, liver))
    assert judge_coverage(scan.with_array(array), liver & (past < 0)).status == "partial"


def test_a_mask_that_stops_deep_inside_the_image_is_not_cut_by_it(phantom):
    scan, liver = phantom
    assert judge_coverage(scan, liver & (past_mm(scan, liver, (-1, 0, 0)) < 0)).findings == ()


def test_the_position_does_not_depend_on_the_order_of_the_axes(phantom):
    scan, liver = phantom
    imaged = past_mm(scan, liver, (1, 1, 0)) < 0
    array, mask = scan.array * imaged, liver & imaged
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = scan.shape[0] - 1
    turned = Volume(array[::-1].transpose(2, 0, 1), (scan.affine @ flip)[:, [2, 0, 1, 3]])
    (one,) = judge_coverage(scan.with_array(array), mask).findings
    (other,) = judge_coverage(turned, mask[::-1].transpose(2, 0, 1)).findings
    assert other.position_mm == pytest.approx(one.position_mm)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 1), (40, 1, 7), (9, 9, 2)])
@pytest.mark.parametrize("spacing_mm", [0.1, 2, 30])
def test_a_tiny_scan_gets_an_assessment(shape, spacing_mm):
    scan = Volume(np.random.default_rng(0).random(shape), np.diag([spacing_mm] * 3 + [1]))
    assert judge_coverage(scan, np.ones(shape, bool)).findings
    assert judge_coverage(scan, np.zeros(shape, bool)).findings == ()


@pytest.fixture(scope="module")
def real(data):
    """Fat-suppressed T2, where the body wall is darkest."""
    return next(abdomens(data, ["37"]))[1]


@pytest.mark.parametrize(("scans", "status"), [(cut_scans, "partial"), (whole_scans, "ok")])
def test_a_real_liver_is_partial_only_when_cut(real, scans, status):
    altered = scans(real, real.liver, np.random.default_rng(0))
    assert [name for name, scan, mask in altered if judge_coverage(scan, mask).status != status] == []


def test_a_field_can_cut_the_spleen_alone(real):
    spleen = real.labels == 4
    away_mm = np.broadcast_to(real.along((-1, -1.5, 0)), spleen.shape)
    imaged = away_mm < np.quantile(away_mm[spleen], 0.8)
    scan = real.scan.with_array(real.array * imaged)
    assert judge_coverage(real.scan, spleen, "spleen").status == "ok"
    assert "cuts off the spleen's" in judge_coverage(scan, spleen & imaged, "spleen").findings[0].message
    assert judge_coverage(scan, real.liver & imaged).status == "ok"
