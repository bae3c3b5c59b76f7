"""Made maps of known values, over the synthetic abdomen."""

import json

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow import InputError, Volume
from liverflow.cli import main
from liverflow.imaging.grid import resample
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.readers.maps import read_map
from testbed.dicom_builder import write_parametric_map, write_series
from tests.readers.scans import assert_same_in_space, numbered, tilted


@pytest.fixture(scope="module")
def abdomen():
    scan, liver = synthetic_abdomen()
    return Volume(scan.array, scan.affine), np.asarray(liver, bool)


def made_map(abdomen, inside, *, outside=None, shift_mm=(0, 0, 0), angles=(0.15, -0.1, 0.2)):
    """On a coarse oblique grid. Outside the liver it follows the scan, unless told otherwise."""
    scan, liver = abdomen
    shape, affine = (110, 100, 36), np.eye(4)
    affine[:3, :3] = nibabel.eulerangles.euler2mat(*angles) * [3.5, 3.5, 8]
    centre_mm = nibabel.affines.apply_affine(scan.affine, np.argwhere(liver).mean(axis=0))
    affine[:3, 3] = centre_mm - affine[:3, :3] @ shape / 2
    seen = affine.copy()
    seen[:3, 3] -= shift_mm
    signal = resample(scan, shape, seen).array
    others = 95 * signal / signal.max() if outside is None else outside
    return Volume(
        np.where(resample(scan.with_array(liver.astype("f4")), shape, seen).array > 0.5, inside, others),
        affine,
    )


def measured(abdomen, scan=None, mask=None, **maps):
    return liverflow.measure(
        scan or abdomen[0], abdomen[1] if mask is None else mask, maps=maps, reviewed_by="x"
    )


def codes(result):
    return [finding.code for finding in result.findings if finding.code.startswith(("map", "iron"))]


@pytest.mark.parametrize("outside", [None, 80.0, 0.0])
@pytest.mark.parametrize("gaps", ["scattered", "block"])
def test_the_median_is_exact_on_a_coarse_oblique_grid_with_nan(abdomen, outside, gaps):
    image = made_map(abdomen, 12.5, outside=outside)
    in_liver = image.array == 12.5
    order = (
        np.random.default_rng(0).random(image.shape) if gaps == "scattered" else np.indices(image.shape)[1]
    )
    lost = order < np.quantile(order[in_liver], 0.4)
    result = measured(abdomen, m=image.with_array(np.where(lost, np.nan, image.array)))
    liver = result.maps["m"].figures["liver"]
    assert (liver.median, liver.q1, liver.q3, liver.rim_mm) == (12.5, 12.5, 12.5, 5)
    assert liver.mean == pytest.approx(12.5, abs=0.05)
    assert liver.coverage_percent == pytest.approx(100 * (1 - lost[in_liver].mean()), abs=2.5)
    assert (result.maps["m"].alignment, codes(result)) == ("registered", [])


@pytest.mark.parametrize("shift_mm", [(0, 0, 20), (0, 0, -20), (20, 0, 0), (-6, 11, -14), (3, 20, -45)])
def test_a_shift_is_found_and_undone(abdomen, shift_mm):
    """The liver's values rise along every axis, so that an offset left over shows in the median."""
    scan, liver = abdomen
    grid = made_map(abdomen, 0)
    places_mm = nibabel.affines.apply_affine(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1))
    centre_mm = nibabel.affines.apply_affine(scan.affine, np.argwhere(liver).mean(axis=0))
    results = [
        measured(
            abdomen,
            m=made_map(abdomen, 20 + (places_mm - centre_mm - shift) @ [0.02, 0.02, 0.04], shift_mm=shift),
        ).maps["m"]
        for shift in ((0, 0, 0), shift_mm)
    ]
    np.testing.assert_allclose(results[1].offset_mm, shift_mm, atol=2.5)
    assert results[1].figures["liver"].median == pytest.approx(results[0].figures["liver"].median, rel=0.01)


def test_a_shift_is_found_on_a_scan_of_fine_pixels(abdomen):
    fine = synthetic_abdomen(spacing_mm=(1.2, 1.2, 8))
    mapped = measured(fine, m=made_map(abdomen, 12, shift_mm=(-6, 11, -14))).maps["m"]
    assert (mapped.alignment, mapped.figures["liver"].median) == ("registered", 12)
    np.testing.assert_allclose(mapped.offset_mm, (-6, 11, -14), atol=3)


