"""Every region reaches every format with its name, code and colour, as independent readers find."""

import json
import subprocess
from dataclasses import replace
from unittest.mock import patch

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import slicerio
import trimesh

import liverflow
from liverflow.anatomy.structures import STRUCTURES, Structure, label_structure
from liverflow.cli.program import main
from liverflow.evaluation import dice
from liverflow.pipeline import Options
from liverflow.pipeline.completion import complete
from liverflow.segmentation.regions import LabelMap, Origin, Region, SuppliedLabel, regions_of
from liverflow.writers import load_result
from liverflow.writers.formats import render_files
from tests.results import MODEL, result_of
from tests.writers import readback
from tests.writers.shapes import OBLIQUE, dicom_scan, lopsided

NOTE = "estimated from shape, not from the veins"
FORMATS = "nifti,seg,rtstruct,sr,stl,segnrrd,overlay"


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, check=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("regions")


@pytest.fixture(scope="module")
def result(folder):
    scan = dicom_scan(folder, OBLIQUE, shape=(40, 30, 9))
    liver, (i, j, _) = lopsided(scan.shape), np.indices(scan.shape)
    segments = regions_of(
        "segments",
        LabelMap(liver * np.clip(i // 3, 1, 8), scan.affine),
        "ok",
        Origin("model", MODEL, note=NOTE, is_estimate=True),
    )

    def region(name, mask, status="ok"):
        return Region(STRUCTURES[name], LabelMap(mask, scan.affine), status, Origin("supplied"))

    others = region("spleen", (i > 34) & (j > 22), "partial"), region("lesion", liver & (i < 9) & (j < 9))
    with (  # the shape is no liver's, nor the size a body's
        patch("liverflow.pipeline.segments.looks_resected", return_value=None),
        patch("liverflow.pipeline.completion.scale_doubt", return_value=None),
    ):
        result = complete(result_of(scan, liver).with_regions(*segments, *others), Options())
    result.save(folder, formats=FORMATS)
    return result


def test_dciodvfy_finds_no_error(result, folder, program):
    for path in [*folder.glob("*.dcm"), *sorted(folder.glob("overlay/*"))[:2]]:
        done = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True)
        assert "Error" not in done.stderr, path


def test_dcmqi_reads_every_segment_and_volume(result, folder, program, tmp_path):
    run(program("segimage2itkimage"), "--inputDICOM", folder / "liver.seg.dcm", "--outputDirectory", tmp_path)
    run(
        program("tid1500reader"), "--inputDICOM", folder / "liver.sr.dcm", "--outputMetadata", tmp_path / "sr"
    )
    segments = [one for (one,) in json.loads((tmp_path / "meta.json").read_text())["segmentAttributes"]]
    groups = json.loads((tmp_path / "sr").read_text())["Measurements"]
    assert len(result.found) == 17
    for number, (region, segment, group) in enumerate(zip(result.found, segments, groups, strict=True), 1):
        assert np.array_equal(readback.itk_mask(tmp_path / f"{number}.nrrd", result.scan), region.mask)
        assert segment["SegmentLabel"] == group["TrackingIdentifier"] == region.caption
        assert segment["SegmentedPropertyTypeCodeSequence"]["CodeValue"] == region.structure.code[0]
        assert segment["recommendedDisplayRGBValue"] == pytest.approx(region.structure.rgb, abs=2)
        assert (group["ReferencedSegment"], group["Finding"]["CodeValue"]) == (
            number,
            region.structure.code[0],
        )
        volumes = [float(item["value"]) for item in group.get("measurementItems") or []]
        assert volumes[:1] == pytest.approx([] if region.name == "spleen" else [region.volume_ml])


def test_only_the_liver_has_empty_frames_in_the_seg(result, folder):
    others = sum(region.cropped.any(axis=(0, 1)).sum() for region in result.found[1:])
    assert pydicom.dcmread(folder / "liver.seg.dcm").NumberOfFrames == result.scan.shape[2] + others


def test_plastimatch_reads_every_contour(result, folder, program, tmp_path):
    files = ["--input", folder / "liver.rtstruct.dcm", "--fixed", folder / "liver.nii.gz"]
    run(program("plastimatch"), "convert", *files, "--output-prefix", tmp_path)
    contours = pydicom.dcmread(folder / "liver.rtstruct.dcm").ROIContourSequence
    for region, contour in zip(result.found, contours, strict=True):
        assert dice(readback.itk_mask(tmp_path / f"{region.caption}.mha", result.scan), region.mask) >= 0.99
        assert tuple(contour.ROIDisplayColor) == region.structure.rgb


def test_every_region_has_a_closed_coloured_surface(result, folder):
    for region in result.found:
        mesh = trimesh.load(folder / f"{region.name}.stl")
        assert mesh.is_watertight
        assert mesh.volume / 1000 == pytest.approx(region.imaged_volume_ml, rel=0.02)
        assert b"COLOR=" + bytes(region.structure.rgb) in (folder / f"{region.name}.stl").read_bytes()[:80]


def test_nifti_has_a_file_for_each_group(result, folder):
    assert {path.name for path in folder.glob("*.nii.gz")} == {
        f"{group}.nii.gz" for group in ("liver", "spleen", "segments", "lesions")
    }
    segments = np.asarray(nibabel.load(folder / "segments.nii.gz").dataobj)
    assert np.array_equal(segments > 0, result.mask)
    assert np.array_equal(segments >= 5, result.regions["right_lobe"].mask)


def test_slicers_own_reader_finds_names_codes_and_colours(result, folder):
    read = slicerio.read_segmentation(str(folder / "liver.seg.nrrd"))
    np.testing.assert_allclose(readback.TO_LPS @ read["ijkToLPS"], result.scan.affine, atol=1e-6)
    for region, segment in zip(result.found, read["segments"], strict=True):
        assert np.array_equal(read["voxels"][segment["layer"]] == segment["labelValue"], region.mask)
        assert (segment["name"], segment["terminology"]["type"][1]) == (
            region.caption,
            region.structure.code[0],
        )
        assert np.multiply(segment["color"], 255) == pytest.approx(region.structure.rgb, abs=0.01)


@pytest.mark.parametrize("name", ["liver.seg.nrrd", "liver.seg.dcm"])
def test_measure_reads_every_region_back(result, folder, name):
    back = liverflow.measure(result.scan, folder / name, reviewed_by="x")
    assert set(back.regions) == set(result.regions)
    assert all(np.array_equal(back.regions[region.name].mask, region.mask) for region in result.found)
    assert back.regions["right_lobe"].origin.note == NOTE


def test_every_format_says_that_segments_are_estimates(result, folder):
    for name in ("liver.seg.dcm", "liver.rtstruct.dcm", "liver.sr.dcm", "liver.seg.nrrd", "result.json"):
        assert NOTE[1:].encode() in (folder / name).read_bytes(), name
    assert nibabel.load(folder / "segments.nii.gz").header["descrip"] == NOTE.encode()
    assert b"estimated from shape" in (folder / "segment_4.stl").read_bytes()[:80]


def test_a_doubtful_segments_stl_keeps_its_whole_note(result):
    doubted = result.with_regions(*(replace(region, status="doubtful") for region in result.found[1:]))
    files = render_files(doubted, ["stl"])
    for name in ("segment_4", "right_posterior"):
        assert f"{name} status=doubtful SPACE=LPS estimated from shape ".encode() in files[f"{name}.stl"][:80]


def test_the_overlay_is_one_series_of_a_summary_and_every_slice(result, folder):
    page, *slices = images = [pydicom.dcmread(path) for path in sorted(folder.glob("overlay/*"))]
    frames = result.scan.source.dicom_frames
    assert {(image.SeriesInstanceUID, image.StudyInstanceUID) for image in images} == {
        (page.SeriesInstanceUID, frames[0].header.StudyInstanceUID)
    }
    assert [image.InstanceNumber for image in images] == list(range(10))
    assert page.pixel_array.any()
    for k, (image, frame) in enumerate(zip(slices, frames, strict=True)):
        assert image.SourceImageSequence[0].ReferencedSOPInstanceUID == frame.header.SOPInstanceUID
        for region in (result.regions[name] for name in ("segment_6", "lesion", "spleen")):
            rows, columns = np.nonzero((image.pixel_array == region.structure.rgb).all(axis=2))
            inside = region.mask[
                (2 * columns + 1) * 20 // image.Columns, (2 * rows + 1) * 15 // image.Rows, k
            ]
            assert inside.mean() > 0.95 if region.mask[..., k].any() else not inside.size


def test_a_users_name_for_a_label_stays_text(tmp_path, result, program):
    name = "Rest\\größer 肝\n" + "x" * 70
    origin = replace(result.liver.origin, labels=(SuppliedLabel(2, name, 1),))
    part = Region(label_structure(2, name, 0), result.regions["lesion"].labels, "ok", origin)
    result_of(result.scan, result.mask).with_regions(part).save(tmp_path, formats="sr,rtstruct,segnrrd")
    for path in tmp_path.glob("*.dcm"):
        assert b"Error" not in subprocess.run([program("dciodvfy"), path], capture_output=True).stderr
    assert (
        highdicom.seg.segread(tmp_path / "liver.seg.dcm")
        .SegmentSequence[1]
        .SegmentLabel.startswith("Rest größer 肝 x")
    )
    back = liverflow.measure(result.scan, tmp_path / "liver.seg.nrrd", reviewed_by="x")
    assert back.regions["label_2"].structure.title == name.replace("\n", " ")


def find_dome(scan, liver, threads=1):
    dome = liver.mask & (np.indices(scan.shape)[2] > 3)
    return [Region(STRUCTURES["dome"], LabelMap(dome, scan.affine), "ok", Origin("model", MODEL))]


def test_a_new_structure_needs_one_row_and_one_method(tmp_path, monkeypatch, capsys, result, folder):
    code = ("dome", "99TEST", "Dome of liver")
    row = Structure("dome", "Dome", "segment", "#12ab34", code, "dome", finder=f"{__name__}:find_dome")
    monkeypatch.setitem(STRUCTURES, "dome", row)
    scan, mask = folder / "scan", folder / "liver.nii.gz"
    options = ["--structures", "dome", "--format", f"{FORMATS},report", "--reviewed-by", "x"]
    assert main(["measure", str(scan), str(mask), "-o", str(tmp_path), *options]) == 0
    dome = find_dome(result.scan, result.liver)[0]
    assert load_result(tmp_path)["structures"]["dome"]["volume_ml"] == pytest.approx(dome.volume_ml)
    assert f"dome: {dome.volume_ml:.0f} mL" in capsys.readouterr().out
    assert np.array_equal(readback.nifti_mask(tmp_path / "dome.nii.gz", result.scan), dome.mask)
    assert trimesh.load(tmp_path / "dome.stl").volume / 1000 == pytest.approx(dome.volume_ml, rel=0.02)
    for name in ("liver.seg.dcm", "liver.rtstruct.dcm", "liver.sr.dcm", "liver.seg.nrrd"):
        assert b"Dome of liver" in (tmp_path / name).read_bytes(), name
    assert all(words in (tmp_path / "report.html").read_text() for words in ("Dome", row.colour))
    assert (pydicom.dcmread(tmp_path / "overlay/0006.dcm").pixel_array == row.rgb).all(axis=2).any()
