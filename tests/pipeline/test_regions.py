"""What becomes a region: labels with roles, and what a method finds besides the liver."""

import pickle
from dataclasses import FrozenInstanceError
from types import SimpleNamespace

import numpy as np
import pytest

import liverflow
from liverflow import InputError, Volume, pipeline
from liverflow.cli.program import main
from liverflow.segmentation.findings import Assessment, Finding
from liverflow.segmentation.prediction import Prediction
from liverflow.store.folder import ResultFolder
from liverflow.writers import load_result
from tests.pipeline.test_masks import write_slicer

VOXEL_ML = 0.16


@pytest.fixture
def voxels(voxels):
    """With signal around the spleen too: in air it would count as cut off."""
    voxels = voxels.copy()
    voxels[32:, 26:, :14] += 300
    return voxels


@pytest.fixture
def scan(voxels, affine):
    return Volume(voxels, affine)


@pytest.fixture
def labels(liver):
    """A liver with a lesion, and two organs apart from it."""
    labels = liver.astype(np.uint8)
    labels[15:20, 15:20, 10:14], labels[37:43, 30:36, 3:11], labels[2:6, 2:6, 2:5] = 2, 3, 4
    return labels


def measure(scan, mask, **options):
    return liverflow.measure(scan, mask, reviewed_by="x", **options)


def named(tmp_path, scan, **masks):
    segments = [{"Name": name, "Layer": layer, "LabelValue": 1} for layer, name in enumerate(masks)]
    return write_slicer(tmp_path / "a.seg.nrrd", list(masks.values()), scan.affine, segments)


def test_roles_make_regions(tmp_path, nifti, voxels, liver, labels):
    roles = ["--role", "2=lesion", "--role", "3=Spleen", "--role", "4=ignore", "--reviewed-by", "Dr Ng"]
    files = [nifti("scan.nii", voxels), nifti("mask.nii", labels), "-o", tmp_path / "out"]
    assert main(["measure", *map(str, files), *roles]) == 0
    record = load_result(tmp_path / "out")
    lesion, spleen = (record["structures"][name] for name in ("lesion", "spleen"))
    assert (record["volume_ml"], lesion["volume_ml"], spleen["volume_ml"]) == pytest.approx(
        np.multiply([liver.sum(), 100, 288], VOXEL_ML)
    )
    assert (lesion["share_percent"], spleen["share_percent"]) == (pytest.approx(1e4 / liver.sum()), None)
    assert (record["review"]["verdict"], record["review"]["reviewer"]) == ("accepted", "Dr Ng")


def test_naming_the_liver_leaves_other_labels_out_and_says_so(scan, liver, labels):
    result = measure(scan, labels, roles={1: "liver", 2: "lesion"})
    assert np.array_equal(result.mask, liver)
    assert "labels 3, 4" in next(f.message for f in result.findings if f.code == "labels_left_out")


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({2: "kidney"}, "unknown role 'kidney': choose liver, lesion"),
        ({9: "lesion"}, "no voxel has the label 9"),
        ({1: "spleen", 2: "ignore", 3: "ignore", 4: "ignore"}, "none of its labels is the liver"),
        ({3: "spleen"}, "separate label 4"),
    ],
)
def test_roles_that_cannot_be_followed_are_refused(scan, labels, roles, cause):
    with pytest.raises(InputError, match=cause):
        measure(scan, labels, roles=roles)


def test_a_segment_named_as_a_vessel_is_not_counted_until_it_has_a_role(tmp_path, scan, liver):
    vein = np.roll(liver, 2, axis=1) & ~liver
    path = named(tmp_path, scan, **{"Liver": liver, "Portal vein": vein})
    unasked = liverflow.measure(scan, path)
    assert np.array_equal(unasked.mask, liver)
    assert (unasked.status, "unclear_label" in [f.code for f in unasked.findings]) == ("doubtful", True)
    assert np.array_equal(measure(scan, path, roles={1: "liver", 2: "liver"}).mask, liver | vein)


def test_a_remnant_counts_as_liver_whether_carved_out_or_laid_on_top(tmp_path, scan, liver):
    remnant = liver & (np.indices(liver.shape)[0] > 25)
    for whole in (liver, liver & ~remnant):
        result = measure(scan, named(tmp_path, scan, Liver=whole, Remnant=remnant))
        assert np.array_equal(result.mask, liver)
        assert result.regions["remnant"].share_percent == pytest.approx(100 * remnant.sum() / liver.sum())


