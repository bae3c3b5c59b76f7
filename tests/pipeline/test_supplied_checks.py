"""Which supplied masks are trusted, on a real scan."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import liverflow
from benchmarks.checks.supplied import WRONG, Remembering, beyond, with_tumour
from liverflow import Volume
from liverflow.checks.supplied import outline_doubts
from liverflow.imaging.grid import bounding_box, crop, to_ras
from liverflow.pipeline import Options
from liverflow.pipeline.completion import complete
from liverflow.pipeline.supplied import run_supplied
from liverflow.pipeline.verdicts import completed_with_verdict
from liverflow.readers import read_image
from liverflow.results.record import Review
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from tests.results import result_of


@pytest.fixture(scope="module")
def scan(data):
    return liverflow.read(data / "chaos-t2/images/19.nii.gz")


@pytest.fixture(scope="module")
def organs(data):
    return read_image(data / "chaos-t2/labels/19.nii.gz").array


@pytest.fixture(scope="module")
def measure():
    segmenter = Remembering()
    return lambda scan, mask, **options: run_supplied(scan, mask, Options(**options), segmenter=segmenter)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("The spleen", "misplaced"),
        ("The right 65 %", "part_left_out"),
        ("The right 82 %", "part_left_out"),
        ("With both kidneys", "other_organ"),
        ("With the right kidney", "other_organ"),
        ("A ball of 29 mL", "implausible_size"),
        ("A coronal slab", "too_thin"),
        ("Swollen", "too_large"),
    ],
)
def test_a_wrong_mask_is_doubtful_with_its_cause(scan, organs, measure, name, code):
    mask = WRONG[name](scan, organs) if name in WRONG else ndimage.binary_dilation(organs == 1, iterations=2)
    result = measure(scan, mask)
    assert (result.status, result.volume_ml) == ("doubtful", None)
    assert code in [finding.code for finding in result.findings]


def test_a_finding_points_at_the_other_organ(scan, organs, measure):
    (finding,) = measure(scan, np.isin(organs, (1, 4))).findings
    assert (
        organs[tuple(np.rint(np.linalg.solve(scan.affine, [*finding.position_mm, 1])[:3]).astype(int))] == 4
    )


@pytest.mark.parametrize("radius_mm", [0, 20, 45])
def test_the_reference_is_ok_also_with_a_tumour_added_at_its_edge(scan, organs, measure, radius_mm):
    assert measure(scan, with_tumour(scan, organs == 1, radius_mm)).status == "ok"


def test_a_reviewers_word_accepts_the_outline_and_is_recorded(scan, organs, measure):
    lobe = beyond(scan, organs == 1, 0, 0.65)
    result = measure(scan, lobe, reviewed_by="Dr Ng")
    assert result.volume_ml == pytest.approx(lobe.sum() * scan.voxel_ml)
    assert (result.review.reviewer, result.review.mask_sha256) == ("Dr Ng", result.liver.checksum)


@pytest.mark.parametrize(
    ("scale", "reviewer"),
    [((0.5, 0.5, 0.5), None), ((1, 1, 0.4), None), ((1, 1, 0.5), "Ng"), ((0.1,) * 3, "Ng")],
)
def test_a_wrong_spacing_is_doubtful_whoever_drew_the_mask(scan, organs, measure, scale, reviewer):
    scaled = Volume(scan.array, scan.affine @ np.diag([*scale, 1]))
    assert measure(scaled, organs == 1, reviewed_by=reviewer).status == "doubtful"


@pytest.mark.parametrize(
    ("patient", "scale", "weight_kg", "codes"),
    [
        ("32", 0.5, None, ["implausible_size"]),
        ("32", 0.5, 100, ["header_contradicts_anatomy"]),
        ("32", 0.5, 14, []),
        ("19", 0.7, None, []),
        ("19", 1, 9, ["header_contradicts_anatomy"]),
        ("32", 1, 45, []),
        ("31", 1, 130, []),
    ],
)
def test_the_bodys_width_tells_a_halved_or_doubled_spacing(data, patient, scale, weight_kg, codes):
    scan, labels = (read_image(data / f"chaos-t2/{kind}/{patient}.nii.gz") for kind in ("images", "labels"))
    scaled = Volume(scan.array, scan.affine @ np.diag([scale, scale, scale, 1]))
    result = complete(result_of(scaled, labels.array == 1), Options(weight_kg=weight_kg))
    assert [found.code for found in result.findings if found.code != "body_size_incomplete"] == codes
    assert result.status == ("doubtful" if codes else "ok")


@pytest.mark.parametrize(("scale", "weight_kg"), [(0.7, None), (0.7, 55), (1, 130)])
@pytest.mark.parametrize("is_tight", [True, False])
def test_a_cropped_field_is_no_narrow_body(data, scale, weight_kg, is_tight):
    scan, labels = (to_ras(read_image(data / f"chaos-t2/{kind}/19.nii.gz")) for kind in ("images", "labels"))
    box = bounding_box(labels.array == 1, 5)
    box = box if is_tight else (slice(box[0].start, None), slice(None), slice(None))
    part = crop(scan, box)
    scaled = Volume(part.array, part.affine @ np.diag([scale, scale, scale, 1]))
    assert complete(result_of(scaled, labels.array[box] == 1), Options(weight_kg=weight_kg)).status == "ok"


def test_a_mask_on_a_coronal_slab_is_not_a_whole_liver(data, measure):
    slab = liverflow.read(next((data / "other").glob("mr-coronal-kidneys*")))
    i, j, k = np.indices(slab.shape)
    mask = ((i - 60) / 50) ** 2 + ((j - 90) / 50) ** 2 + ((k - 6) / 5.4) ** 2 < 1
    assert measure(slab, mask).volume_ml is None


def test_what_the_network_itself_could_not_trust(scan, organs):
    def doubts(network_mask, status, *findings):
        network = result_of(scan, network_mask, status, findings=findings).liver
        return [finding.code for finding in outline_doubts(result_of(scan, organs == 1, model=None), network)]

    liver = organs == 1
    assert doubts(liver, "doubtful") == ["uncorrected"]
    assert doubts(beyond(scan, liver, 0, 0.75), "doubtful") == []
    assert doubts(liver | (organs == 2), "doubtful") == []
    assert doubts(liver, "no_liver") == ["unconfirmed"]
    assert doubts(liver, "partial", Finding("cut_off", "")) == ["stops_short"]


def test_a_lesion_must_at_least_touch_the_liver(scan, organs, measure):
    assert measure(scan, organs, labels=(1,), roles={2: "lesion"}).status == "ok"
    assert measure(scan, organs, labels=(1,), roles={4: "lesion"}).status == "doubtful"


def test_accepting_a_mask_in_a_review_leaves_a_wrong_spacing_doubtful(scan, organs, measure):
    result = measure(Volume(scan.array, scan.affine @ np.diag([0.1, 0.1, 0.1, 1])), organs == 1)
    review = Review("accepted", "Ng", "2027-01-01T00:00:00+00:00", result.liver.checksum)
    assert (
        completed_with_verdict(
            replace(Result.of(result.scan, result.outlines), review=review), Options()
        ).status
        == "doubtful"
    )