def test_a_map_that_is_nan_around_the_liver_is_aligned_by_that_outline(abdomen):
    image = made_map(abdomen, 12, outside=np.nan, shift_mm=(5, 0, 18))
    masked = measured(abdomen, m=image).maps["m"]
    np.testing.assert_allclose(masked.offset_mm, (5, 0, 18), atol=2.5)
    assert masked.figures["liver"].coverage_percent > 90


@pytest.mark.parametrize("shift_mm", [(0, 0, 80), (50, 0, 0)])
def test_a_map_beyond_reach_gives_no_figure(abdomen, shift_mm):
    result = measured(abdomen, m=made_map(abdomen, 12, outside=80, shift_mm=shift_mm))
    assert (result.status, codes(result)) == ("ok", ["map_not_aligned"])
    assert result.maps["m"].figures["liver"].median is None


def test_a_map_with_no_anatomy_is_carried_by_position_and_says_so(abdomen):
    shape, random = abdomen[1].shape, np.random.default_rng(0)
    maps = {"flat": np.full(shape, 7), "noise": random.normal(7, 1, shape), "ramp": np.indices(shape)[2]}
    result = measured(abdomen, **maps)
    assert codes(result) == ["map_by_position"] * 3
    noise = result.maps["noise"].figures["liver"]
    assert (noise.median, noise.q3, noise.sd) == pytest.approx((7, 7.674, 1), abs=0.03)
    assert result.maps["flat"].figures["liver"].coverage_percent == 100


@pytest.mark.parametrize("count", [1, 4])
def test_a_slab_gives_its_figures_and_its_coverage(abdomen, count):
    whole = made_map(abdomen, 12.5, angles=(0, 0, 0))
    slab = nibabel.Nifti1Image(whole.array, whole.affine).slicer[:, :, 18 : 18 + count]
    liver = measured(abdomen, m=slab).maps["m"].figures["liver"]
    share = (slab.get_fdata() == 12.5).sum() / (whole.array == 12.5).sum()
    assert (liver.median, liver.coverage_percent) == (12.5, pytest.approx(100 * share, abs=1.5))


@pytest.mark.parametrize("fill", [0, np.finfo("f4").max])
def test_what_fills_a_slab_up_to_the_scans_grid_is_no_value(abdomen, fill):
    scan, liver = abdomen
    k = liver.sum(axis=(0, 1)).argmax()
    slab, values = np.s_[..., k : k + 3], np.full(scan.shape, fill, "f4")
    values[slab] = np.where(liver, 12, 95 * scan.array / scan.array.max())[slab]
    figures = measured(abdomen, pdff=values).maps["pdff"].figures["liver"]
    assert (figures.median, figures.q1, figures.q3) == (12, 12, 12)
    assert figures.coverage_percent == pytest.approx(100 * liver[slab].sum() / liver.sum(), abs=2.5)


@pytest.mark.parametrize("normal", [(0.4, 0.2, 1), (1, 1, 0)])
@pytest.mark.parametrize("has_anatomy", [True, False])
def test_the_zeros_around_an_oblique_slab_are_no_values(abdomen, normal, has_anatomy):
    scan, liver = abdomen
    places_mm = (np.indices(scan.shape).T - np.argwhere(liver).mean(axis=0)) * scan.spacing_mm
    slab = np.abs(places_mm @ normal).T < 20
    values = np.where(liver, 12, 95 * scan.array / scan.array.max() + 1 if has_anatomy else 12) * slab
    figures = measured(abdomen, pdff=values).maps["pdff"].figures["liver"]
    assert (figures.median, figures.q1, figures.mean) == (12, 12, pytest.approx(12, abs=0.1))
    assert figures.coverage_percent == pytest.approx(100 * slab[liver].mean(), abs=2.5)


def test_the_zeros_of_a_lean_liver_are_values(abdomen):
    scan, liver = abdomen
    lean = np.random.default_rng(0).choice([0, 0, 0, 2], scan.shape)
    values = np.where(liver, lean, np.where(scan.array > scan.array.mean(), 90, 0))
    figures = measured(abdomen, pdff=values).maps["pdff"].figures["liver"]
    assert (figures.median, figures.mean, figures.coverage_percent) == (0, pytest.approx(0.5, abs=0.05), 100)


@pytest.mark.parametrize("kind", ["u2", "f4"])
def test_a_parametric_map_object_is_read_in_its_real_units(tmp_path, kind):
    stored = numbered().astype(kind)
    path = write_parametric_map(tmp_path / "map.dcm", stored, tilted(), slope=0.5)
    image = read_map("r2star", path, None, None)
    assert_same_in_space(image, stored / 2, tilted())
    assert (image.source.units, image.source.patient.patient_id) == ("1/s", "PATIENT-1")