def test_segments_follow_a_liver_that_was_edited_under_them(tmp_path, scan, liver):
    across = np.clip(np.indices(liver.shape)[0] // 4, 1, 8)
    numerals = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII"]
    segments = {f"Segment {numeral}": liver & (across == n) for n, numeral in enumerate(numerals, 1)}
    edited = np.roll(liver, 1, axis=1)
    result = measure(scan, named(tmp_path, scan, Liver=edited, **segments))
    assert np.array_equal(result.mask, edited)
    assert np.array_equal(sum(result.regions[f"segment_{n}"].mask for n in range(1, 9)), edited)


def test_labels_one_to_eight_are_segments_only_when_segments_are_asked_for(scan, liver):
    labels = liver * np.clip(np.indices(liver.shape)[0] // 4, 1, 8)
    assert list(measure(scan, labels).regions)[1:] == [f"label_{n}" for n in range(1, 9)]
    lobe = measure(scan, labels, structures="segments").regions["right_lobe"]
    assert (lobe.origin.kind, lobe.voxel_count) == ("supplied", (labels >= 5).sum())


def test_a_result_with_an_empty_segment_opens_again(tmp_path, scan, liver):
    labels = liver * np.clip(np.indices(liver.shape)[0] // 4, 1, 8)
    measure(scan, np.where(labels == 3, 2, labels), structures="segments").save(tmp_path, formats="nifti")
    assert ResultFolder(tmp_path).look().record.structures["segment_3"].volume_ml == 0


@pytest.fixture
def segment(monkeypatch, scan, liver):
    """Segments with a method that returns the liver and a given spleen."""

    def run(spleen, status="ok", **options):
        def predict(scan, structures):
            others = dict.fromkeys(structures, spleen)
            return Prediction(
                liver, {}, volume_factors=(0.9, 1.2), probability=lambda: liver * 0.75, structures=others
            )

        method = SimpleNamespace(predict=predict, structures=["spleen"] * bool(spleen))
        monkeypatch.setattr(pipeline.segmenter, "method_for", lambda file, threads: method)
        monkeypatch.setattr(pipeline.segmenter, "judge", lambda *_: Assessment(status))
        return liverflow.segment(scan, **options)

    return run


def test_a_methods_spleen_is_judged_on_its_own(segment, labels):
    def spleen(mask, doubts=(), liver="ok"):
        result = segment(Prediction(mask, {}, doubts=doubts), liver, structures=["spleen"])
        assert result.status == liver
        return result.regions["spleen"].status, result.regions["spleen"].volume_ml

    assert spleen(labels == 3) == ("ok", pytest.approx(288 * VOXEL_ML))
    assert spleen(np.roll(labels == 3, -3, axis=2)) == ("partial", None)
    assert (
        spleen(labels == 3, (Finding("a", "b"),))
        == spleen(labels == 3, liver="doubtful")
        == ("doubtful", None)
    )
    assert spleen(labels == 9) == ("not_found", None)


def test_a_structure_that_cannot_be_found_gets_one_line(segment):
    with pytest.raises(InputError, match=r"model \w+ cannot find the spleen"):
        segment(None, structures="Spleen")
    with pytest.raises(InputError, match="unknown structure 'kidney': choose from liver,spleen"):
        segment(None, structures="kidney")


def test_only_a_whole_liver_from_a_model_has_an_interval(segment, scan, liver):
    result = segment(None)
    assert result.volume_interval_ml == pytest.approx((0.9 * result.volume_ml, 1.2 * result.volume_ml))
    assert segment(None, "partial").volume_interval_ml is measure(scan, liver).volume_interval_ml is None


def test_a_result_cannot_be_changed(scan, liver):
    given = liver.copy()
    result = measure(scan, given)
    given[:] = False
    for array in (
        pickle.loads(pickle.dumps(result)).mask,
        result.mask,
        result.liver.mask,
        result.liver.cropped,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = True
    with pytest.raises(TypeError):
        result.regions["liver"] = None
    with pytest.raises(FrozenInstanceError):
        result.mask = given
    assert np.array_equal(result.mask, liver)


@pytest.mark.parametrize("every", [5, 1])
def test_voxels_without_a_value_are_left_out_of_the_signal(tmp_path, nifti, voxels, liver, every):
    values = voxels.astype(np.float32)
    values[tuple(np.argwhere(liver)[::every].T)] = np.nan
    result = measure(nifti("scan.nii", values), liver)
    signal = result.measurements.signal
    assert signal.mean == (pytest.approx(np.nanmean(values[liver])) if every > 1 else None)
    assert signal.missing_percent == pytest.approx(100 / every, abs=0.1)
    assert f"{100 // every} %" in next(f.message for f in result.findings if f.code == "missing_voxels")
    assert result.save(tmp_path / "out")


def test_the_folders_above_a_scan_are_named_only_on_request(tmp_path, nifti, voxels, liver):
    (tmp_path / "Doe_Jane").mkdir()
    result = measure(nifti("Doe_Jane/scan.nii", voxels), nifti("Doe_Jane/mask.nii", liver))
    for identify in (False, True):
        result.save(out := tmp_path / f"out{identify}", identify=identify)
        assert [b"Doe_Jane" in (out / name).read_bytes() for name in ("result.json", "report.html")] == [
            identify
        ] * 2
