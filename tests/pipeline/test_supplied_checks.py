"""Which supplied masks are trusted, on a real scan."""

import numpy as np
import pytest
from scipy import ndimage

import liverflow
from liverflow import Volume
from liverflow.checks.supplied import outline_doubts
from liverflow.findings import Finding
from liverflow.pipeline import Options
from liverflow.pipeline.supplied import run_supplied
from liverflow.readers import read_image
from tests.results import result_of


class Remembering(liverflow.Segmenter):
    """Runs the network once for each scan."""

    def outline(self, scan, structures=()):
        seen = self.__dict__.setdefault("seen", {})
        return seen.get(scan) or seen.setdefault(scan, super().outline(scan, structures))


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


def positions_mm(scan):
    return np.einsum("ij,j...->i...", scan.affine[:3, :3], np.indices(scan.shape))


def ball(scan, centre, radius_mm):
    offsets = positions_mm(scan) - (scan.affine[:3, :3] @ centre)[:, None, None, None]
    return np.linalg.norm(offsets, axis=0) < radius_mm


def beyond(scan, liver, axis, share):
    """The part of the liver that lies furthest along a patient axis."""
    along = positions_mm(scan)[axis]
    return liver & (along > np.quantile(along[liver], 1 - share))


WRONG = {
    "spleen": (lambda scan, organs: organs == 4, "misplaced"),
    "right lobe": (lambda scan, organs: beyond(scan, organs == 1, 0, 0.65), "part_left_out"),
    "no left lateral section": (lambda scan, organs: beyond(scan, organs == 1, 0, 0.82), "part_left_out"),
    "both kidneys": (lambda scan, organs: np.isin(organs, (1, 2, 3)), "other_organ"),
    "right kidney": (lambda scan, organs: np.isin(organs, (1, 2)), "other_organ"),
    "tumour": (lambda scan, organs: ball(scan, ndimage.center_of_mass(organs == 1), 19), "implausible_size"),
    "coronal slab": (lambda scan, organs: beyond(scan, organs == 1, 1, 0.35), "part_left_out"),
    "swollen": (lambda scan, organs: ndimage.binary_dilation(organs == 1, iterations=2), "too_large"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_mask_is_doubtful_with_its_cause(scan, organs, measure, name):
    make, code = WRONG[name]
    result = measure(scan, make(scan, organs))
    assert (result.status, result.volume_ml) == ("doubtful", None)
    assert code in [finding.code for finding in result.findings]


def test_a_finding_points_at_the_other_organ(scan, organs, measure):
    (finding,) = measure(scan, np.isin(organs, (1, 4))).findings
    assert (
        organs[tuple(np.rint(np.linalg.solve(scan.affine, [*finding.position_mm, 1])[:3]).astype(int))] == 4
    )


@pytest.mark.parametrize("radius_mm", [0, 20, 45])
def test_the_reference_is_ok_also_with_a_tumour_added_at_its_edge(scan, organs, measure, radius_mm):
    liver = organs == 1
    edge = ndimage.center_of_mass(beyond(scan, liver, 0, 0.005))
    assert measure(scan, liver | ball(scan, edge, radius_mm)).status == "ok"


def test_a_reviewers_word_accepts_the_outline_and_is_recorded(scan, organs, measure):
    lobe = beyond(scan, organs == 1, 0, 0.65)
    result = measure(scan, lobe, reviewed_by="Dr Ng")
    assert result.volume_ml == pytest.approx(lobe.sum() * scan.voxel_ml)
    assert (result.review.reviewer, result.review.mask_sha256) == ("Dr Ng", result.liver.checksum)


@pytest.mark.parametrize(
    ("scale", "reviewer"), [((0.5, 0.5, 0.5), None), ((1, 1, 0.4), None), ((0.1,) * 3, "Ng")]
)
def test_a_wrong_spacing_is_doubtful_whoever_drew_the_mask(scan, organs, measure, scale, reviewer):
    scaled = Volume(scan.array, scan.affine @ np.diag([*scale, 1]))
    assert measure(scaled, organs == 1, reviewed_by=reviewer).status == "doubtful"


def test_a_mask_on_a_coronal_slab_is_not_a_whole_liver(data, measure):
    slab = liverflow.read(next((data / "other").glob("mr-coronal-kidneys*")))
    i, j, k = np.indices(slab.shape)
    assert (
        measure(slab, ((i - 60) / 50) ** 2 + ((j - 90) / 50) ** 2 + ((k - 6) / 5.4) ** 2 < 1).status
        == "doubtful"
    )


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
