import numpy as np
import pytest

from liverflow.checks.coverage import judge_coverage
from liverflow.checks.status import judge
from liverflow.imaging.grid import crop
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import Volume
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.prediction import Prediction

ALL = slice(0, None)


def ellipsoid(radii_mm=(90, 70, 65), spacing_mm=(3, 3, 4)):
    offsets = np.indices((80, 70, 50)) - np.array([39.5, 34.5, 24.5])[:, None, None, None]
    mask = sum((o * mm / r) ** 2 for o, mm, r in zip(offsets, (3, 3, 4), radii_mm, strict=True)) < 1
    image = mask + np.random.default_rng(0).random(mask.shape)
    return Volume(image, np.diag([*spacing_mm, 1.0])), mask


def codes(assessment):
    return [finding.code for finding in assessment.findings]


def test_a_whole_liver_within_its_limits_is_ok():
    scan, mask = ellipsoid()
    assessment = judge(scan, Prediction(mask, {"uncertainty": 0.1}), {"uncertainty": 0.2})
    assert (assessment.status, assessment.findings) == ("ok", ())


@pytest.mark.parametrize("evidence", [{"uncertainty": 0.3}, {"uncertainty": np.nan}, {}])
def test_bad_or_missing_evidence_is_doubtful(evidence):
    scan, mask = ellipsoid()
    assessment = judge(scan, Prediction(mask, evidence), {"uncertainty": 0.2})
    assert (assessment.status, codes(assessment)) == ("doubtful", ["uncertainty"])


def test_a_method_can_raise_its_own_doubt():
    scan, mask = ellipsoid()
    assert judge(scan, Prediction(mask, {}, doubts=(Finding("odd", "Odd."),)), {}).status == "doubtful"


def test_a_speck_is_no_liver():
    scan, mask = ellipsoid(radii_mm=(12, 12, 12))
    assert judge(scan, Prediction(mask, {}), {}).status == "no_liver"


@pytest.mark.parametrize(
    ("spacing_mm", "code"),
    [
        ((6, 6, 8), "implausible_size"),
        ((1.5, 1.5, 2), "implausible_size"),
        ((3, 3, 8), "implausible_shape"),
        ((3, 3, 2), "implausible_shape"),
    ],
)
def test_a_spacing_off_by_two_is_doubtful(spacing_mm, code):
    scan, mask = ellipsoid(spacing_mm=spacing_mm)
    assessment = judge(scan, Prediction(mask, {}), {})
    assert (assessment.status, codes(assessment)) == ("doubtful", [code])


@pytest.mark.parametrize(
    ("box", "side"),
    [
        ((slice(25, None), ALL, ALL), "left"),
        ((slice(0, 55), ALL, ALL), "right"),
        ((ALL, slice(22, None), ALL), "posterior"),
        ((ALL, slice(0, 46), ALL), "anterior"),
        ((ALL, ALL, slice(16, None)), "inferior"),
        ((ALL, ALL, slice(0, 34)), "superior"),
    ],
)
def test_a_cut_liver_is_partial_and_names_the_side(box, side):
    scan, mask = ellipsoid()
    mirrored = crop(scan, box).array[::-1].transpose(2, 0, 1)
    affine = (scan.affine @ np.diag([-1, 1, 1, 1]))[:, [2, 0, 1, 3]]
    assessment = judge_coverage(Volume(mirrored, affine), mask[box][::-1].transpose(2, 0, 1))
    assert assessment.status == "partial"
    assert f"{side} side" in assessment.findings[0].message


def test_a_liver_that_only_touches_the_edge_is_ok_with_a_finding():
    scan, mask = ellipsoid()
    box = (ALL, ALL, slice(0, 41))
    assessment = judge_coverage(crop(scan, box), mask[box])
    assert (assessment.status, codes(assessment)) == ("ok", ["touches_edge"])


@pytest.mark.parametrize("slope", [0, 0.2])
def test_blank_padding_counts_as_outside_also_when_tilted(slope):
    scan, mask = ellipsoid()
    _, rows, heights = np.indices(scan.shape)
    imaged = heights + slope * (rows - 35) < 33
    assert judge_coverage(scan.with_array(scan.array * imaged), mask & imaged).status == "partial"


def test_blank_slices_through_the_liver_count_as_outside():
    scan, mask = ellipsoid()
    array = scan.array.copy()
    array[..., 24:26] = 0
    assert judge_coverage(scan.with_array(array), mask).status == "partial"


def test_black_lung_is_not_outside():
    scan, mask = ellipsoid()
    array = scan.array.copy()
    array[3:-3, 3:-3] *= mask[3:-3, 3:-3]
    assert judge_coverage(scan.with_array(array), mask).findings == ()


def test_an_image_masked_to_the_liver_is_not_cut():
    scan, mask = ellipsoid()
    assert judge_coverage(scan.with_array(scan.array * mask), mask).status == "ok"


def test_a_liver_upside_down_is_doubtful():
    scan, liver = synthetic_abdomen()
    assert judge(scan, Prediction(liver, {}), {}).status == "ok"
    turned = Volume(scan.array, np.diag([1, 1, -1, 1]) @ scan.affine)
    assert codes(judge(turned, Prediction(liver, {}), {})) == ["upside_down"]


def test_very_thick_slices_are_doubtful():
    scan, mask = ellipsoid(spacing_mm=(3, 3, 16))
    thick = Volume(scan.array[..., ::4], scan.affine)
    assert codes(judge(thick, Prediction(mask[..., ::4], {}), {})) == ["thick_slices"]


def test_a_label_map_is_doubtful():
    scan, mask = ellipsoid()
    assert codes(judge(scan.with_array(mask * 5), Prediction(mask, {}), {})) == ["no_texture"]
