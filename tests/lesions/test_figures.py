"""Only confirmed lesions enter a figure, and every figure has one basis."""

import numpy as np
import pytest

from liverflow.anatomy.structures import STRUCTURES
from liverflow.segmentation.regions import Region, regions_of
from liverflow.writers.record import describe
from liverflow.writers.wording import summary
from tests.lesions.made import DRAWN, LIVER, SCAN, ball, completed, lesion, voxels

ML = SCAN.voxel_ml
ACROSS = np.indices(SCAN.shape)[0]
SEGMENTS = regions_of(
    "segments", voxels(LIVER * np.clip(ACROSS // 7 + 1, 1, 8).astype(np.uint8)), "ok", DRAWN
)
LEFT, RIGHT = ball((10, 20, 20), 3), ball((45, 25, 20), 8)


def text_of(result):
    return "\n".join(line for line, _ in summary(result))


def test_a_candidate_is_measured_but_enters_nothing():
    result = completed(lesion(1, RIGHT, "candidate"), *SEGMENTS, resect=(5, 6, 7, 8))
    record = describe(result, identify=False)
    (listed,) = record.lesions
    assert (listed.status, listed.segment, listed.volume_ml) == (
        "candidate",
        7,
        pytest.approx(RIGHT.sum() * ML),
    )
    assert listed.longest_diameter_mm == pytest.approx(32, abs=2)
    assert listed.position_mm == pytest.approx((90, 50, 40), abs=2)
    assert (record.lesion_burden.count, record.lesion_burden.volume_ml) == (0, None)
    assert not record.lesion_burden.checked and "lesion" not in record.structures
    assert all(each.functional_volume_ml == each.volume_ml for each in (record, *record.structures.values()))
    assert "candidate" in result.lesions[0].caption and "until confirmed" in text_of(result)


def test_remnant_and_graft_add_up_on_either_basis():
    lesions = lesion(1, RIGHT), lesion(2, LEFT), lesion(3, ball((20, 35, 10), 4), "dismissed")
    result = completed(*lesions, *SEGMENTS, resect=(5, 6, 7, 8))
    record = describe(result, identify=False)
    remnant, graft = record.structures["remnant"], record.structures["graft"]
    assert [each.number for each in record.lesions] == [1, 2]
    assert record.lesion_burden.volume_ml == record.structures["lesion"].volume_ml == record.lesion_volume_ml
    assert record.lesion_burden.percent == pytest.approx(100 * (LEFT | RIGHT).sum() / LIVER.sum())
    assert record.lesion_burden.sum_of_diameters_mm == pytest.approx(32 + 12, abs=4)
    assert remnant.lesion_volume_ml == pytest.approx(LEFT.sum() * ML)
    assert remnant.volume_ml + graft.volume_ml == pytest.approx(record.volume_ml)
    assert remnant.functional_volume_ml + graft.functional_volume_ml == pytest.approx(
        record.functional_volume_ml
    )
    assert remnant.share_percent + graft.share_percent == pytest.approx(100)
    assert (graft.share_basis, graft.share_percent) == (
        "functional",
        pytest.approx(graft.functional_share_percent),
    )
    assert (
        f"graft, less lesions: {graft.functional_volume_ml:.0f} mL ({graft.share_percent:.1f} %)"
        in text_of(result)
    )


def test_a_territory_is_split_into_tumour_and_functional_liver():
    treated = LIVER & (ACROSS > 44)
    result = completed(lesion(1, RIGHT), Region(STRUCTURES["territory"], voxels(treated), "ok", DRAWN))
    territory = describe(result, identify=False).structures["territory"]
    assert territory.lesion_volume_ml == pytest.approx((RIGHT & treated).sum() * ML)
    assert territory.functional_volume_ml == pytest.approx((treated & ~RIGHT).sum() * ML)


def test_a_whole_lesion_in_a_cut_liver_has_a_size_and_a_cut_one_has_none():
    liver = np.ones(SCAN.shape, bool)
    result = completed(lesion(1, LEFT), lesion(2, ball((45, 25, 38), 8)), liver=liver, status="partial")
    whole, cut = describe(result, identify=False).lesions
    assert whole.volume_ml == pytest.approx(LEFT.sum() * ML) and whole.longest_diameter_mm
    assert (cut.outline_status, cut.volume_ml, cut.longest_diameter_mm) == ("partial", None, None)
    assert (result.burden.volume_ml, result.burden.percent, result.burden.sum_of_diameters_mm) == (None,) * 3


def test_a_doubtful_liver_gives_its_lesions_no_size():
    (listed,) = describe(completed(lesion(1, LEFT), status="doubtful"), identify=False).lesions
    assert (listed.volume_ml, listed.longest_diameter_mm) == (None, None)