def test_a_map_that_misses_the_liver_says_so(abdomen):
    assert codes(measured(abdomen, m=np.full(abdomen[1].shape, np.nan))) == ["map_outside"]


def test_each_region_has_its_own_figures(abdomen):
    scan, liver = abdomen
    labels, centre = liver.astype(np.uint8), np.argwhere(liver).mean(axis=0).astype(int)
    labels[centre[0] :][liver[centre[0] :]] = 2
    labels[tuple(slice(at - 1, at + 1) for at in centre)] = 3
    image = np.choose(labels, [90, 10, 20, 55])
    result = liverflow.measure(scan, labels, roles={3: "lesion"}, maps={"m": image}, reviewed_by="x")
    figures = result.maps["m"].figures
    assert [figures[name].median for name in ("label_1", "label_2", "lesion_1")] == [10, 20, 55]
    assert (figures["label_1"].rim_mm, figures["lesion_1"].rim_mm) == (5, 0)


@pytest.mark.parametrize(
    ("sidecar", "iron"),
    [
        ({"MagneticFieldStrength": 1.5}, 5.046),
        ({"MagneticFieldStrength": 3, "ImagingFrequency": 123.2}, 2.77),
        ({"MagneticFieldStrength": 3, "Units": "1/s"}, 2.668),
        ({"MagneticFieldStrength": "1,5 T", "Units": "s⁻¹"}, 5.046),
        ({"MagneticFieldStrength": 0.55}, None),
        ({}, None),
    ],
)
def test_iron_follows_the_calibration_for_the_field(abdomen, tmp_path, sidecar, iron):
    image = made_map(abdomen, 200)
    nibabel.save(nibabel.Nifti1Image(image.array, image.affine), tmp_path / "map.nii")
    (tmp_path / "map.json").write_text(json.dumps(sidecar), "utf-8-sig")
    result = measured(abdomen, r2star=tmp_path / "map.nii")
    liver = result.maps["r2star"].figures["liver"]
    assert (liver.median, liver.iron_mg_per_g) == (200, pytest.approx(iron))
    assert codes(result) == ([] if iron else ["iron_unknown"])


def test_a_damaged_sidecar_is_named(abdomen, tmp_path):
    nibabel.save(
        nibabel.Nifti1Image(np.full(abdomen[1].shape, 90, "u1"), abdomen[0].affine), tmp_path / "a.nii"
    )
    (tmp_path / "a.JSON").write_text('{"MagneticFieldStrength": 1.5,}')
    assert (
        "a.JSON cannot be read as a JSON" in measured(abdomen, r2star=tmp_path / "a.nii").findings[-1].message
    )


@pytest.fixture(scope="module")
def study(abdomen, tmp_path_factory):
    """A Siemens study: the scan, a fat fraction in tenths of a percent, and R2*."""
    folder, common = tmp_path_factory.mktemp("study"), {"Manufacturer": "SIEMENS", "ImagingFrequency": 63.6}
    write_series(
        folder / "1", abdomen[0].array, abdomen[0].affine, ImageType=["ORIGINAL", "PRIMARY", "M"], **common
    )
    for number, word, inside, scale in ((2, "FAT_FRACTION", 15, 10), (3, "R2_STAR_MAP", 120, 1)):
        image, types = (
            made_map(abdomen, inside, outside=88, shift_mm=(0, 0, 12)),
            ["DERIVED", "PRIMARY", "DIXON", word],
        )
        write_series(
            folder / str(number),
            image.array * scale,
            image.affine,
            SeriesNumber=number,
            ImageType=types,
            **common,
        )
    return folder


def test_the_scanners_maps_are_found_and_scaled(abdomen, study):
    result = measured(abdomen, study, abdomen[0].with_array(abdomen[1]))
    pdff, r2star = (result.maps[name].figures["liver"] for name in ("pdff", "r2star"))
    assert (pdff.median, r2star.median, r2star.iron_mg_per_g) == pytest.approx((15, 120, 2.9636))
    assert codes(result) == ["map_units"] * 2
    assert list(measured(abdomen, study, abdomen[0].with_array(abdomen[1]), fat="2").maps) == [
        "fat",
        "r2star",
    ]


