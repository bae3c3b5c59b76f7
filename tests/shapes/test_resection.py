"""Segments, remnants and grafts, from the options to the outputs."""

import csv

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow import InputError
from liverflow.anatomy.operations import OPERATIONS, check_resection
from liverflow.cli.program import main
from liverflow.store.folder import ResultFolder
from liverflow.writers import load_result
from tests.reviewers import correct, judge, layers_of

RIGHT = (5, 6, 7, 8)


@pytest.fixture(scope="module")
def measure(phantom):
    """On a reviewer's word, so that the network need not run."""
    return lambda mask, **choices: liverflow.measure(phantom[0], mask, reviewed_by="test", **choices)


@pytest.fixture(scope="module")
def estimated(phantom, measure):
    return measure(
        phantom[1], resect="right-hepatectomy", recipient_weight_kg=70, height_cm=175, weight_kg=80
    )


@pytest.fixture(scope="module")
def segments(estimated):
    return sum(number * estimated.regions[f"segment_{number}"].mask for number in range(1, 9)).astype(
        np.uint8
    )


@pytest.fixture
def scan_file(phantom, tmp_path):
    (tmp_path / "scans").mkdir()
    nibabel.Nifti1Image(phantom[0].array, phantom[0].affine).to_filename(tmp_path / "scans/scan.nii")
    return tmp_path / "scans/scan.nii"


@pytest.mark.parametrize(
    "choice",
    [
        "5,6,7,8",
        " 8, 7,6,5,5,",
        "5-8",
        "V-VIII",
        "v vi vii viii",
        "Right Hepatectomy",
        [5, "6", np.int64(7), 8],
    ],
)
def test_a_resection_is_understood_as_people_type_it(choice):
    assert check_resection(choice) == RIGHT
    assert check_resection("left-hepatectomy+1") == (1, 2, 3, 4)