@pytest.mark.parametrize(
    ("word", "inside", "scale"),
    [
        ("R2_STAR_MAP", 35, 10),
        ("FAT_FRACTION", 15, 1),
        ("FAT_FRACTION", 92, 10),
        ("FAT_FRACTION", 15, 5),
        ("FAT_FRACTION", 15, 20),
    ],
)
def test_a_scanners_map_of_another_scale_or_with_a_swap_is_withheld(abdomen, tmp_path, word, inside, scale):
    image, types = made_map(abdomen, inside, outside=85), ["DERIVED", "PRIMARY", "DIXON", word]
    write_series(tmp_path, image.array * scale, image.affine, Manufacturer="SIEMENS", ImageType=types)
    result = measured(abdomen, m=tmp_path)
    assert (codes(result), result.maps["m"].figures["liver"].median) == (["map_units"], None)


def test_a_map_of_another_patient_or_frame_is_not_measured(abdomen, study, tmp_path):
    scan, flat = liverflow.read(study / "1"), np.full((40, 40, 30), 9)
    affine = abdomen[0].affine * [5, 5, 2, 1]
    with pytest.raises(InputError, match="another patient"):
        measured(
            abdomen,
            scan,
            abdomen[0].with_array(abdomen[1]),
            m=write_series(tmp_path / "a", flat, affine, PatientID="B"),
        )
    other = write_series(tmp_path / "b", flat, affine, FrameOfReferenceUID="1.2")
    assert codes(measured(abdomen, scan, abdomen[0].with_array(abdomen[1]), m=other)) == ["map_not_aligned"]


@pytest.fixture(scope="module")
def command(abdomen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("Doe_Jane")
    image = made_map(abdomen, 12.5, shift_mm=(0, 0, 15))
    volumes = {"scan": abdomen[0], "mask": abdomen[0].with_array(abdomen[1].astype("u1")), "fat": image}
    volumes["two"] = image.with_array(np.stack([image.array] * 2, axis=-1))
    for name, volume in volumes.items():
        nibabel.save(nibabel.Nifti1Image(volume.array, volume.affine), folder / f"{name}.nii")
    return folder, ["measure", str(folder / "scan.nii"), str(folder / "mask.nii"), "--reviewed-by", "x"]


def test_the_command_prints_and_records_the_figures(command, tmp_path, capsys):
    folder, words = command
    assert main([*words, "-o", str(tmp_path), "--map", f"<b>={folder}/fat.nii"]) == 0
    assert "<b>: median 12.5 (quartiles 12.5 to 12.5), covering 100 %" in capsys.readouterr().out
    text = (tmp_path / "result.json").read_text()
    record = json.loads(text)
    assert record["maps"]["<b>"]["liver"]["median"] == 12.5
    assert record["map_details"]["<b>"]["offset_mm"] == pytest.approx([0, 0, 15], abs=2)
    page = (tmp_path / "report.html").read_text("utf-8").partition('<section class="map">')[2]
    assert all(
        part in page for part in ("&lt;b&gt;", "<b>12.5</b>", "data:image/jpeg", "<svg", "mm superior")
    )
    assert "Doe_Jane" not in text + page


@pytest.mark.parametrize(
    ("maps", "cause"),
    [
        (["fat.nii"], "is not NAME=FILE"),
        (["a=fat.nii", "a=fat.nii"], "twice"),
        (["a=gone.nii"], "gone.nii: cannot be read"),
        (["a=two.nii"], "holds 2 images"),
        (["a=7"], "has no series '7'"),
    ],
)
def test_a_bad_map_gets_one_line(command, maps, cause, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(command[0])
    try:
        code = main([*command[1], "-o", str(tmp_path / "out"), *(f"--map={each}" for each in maps)])
    except SystemExit as stop:
        code = stop.code
    (line,) = capsys.readouterr().err.splitlines()
    assert (code, cause in line, (tmp_path / "out/result.json").exists()) == (2, True, False)


@pytest.mark.parametrize("bits", [0x7FA00000, 0x7F7FFFFF, 0xFF800000], ids=["signalling", "largest", "-inf"])
def test_a_value_that_stands_for_none_becomes_a_plain_nan(bits):
    array = np.ones((9, 9, 9), np.float32)
    array[0, 0, 0], array.view(np.uint32)[4, 4, 4] = np.nan, bits
    image = Volume(array, np.eye(4))
    with np.errstate(all="raise"):
        assert (read_map("a", image, image, None).array.astype(float) == 1).sum() == array.size - 2
        assert np.isnan(read_map("a", image, image, None).array[4, 4, 4])