@pytest.mark.parametrize(
    "choice", ["whipple", "9", "0", "4a", "8-5", "5-6-7", "-5", "", "1-8", "extended-right,1,2,3"]
)
def test_a_bad_resection_gets_one_line_that_lists_what_is_allowed(choice, tmp_path, capsys):
    assert main(["segment", "absent.nii", "-o", str(tmp_path / "out"), f"--resect={choice}"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "1 to 8" in line and all(name in line for name in OPERATIONS)
    assert not (tmp_path / "out").exists()


def test_a_recipient_needs_a_plausible_weight_and_a_graft(phantom, measure, scan_file, tmp_path):
    with pytest.raises(InputError, match="70000 kg"):
        measure(phantom[1], resect=2, recipient_weight_kg=70_000)
    assert main(["segment", str(scan_file), "-o", str(tmp_path / "out"), "--recipient-weight", "70"]) == 2
    assert "no_graft" in [finding.code for finding in measure(phantom[1], recipient_weight_kg=70).findings]


def test_the_figures_follow_from_the_segments(phantom, estimated, segments):
    remnant, graft = estimated.regions["remnant"], estimated.regions["graft"]
    assert np.array_equal(graft.mask, np.isin(segments, RIGHT))
    assert np.array_equal(remnant.mask, phantom[1] & ~graft.mask)
    assert remnant.share_percent == pytest.approx(100 * remnant.volume_ml / estimated.volume_ml)
    standard = estimated.measurements.standard_volume
    assert remnant.figures["standard_urata_percent"] == pytest.approx(
        100 * remnant.volume_ml / standard.urata.volume_ml
    )
    assert graft.figures["graft_to_recipient_percent"] == pytest.approx(graft.volume_ml / 700)
    assert [resection.name for resection in estimated.operations] == list(OPERATIONS)
    for region in list(estimated.regions.values())[1:]:
        low, high = region.share_interval_percent
        assert 0 <= low < region.share_percent < high < low + 20
        assert region.volume_interval_ml == pytest.approx(np.array([low, high]) / 100 * estimated.volume_ml)
        assert "from shape" in region.origin.note


@pytest.mark.parametrize("home", [7, 4])
def test_lesions_count_neither_above_nor_below_the_line(measure, phantom, segments, home):
    lesion = (segments == home) & (np.indices(segments.shape).sum(axis=0) % 2 == 0)
    result = measure(phantom[1].astype(np.uint8) + lesion, roles={1: "liver", 2: "lesion"}, resect=RIGHT)
    remnant, working = result.regions["remnant"], phantom[1] & ~lesion
    assert remnant.share_percent == pytest.approx(100 * (working & (segments < 5)).sum() / working.sum())
    assert [finding.code for finding in remnant.findings] == ["lesion_in_remnant"] * (home == 4)


def test_supplied_segments_take_the_place_of_the_estimate(measure, segments):
    own = np.array([0, 1, 2, 3, 5, 4, 6, 7, 8], np.uint8)[segments]
    remnant = measure(own, resect=RIGHT).regions["remnant"]
    assert np.array_equal(remnant.mask, np.isin(own, (1, 2, 3, 4)))
    assert (remnant.origin.kind, remnant.origin.note, remnant.share_interval_percent) == (
        "supplied",
        None,
        None,
    )


@pytest.mark.parametrize("resect", [None, "left-lateral"])
def test_a_drawn_remnant_takes_the_place_of_the_estimate(measure, phantom, segments, resect):
    drawn = np.isin(segments, (6, 7))
    result = measure(
        phantom[1].astype(np.uint8) + drawn, roles={2: "remnant"}, resect=resect, recipient_weight_kg=50
    )
    remnant, graft = result.regions["remnant"], result.regions["graft"]
    assert np.array_equal(remnant.mask, drawn) and np.array_equal(graft.mask, phantom[1] & ~drawn)
    assert remnant.share_percent == pytest.approx(100 * drawn.sum() / phantom[1].sum())
    assert remnant.share_interval_percent is None
    assert graft.figures["graft_to_recipient_percent"] == pytest.approx(graft.volume_ml / 500)


def test_some_of_the_segments_give_no_remnant(measure, phantom, segments):
    result = measure(phantom[1].astype(np.uint8) + (segments == 4), roles={2: "segment_4"}, resect=RIGHT)
    assert "remnant" not in result.regions
    assert "segments_incomplete" in [finding.code for finding in result.findings]


def test_a_resected_liver_has_doubtful_segments_and_no_figures(measure, segments):
    result = measure(segments > 4, resect="right-posterior", recipient_weight_kg=70)
    assert result.status == "ok" and not result.operations
    for region in list(result.regions.values())[1:]:
        assert (region.status, region.volume_ml, region.share_percent) == ("doubtful", None, None)
        assert [finding.code for finding in region.findings] == ["looks_resected"]
        assert "graft_to_recipient_percent" not in region.figures


def test_a_liver_that_is_cut_off_has_no_shares(phantom):
    scan, liver = phantom
    kept = np.s_[..., : int(np.median(np.nonzero(liver)[2]))]
    result = liverflow.measure(
        scan.with_array(scan.array[kept]), liver[kept], resect=RIGHT, reviewed_by="test"
    )
    assert not result.operations
    assert result.status == "partial"
    for region in list(result.regions.values())[1:]:
        assert (region.status, region.share_percent, region.imaged_volume_ml) == ("doubtful", None, None)


def test_the_command_gives_the_remnant_in_every_output(scan_file, tmp_path, capsys):
    out = tmp_path / "out"
    assert (
        main(["segment", str(scan_file), "-o", str(out), "--resect", "6,7,8", "--recipient-weight", "60"])
        == 0
    )
    liver, labels = (
        np.asarray(nibabel.load(out / f"{name}.nii.gz").dataobj) for name in ("liver", "segments")
    )
    assert np.array_equal(labels > 0, liver > 0) and set(np.unique(labels)) == set(range(9))
    structures = load_result(out)["structures"]
    share, ratio = structures["remnant"]["share_percent"], structures["graft"]["graft_to_recipient_percent"]
    assert share == pytest.approx(100 * np.isin(labels, range(1, 6)).sum() / liver.sum())
    page = (out / "report.html").read_text()
    section = page[page.index("<header") : page.index("<h2>Segments")]
    for text in (capsys.readouterr().out, section):
        assert f"{share:.1f}" in text and f"{ratio:.2f}" in text and "not from the veins" in text
        assert "safe" not in text.lower()
    assert section.count('<section class="cut"') == len(OPERATIONS) + 1
    assert "10.1002/jso.25430" in section


def test_a_remnant_that_is_read_back_stays_an_estimate_and_yields_to_another(measure, estimated, tmp_path):
    estimated.save(tmp_path, formats="segnrrd")
    again = measure(tmp_path / "liver.seg.nrrd").regions["remnant"]
    assert again.share_interval_percent == pytest.approx(estimated.regions["remnant"].share_interval_percent)
    other = measure(tmp_path / "liver.seg.nrrd", resect="left-lateral")
    assert np.array_equal(other.regions["graft"].mask, estimated.regions["left_lateral"].mask)


def test_a_moved_boundary_moves_the_remnant_each_time(phantom, estimated, tmp_path):
    estimated.save(tmp_path, formats="nifti")
    folder = ResultFolder(tmp_path)
    for change in (0, 1):
        masks = layers_of(folder, phantom[0])
        moved = np.where(masks["segments"] == 0, 0, np.array([0, 1, 2, 3, 5, 4, 6, 7, 8])[masks["segments"]])
        edits = {**masks, "segments": moved.astype(np.uint8)}
        correct(folder, edits, phantom[0])
        result = judge(folder, "accepted", phantom[0])
        assert np.array_equal(result.regions["remnant"].mask, np.isin(moved, (1, 2, 3, 4))), change
        assert result.regions["remnant"].share_interval_percent


def test_a_batch_lists_the_remnant(scan_file, tmp_path):
    out = tmp_path / "out"
    words = ["batch", str(scan_file.parent), "-o", str(out), "--jobs", "1", "--format", "nifti"]
    assert main([*words, "--resect", "left-lateral"]) == 0
    with (out / "results.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert float(row["remnant_share_percent"]) == pytest.approx(
        100 - float(row["left_lateral_share_percent"]), abs=0.01
    )


@pytest.mark.parametrize(
    ("name", "segments"),
    [
        ("Right hemihepatectomy", RIGHT),
        ("left hemi-hepatectomy + 1", (1, 2, 3, 4)),
        ("right-trisectionectomy", (4, 5, 6, 7, 8)),
        ("left extended hepatectomy", (2, 3, 4, 5, 8)),
        ("left_lateral_sectionectomy", (2, 3)),
        ("left medial sectionectomy", (4,)),
        ("left lateral sectorectomy", (2,)),
        ("bisegmentectomy V,VI", (5, 6)),
    ],
)
def test_brisbanes_names(name, segments):
    assert check_resection(name) == segments
